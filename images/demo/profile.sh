# Greets a login in `ptilab shell` and in the Vagrant box.
PATH=$PATH:/opt/ptilab/bin
if [ -t 0 ]; then
    cat <<'END'
Try:  cat /proc/cmdline
      grep -owE 'pti|pcid|invpcid' /proc/cpuinfo
      dmesg | grep isolation
      getppid 1                # counts the system calls that fit in one second
END
    # The Vagrant box lacks the lesson's programs.
    if command -v loop > /dev/null; then
        cat <<'END'
      strace -c getppid 0.1    # shows which calls those are
      loop 1 1:0:0 1:0:10000   # times one call, alone and after some arithmetic
      loop 1 1:16:0 1:256:0    # ... and after reading 16 and 256 pages
      perf stat loop 1 1:0:0   # counts faults and switches meanwhile
      tlb 1 ordinary 256       # reads pages after a flush; see "control" with PTI
END
    fi
fi
