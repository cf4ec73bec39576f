"""Counts what happens to a guest's TLB, with the best counter that the host has."""

import os
import re
import subprocess
from collections.abc import Callable
from typing import TypeVar

from ptilab import process
from ptilab.model import Accelerator
from ptilab.teach.figures import Count, Counter
from ptilab.virt import connection
from ptilab.virt.hypervisor import Guest

T = TypeVar("T")

_PERF_EVENTS = "dTLB-load-misses:G,iTLB-load-misses:G"  # G: only while the guest runs


def counted(
    guest: Guest, accelerator: Accelerator, work: Callable[[], T]
) -> tuple[T, Count | None]:
    if accelerator is Accelerator.TCG:
        counter, read = Counter.EMULATOR, _emulator_flushes
    else:
        counter, read = Counter.KVM, _kvm_flushes
        if process.which("perf"):
            thread = guest.qmp("query-cpus-fast")[0]["thread-id"]
            result, misses = with_perf(thread, _PERF_EVENTS, work)
            if misses:
                return result, Count(Counter.PERF, misses)
    before, result, after = read(guest), work(), read(guest)
    return result, None if before is None or after is None else Count(counter, after - before)


def with_perf(thread: int, events: str, work: Callable[[], T]) -> tuple[T, int]:
    """The events' sum in one thread during `work`; 0 where perf may not or cannot count them."""
    # perf counts for as long as `cat` lives, and cat's echo tells that it has begun.
    argv = ["perf", "stat", "-x,", "-e", events, "-t", str(thread), "--", "cat"]
    with process.started(argv, stdin=subprocess.PIPE, env={"LC_ALL": "C"}) as perf:
        assert perf.stdin
        assert perf.stdout
        try:
            os.write(perf.stdin.fileno(), b"\n")
        except BrokenPipeError:
            return work(), 0
        perf.stdout.readline()
        result = work()
        said = perf.communicate()[1].decode(errors="replace")
    return result, sum(map(int, re.findall(r"^(\d+),", said, re.MULTILINE)))


def _emulator_flushes(guest: Guest) -> int | None:
    said = guest.qmp("human-monitor-command", **{"command-line": "info jit"})
    # QEMU keeps a TLB for each privilege mode, and calls a flush partial if one was already empty.
    found = re.findall(r"TLB (?:full|partial) flushes\s+(\d+)", said)
    return sum(map(int, found)) if found else None


def _kvm_flushes(guest: Guest) -> int | None:
    try:
        vcpus = guest.qmp("query-stats", target="vcpu")
    except (KeyError, connection.library().libvirtError):  # QEMU before 7.1 has no such command
        return None
    found = [stat["value"] for cpu in vcpus for stat in cpu["stats"] if stat["name"] == "tlb_flush"]
    return sum(found) if found else None
