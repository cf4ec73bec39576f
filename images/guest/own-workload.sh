# The steps of a workload that a plan describes. Usage: STEP FOLDER [ARGUMENT]...
step=$1
cd "$2" || exit
shift 2
log=/tmp/ptilab-own.log

case $step in
begin) # [FILES]: prints the processes that were there before
    if [ $# -gt 0 ]; then cp -a "$1/." . || exit; fi
    (cd /proc && echo [0-9]*)
    ;;
run) # SECONDS COMMAND...: prints the size of its output, then "timeout" or its status and times
    rm -f "$log" # a server from the set-up may still hold the last one
    : > "$log"
    # The inner shell always succeeds, so a command that exits 124 is not taken for a timeout.
    # shellcheck disable=SC2016
    ending=$(timeout --foreground "$1" bash -c '
        TIMEFORMAT="%3R %3U %3S"
        { time "${@:2}" > "$1" 2>&1; } 2> "$1.times"
        echo "$? $(tail -n 1 "$1.times")"' bash "$log" "${@:2}") || ending=timeout
    echo "$(stat -c %s "$log") $ending"
    ;;
output) # OFFSET BYTES: prints that part of the last command's output
    dd if="$log" iflag=skip_bytes,count_bytes skip="$1" count="$2" bs=1M status=none
    ;;
end) # PID...: ends what the workload left running, so that it cannot disturb the next one
    for process in /proc/[0-9]*; do
        pid=${process##*/}
        # By its root, a process of the lab's differs from a service of the user's own image.
        if [[ " $* $$ " != *" $pid "* && $process/root -ef / ]]; then kill -KILL "$pid"; fi
    done 2> /dev/null
    true
    ;;
esac
