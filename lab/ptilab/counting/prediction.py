"""Prices a count: what PTI would cost on a CPU that needs it, with PCID and without.

The prices are the lab's only ones, and `ptilab estimate` uses them too. None was fitted to a
published workload. docs/method.md gives their sources and what the ranges leave out.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ptilab.model import Count, PageWalks


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def spanning(cls, values: Iterable[float]) -> "Range":
        ordered = sorted(values)
        return cls(ordered[0], ordered[-1])


# An entry switches page tables twice. Behrens, Belay and Kaashoek (EuroSys 2022) give 191 to 206
# cycles for a switch, here at 2.2 to 3.4 GHz. Dave Hansen measured 130 to 141 ns for lseek.
ENTRY_NS = Range(110, 190)
# The high end is a walk that the next load must wait for, as the `tlb` workload times it under
# nested paging (docs/validation.md). The low end is an allowance for walks that overlap with each
# other and with other work. Hansen's lseek on bare metal leaves at most 7 to 11 ns for a walk.
WALK_NS = Range(3, 17)
# What lacking PCID added to Hansen's lseek, with and without global pages for the entry code. It
# holds the two flushes' own cost, and this many walks, which must not be charged twice.
LSEEK_WITHOUT_PCID_NS = Range(78, 121)
LSEEK_WALKS = 11
BARE_CALL_WITHOUT_PCID_NS = Range(*map(sum, zip(ENTRY_NS, LSEEK_WITHOUT_PCID_NS, strict=True)))

_LEAST_OWN_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Prices:
    """One consistent set of prices, in nanoseconds."""

    entry: float  # into the kernel and back, under PTI
    flushes: float  # what the two flushes add to an entry without PCID, apart from their walks
    walk: float


PRICES = tuple(
    Prices(entry, max(lseek - LSEEK_WALKS * walk, 0), walk)
    for entry, lseek in zip(ENTRY_NS, LSEEK_WITHOUT_PCID_NS, strict=True)
    for walk in WALK_NS
)


@dataclass(frozen=True, slots=True)
class Prediction:
    """Each slowdown is a fraction of the time without PTI, on a CPU with the same flags."""

    with_pcid: Range
    without_pcid: Range
    without_invpcid: Range  # with PCID alone, as `+pcid` gives it
    saved_seconds: Range  # for each unit of work under PTI, by having PCID and INVPCID
    saved_share: Range  # of the time without PCID


def predict(count: Count, timed_as: str) -> Prediction | None:
    """Return the ranges over all prices and both TLBs. `timed_as` is the host's `setting`."""
    if count.host_seconds is None:
        return None
    cases = [
        _nanoseconds(count, walks, prices, timed_as)
        for walks, prices in itertools.product((count.walks, count.unfavourable_walks), PRICES)
    ]

    def slowdown(name: str, baseline: str) -> Range:
        return Range.spanning(max(times[name] / times[baseline] - 1, 0) for times in cases)

    return Prediction(
        with_pcid=slowdown("pcid", "no_pti"),
        without_pcid=slowdown("no_pcid", "no_pti_no_pcid"),
        without_invpcid=slowdown("pcid_no_invpcid", "no_pti"),
        saved_seconds=Range.spanning(max(t["no_pcid"] - t["pcid"], 0) / 1e9 for t in cases),
        saved_share=Range.spanning(max(1 - t["pcid"] / t["no_pcid"], 0) for t in cases),
    )


def _nanoseconds(count: Count, walks: PageWalks, prices: Prices, timed_as: str) -> dict[str, float]:
    """Return the time for a unit of work in each setting, by the fields of `PageWalks`."""
    assert count.host_seconds is not None
    entries = count.kernel_entries * prices.entry
    switches = count.address_space_switches * prices.flushes / 2
    # INVPCID stops the pipeline as a write to CR3 does, so it is priced as one.
    invpcids = count.page_flushes * prices.entry / 2
    flushes = count.kernel_entries * prices.flushes
    priced = {
        "no_pti": walks.no_pti * prices.walk,
        "no_pti_no_pcid": walks.no_pti_no_pcid * prices.walk + switches,
        "pcid": walks.pcid * prices.walk + entries + invpcids,
        "pcid_no_invpcid": walks.pcid_no_invpcid * prices.walk + entries,
        "no_pcid": walks.no_pcid * prices.walk + entries + flushes + switches,
    }
    rest = own_time(count.host_seconds * 1e9, priced[timed_as])
    return {name: rest + nanoseconds for name, nanoseconds in priced.items()}


def own_time(measured: float, priced: float) -> float:
    """Take what is priced off a measured time. However high the price, the work took some time."""
    return max(measured - priced, _LEAST_OWN_SHARE * measured)


def setting(*, pti: bool, pcid: bool, invpcid: bool) -> str:
    """Name the field of `PageWalks` that describes a machine."""
    if not pti:
        return "no_pti" if pcid else "no_pti_no_pcid"
    if not pcid:
        return "no_pcid"
    return "pcid" if invpcid else "pcid_no_invpcid"
