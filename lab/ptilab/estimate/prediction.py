"""Kernel events times the cost of each, plus the refill of the TLB, as a share of the work."""

from dataclasses import dataclass

from ptilab.counting.prediction import LSEEK_WALKS, WALK_NS, Range, own_time
from ptilab.errors import InputError
from ptilab.estimate.activity import Activity
from ptilab.estimate.costs import Cost, Costs
from ptilab.estimate.refill import Refill


@dataclass(frozen=True, slots=True)
class PagesLaw:
    """The pages that work touches between two entries are `factor * time ** exponent`.

    Programs come back to the same pages, so their number grows far more slowly than the time.
    """

    factor: Range
    exponent: float

    def pages(self, ns_between_entries: Range, refill: Refill) -> Range:
        """Time is counted in refills of one page, so it means the same on any machine."""
        low, high = (
            factor * (nanoseconds / refill.ns_per_page) ** self.exponent
            for factor, nanoseconds in zip(self.factor, ns_between_entries, strict=True)
        )
        return Range(low, high)


# Fitted to counted page walks, on the first half of benchmarks/estimate_counts.py.
ON_HARDWARE = PagesLaw(Range(15, 52), exponent=0.1)
# Fitted to timings, on the first half of benchmarks/estimate.py. An emulator must also look up its
# translated code again.
_IN_EMULATOR = PagesLaw(Range(26, 90), exponent=0.25)
# With PCID nothing is flushed, but the two tables' entries compete. Nine of the ten counted
# workloads lost less than this share of their pages.
_SHARE_LOST_WITH_PCID = 0.1


@dataclass(frozen=True, slots=True)
class Prediction:
    cost: Cost
    added_seconds: Range  # of CPU time
    slowdown: Range  # as a fraction of the time without PTI


@dataclass(frozen=True, slots=True)
class Estimate:
    activity: Activity
    refill: Refill
    pages: Range  # that the work is taken to touch between two entries into the kernel
    with_pcid: Prediction | None
    without_pcid: Prediction | None


def predict(activity: Activity, costs: Costs, refill: Refill, *, pti: bool, pcid: bool) -> Estimate:
    """`pti` and `pcid` say how the machine ran while the activity was counted."""
    if activity.cpu_seconds <= 0:
        raise InputError(
            f"no CPU time was used in {activity.seconds:.2g} s, so there is no work to slow down",
            "estimate while it is under its usual load, or give more --seconds",
        )
    entries = Range(
        *(max(calls + activity.faults + activity.interrupts, 1) for calls in activity.syscalls)
    )
    law = _IN_EMULATOR if costs.emulated else ON_HARDWARE
    pages = law.pages(Range(*(activity.cpu_seconds * 1e9 / count for count in entries)), refill)
    with_pcid = without_pcid = None
    if costs.with_pcid:
        low, high = _fixed(activity, costs.with_pcid)
        lost_pages = entries.high * pages.high * _SHARE_LOST_WITH_PCID
        with_pcid = Range(low, high + lost_pages * refill.ns_per_page * 1e-9)
    if costs.without_pcid:
        low, high = _fixed(activity, costs.without_pcid)
        least, most = _refilling(entries, pages, refill, emulated=costs.emulated)
        without_pcid = Range(low + least, high + most)
    # A command that waits spreads the added time over its whole run; one that fills several
    # CPUs shares it among them. For a service, CPU time is what limits its capacity.
    spent = max(activity.seconds, activity.cpu_seconds) if activity.finite else activity.cpu_seconds
    paid = ((with_pcid if pcid else without_pcid) if pti else None) or Range(0, 0)
    own = [own_time(spent, seconds) for seconds in paid]

    def prediction(cost: Cost | None, added: Range | None) -> Prediction | None:
        if cost is None or added is None:
            return None
        return Prediction(cost, added, Range(added.low / own[0], added.high / own[1]))

    return Estimate(
        activity,
        refill,
        Range(*sorted(pages)),
        prediction(costs.with_pcid, with_pcid),
        prediction(costs.without_pcid, without_pcid),
    )


def _fixed(activity: Activity, cost: Cost) -> Range:
    """Seconds that the events would add if the work touched no more memory than the probes."""
    others = (
        activity.interrupts * cost.entry
        + activity.faults * cost.fault
        + activity.context_switches * cost.switch
        + activity.starts * cost.start
    )
    low, high = ((calls * cost.entry + others) * 1e-9 for calls in activity.syscalls)
    return Range(low * cost.spread.low, high * cost.spread.high)


def _refilling(entries: Range, pages: Range, refill: Refill, *, emulated: bool) -> Range:
    """Return the seconds that refilling the TLB adds to the cost of the entries themselves."""
    ns_per_page = Range(refill.ns_per_page, refill.ns_per_page)
    if not emulated:
        # Hardware overlaps its walks, and an entry's cost already holds those of a bare call.
        ns_per_page = Range(min(WALK_NS.low, refill.ns_per_page), refill.ns_per_page)
        pages = Range(*(max(count - LSEEK_WALKS, 0) for count in pages))
    return Range(
        entries.low * pages.low * ns_per_page.low * 1e-9,
        entries.high * pages.high * ns_per_page.high * 1e-9,
    )
