"""What PTI adds to each way into the kernel: from the lab's syscall workload, or as published."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ptilab.analysis.questions import differences
from ptilab.analysis.subjects import Subject, shared_rounds, subjects_of
from ptilab.counting.prediction import BARE_CALL_WITHOUT_PCID_NS, ENTRY_NS, Range
from ptilab.errors import InputError
from ptilab.model import Run

# The jobs of the syscall workload that give a cost.
JOBS = ("getppid", "page-fault", "context-switch", "fork-exec")
CALIBRATION = ":".join(("syscall", *JOBS))

# What the probes do besides, which the estimate counts by itself and must not charge twice.
_CALLS_PER_SWITCH = 2
_CALLS_PER_START = 32
_FAULTS_PER_START = 70
_EXACT = Range(1, 1)


@dataclass(frozen=True, slots=True)
class Cost:
    """Nanoseconds that PTI adds to each event, in a probe that touches next to no memory."""

    entry: float  # a system call or an interrupt
    fault: float
    # These two are beyond the system calls and the faults that come with them.
    switch: float
    start: float
    source: str
    calibrated: bool  # every kind of event was timed
    spread: Range = _EXACT  # the least and the most that each cost may be, as factors of it

    @classmethod
    def of(cls, added: Mapping[str, float], source: str) -> "Cost":
        """From what PTI adds to the jobs. An event that was not timed costs only its entries."""
        entry = added["getppid"]
        fault = max(added.get("page-fault", 0), entry)
        switch = added.get("context-switch", 0) - _CALLS_PER_SWITCH * entry
        start = added.get("fork-exec", 0) - _CALLS_PER_START * entry - _FAULTS_PER_START * fault
        return cls(entry, fault, max(switch, 0), max(start, 0), source, set(JOBS) <= set(added))


@dataclass(frozen=True, slots=True)
class Costs:
    with_pcid: Cost | None  # None from an emulated run: the emulator has no PCID
    without_pcid: Cost | None
    emulated: bool = False


def _published(low: float, high: float) -> Cost:
    middle = (low + high) / 2
    cost = Cost.of({"getppid": middle}, "published by Dave Hansen, and by Behrens and others")
    return replace(cost, spread=Range(low / middle, high / middle))


PUBLISHED = Costs(_published(*ENTRY_NS), _published(*BARE_CALL_WITHOUT_PCID_NS))


def load(folders: Sequence[Path], *, emulated_here: bool) -> Costs:
    from ptilab.store.folder import RunFolder  # pydantic takes long to import

    runs = [RunFolder.open(path).load() for path in folders]
    # The name goes into tickets, and the folders above it may name a person or a customer.
    name = ", ".join(path.resolve().name for path in folders)
    return measured(runs, name, emulated_here=emulated_here)


def measured(runs: Sequence[Run], name: str, *, emulated_here: bool) -> Costs:
    added = _added_by_pti([subject for run in runs for subject in subjects_of(run)])
    if not added:
        raise InputError(
            f"{name} does not hold the syscall workload both with PTI off and with PTI on",
            f"make such a run with `ptilab run --workload {CALIBRATION}`, or leave out --costs",
        )
    emulated = any(case.emulated for case in added)
    if emulated and not emulated_here:
        raise InputError(
            f"{name} was measured under emulation, where PTI costs many times what it does on "
            "hardware, and this machine is not emulated",
            "give a run made on KVM, or leave out --costs to use the published figures",
        )

    def cost(pcid: bool, published: Cost | None) -> Cost | None:
        if not (timings := added.get(_Case(emulated, pcid))):
            return None if emulated else published
        by_job = {job: statistics.median(values) for job, values in timings.items()}
        if by_job["getppid"] <= 0:
            raise InputError(
                f"in {name}, a system call is no slower with PTI than without: that is noise",
                "repeat the run on a quiet host, or leave out --costs",
            )
        how = "measured under emulation" if emulated else "measured"
        return Cost.of(by_job, f"{how} by the syscall probe in {name}")

    return Costs(cost(True, PUBLISHED.with_pcid), cost(False, PUBLISHED.without_pcid), emulated)


class _Case(NamedTuple):
    emulated: bool
    pcid: bool


def _added_by_pti(subjects: Sequence[Subject]) -> dict[_Case, dict[str, list[float]]]:
    """Return the nanoseconds that PTI added to each job, in every pair of boots."""
    added: dict[_Case, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for off, on in itertools.permutations(subjects, 2):
        if off.host != on.host or not on.facts.pti or differences(off, on) != ("pti",):
            continue
        case = _Case(on.emulated or on.facts.emulated, on.facts.pcid)
        for job in on.values:
            if job.workload == "syscall" and job.metric.startswith("ns_per_"):
                for number in shared_rounds((off, on), job):
                    added[case][job.variant].append(
                        on.values[job][number] - off.values[job][number]
                    )
    return {case: jobs for case, jobs in added.items() if "getppid" in jobs}
