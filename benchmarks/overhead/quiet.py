"""Whether the lab disturbs what it measures."""

import math
import re
import statistics
import time
from pathlib import Path

from scipy import stats

from benchmarks.overhead.boots import Row
from ptilab.model import PtiMode
from ptilab.run.lab import opened
from ptilab.virt.hypervisor import Guest

_PROBE = "/opt/ptilab/bin/getppid"
_PAIRS = 20
_IDLE_SECONDS = 20
_RESULT = re.compile(r"calls=(\d+) seconds=([\d.]+)\s")


def against_by_hand() -> Row:
    """The syscall probe through the agent, and typed into a shell on the same guest's console."""
    with opened() as lab, lab.guest("kvm64", PtiMode.AUTO) as boot:
        guest = boot.guest
        assert guest is not None
        guest.check(["sh", "-c", "setsid sh <> /dev/ttyS0 >&0 2>&0 &"])
        pairs = [
            (_nanoseconds(guest.check([_PROBE, "0.5"]).text)[-1], _typed(guest))
            for _ in range(_PAIRS)
        ]
    logs = [math.log(ours / typed) for ours, typed in pairs]
    half = stats.t.ppf(0.975, _PAIRS - 1) * stats.sem(logs)
    ours, typed = (statistics.geometric_mean(side) for side in zip(*pairs, strict=True))
    result = f"{math.expm1(statistics.fmean(logs)):+.1%}, with noise of ±{half:.1%}"
    return "A system call with PTI", f"{ours:,.0f} ns", f"by hand: {typed:,.0f} ns", result


def _typed(guest: Guest) -> float:
    def results() -> list[float]:
        return _nanoseconds(guest.console.content.decode(errors="replace"))

    earlier = len(results())
    guest.serial.sendall(f"{_PROBE} 0.5\n".encode())
    for _ in range(60):
        time.sleep(0.7)
        if len(results()) > earlier:
            return results()[-1]
    raise SystemExit("the shell on the console did not answer")


def _nanoseconds(output: str) -> list[float]:
    return [float(seconds) / int(calls) * 1e9 for calls, seconds in _RESULT.findall(output)]


def host_cpu() -> Row:
    """Every thread of the lab's process, embedded libvirt among them."""
    with opened() as lab, lab.guest("kvm64", PtiMode.AUTO) as boot:
        assert boot.guest is not None
        wall, cpu = time.monotonic(), time.process_time()
        boot.guest.check([_PROBE, "5"])
        wall, cpu = time.monotonic() - wall, time.process_time() - cpu
    measure = "Host CPU in a timed section"
    return measure, f"{cpu * 1000:.1f} ms", f"one core: {wall:.1f} s", f"{cpu / wall:.2%}"


def idle_guest() -> Row:
    """What a guest that waits for its turn takes of the CPU that it shares."""
    with opened() as lab, lab.guest("host", PtiMode.ON) as boot:
        assert boot.guest is not None
        (vcpu,) = boot.guest.qmp("query-cpus-fast")
        counter = Path(f"/proc/{vcpu['thread-id']}/schedstat")
        before = int(counter.read_text().split()[0])
        time.sleep(_IDLE_SECONDS)
        used = (int(counter.read_text().split()[0]) - before) / 1e9
    share = f"{used / _IDLE_SECONDS:.2%}"
    return "An idle guest's CPU", f"{used * 1000:.0f} ms", f"one core: {_IDLE_SECONDS} s", share
