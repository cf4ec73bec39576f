"""Runs a workload's timed command, and records what the machine did meanwhile."""

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ptilab.machine import DEFAULT_TIMEOUT, succeeded
from ptilab.model import Direction, Explanation, Measurement, Metric
from ptilab.workloads import perf
from ptilab.workloads.base import FILES, Bench

_MARK = "ptilab: the kernel's counters"
_RATES = {
    "context_switches_per_second": "ctxt",
    "page_faults_per_second": "pgfault",
    "interrupts_per_second": "intr",
}


@dataclass(frozen=True, slots=True)
class Timed:
    text: str  # the command's standard output
    activity: tuple[Metric, ...] = ()
    explanation: Explanation | None = None

    def completing(self, measurement: Measurement) -> Measurement:
        """What was read from `text`, with all else that this run has to add."""
        explanation = self.explanation and replace(
            self.explanation, workload=measurement.workload, variant=measurement.variant
        )
        return replace(
            measurement, output=self.text, activity=self.activity, explanation=explanation
        )


def timed(
    bench: Bench,
    argv: Sequence[str],
    *,
    timeout: float = DEFAULT_TIMEOUT,
    before: Callable[[], None] = lambda: None,
    counted: bool = True,
) -> Timed:
    """Under --explain the command runs twice, and `before` ahead of each run.

    Reading the kernel's counters takes three more processes, so a short slice is not `counted`.
    """

    def run(wrapper: Sequence[str]) -> str:
        before()
        return succeeded(argv[0], bench.machine.run([*wrapper, *argv], timeout=timeout)).text

    if bench.explaining:
        text, explanation = perf.watch(bench, run)
        return Timed(text, explanation=explanation)
    if not counted:
        return Timed(run(()))
    said = run(["sh", "-c", (FILES / "meter.sh").read_text(), "meter", _MARK])
    text, *readings = said.rsplit(f"\n{_MARK}\n", 2)
    return Timed(text, activity(*readings) if len(readings) == 2 else ())


def local_reading() -> str:
    """As meter.sh takes it, for a command that this process starts itself."""
    texts = []
    for name in ("uptime", "stat", "vmstat", "self/status"):
        with contextlib.suppress(OSError):
            texts.append(Path("/proc", name).read_text(errors="replace"))
    return "".join(texts)


def activity(first: str, last: str) -> tuple[Metric, ...]:
    """From two readings by meter.sh. What a machine's /proc does not count is left out."""

    def growth(pattern: str) -> list[float]:
        old, new = (re.search(pattern, each, re.MULTILINE | re.ASCII) for each in (first, last))
        pairs = zip(old.groups(), new.groups(), strict=True) if old and new else ()
        return [float(later) - float(earlier) for earlier, later in pairs]

    metrics = []
    in_user = in_kernel = 0.0
    for cpu in _allowed_cpus(last):
        if ticks := growth(rf"^cpu{cpu}" + r" (\d{1,20})" * 7):
            user, nice, system, _idle, _iowait, irq, softirq = ticks
            in_user += user + nice
            in_kernel += system + irq + softirq
    if min(in_user, in_kernel) >= 0 and in_user + in_kernel:
        share = 100 * in_kernel / (in_user + in_kernel)
        metrics.append(Metric("kernel_share", round(share, 1), "%", Direction.LOWER))
    (seconds,) = growth(r"\A(\d{1,20}\.\d+) ") or (0,)
    for name, counter in _RATES.items():
        for count in growth(rf"^{counter} (\d{{1,20}})") if seconds > 0 else ():
            metrics.append(Metric(name, round(count / seconds, 1), "1/s", Direction.LOWER))
    return tuple(metrics)


def _allowed_cpus(reading: str) -> list[int]:
    """The host's turn is pinned to as many CPUs as a guest has; the others' time is not ours."""
    present = map(int, re.findall(r"^cpu(\d{1,5}) ", reading, re.MULTILINE | re.ASCII))
    found = re.search(r"^Cpus_allowed:\s+([0-9a-f][0-9a-f,]*)$", reading, re.MULTILINE)
    mask = int(found[1].replace(",", ""), 16) if found else -1
    return [cpu for cpu in present if mask >> cpu & 1]
