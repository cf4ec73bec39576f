"""Steps 3 and 4: what one system call costs, and which programs pay."""

import functools

from ptilab.report.document import Text
from ptilab.report.sections.published import studies
from ptilab.teach.blocks import (
    Answer,
    Bar,
    Block,
    Chart,
    Cost,
    Origin,
    Question,
    Slider,
    Table,
    timed_on,
)
from ptilab.teach.figures import Calls, Counter, Loads, Pair, Source
from ptilab.text import change

_CLEAR = 1.15  # a smaller ratio between two single boots could well be noise

_COUNTED = {
    Counter.EMULATOR: (
        "TLB flushes",
        "The count is QEMU's own (`info jit`). It keeps several TLBs and counts each one that it "
        "empties, so two switches show as more than two flushes.",
    ),
    Counter.PERF: (
        "TLB misses",
        "The count is the CPU's own (`perf stat` on the host). It shows what flushes lead to: "
        "each miss is a translation that had to be looked up again.",
    ),
    Counter.KVM: (
        "KVM's flushes",
        "The count is KVM's own, and holds only the flushes that KVM makes. With nested paging a "
        "guest switches tables without KVM's help, so expect little change. With `perf` installed "
        "and allowed, the lesson counts the CPU's TLB misses instead.",
    ),
}


def one_call(source: Source) -> Question:
    def find_out() -> Answer:
        off, on = calls = source.calls()
        origin = timed_on(source.host)
        bars = (
            Bar("PTI off", off.ns, f"{off.ns:,.0f} ns"),
            Bar("PTI on", on.ns, f"{on.ns:,.0f} ns ({change(on.ns / off.ns - 1)})"),
        )
        why = Text(
            "The CPU keeps recent translations in a cache, the TLB. Switching tables empties it, "
            "and with PTI every call switches twice: on the way in, and on the way out. Each page "
            "used afterwards must be looked up again."
        )
        right = 0 if on.ns < 1.1 * off.ns else 1 if on.ns <= 2 * off.ns else 2
        return Answer(right, (Chart("One getppid", origin, bars), why, *_tlb(calls, origin)))

    intro = Text(
        "getppid is about the cheapest system call there is: it returns one number. Its time is "
        "almost all the way into the kernel and back. Each guest calls it for two seconds, while "
        "the host counts what happens to the guest's cache of address translations."
    )
    return Question(
        3,
        "One system call",
        (intro,),
        "How much longer does one call take with PTI?",
        ("Under 10% longer", "Up to twice as long", "More than twice as long"),
        find_out,
    )


def _tlb(calls: Pair[Calls], origin: Origin) -> tuple[Block, ...]:
    off, on = calls.off.tlb, calls.on.tlb
    if off is None or on is None or off.counter is not on.counter:
        return (Text("This host has no TLB counter to show; `--accel tcg` has one.", small=True),)
    events, meaning = _COUNTED[on.counter]
    rows = tuple(
        (label, f"{side.calls:,}", f"{count.events:,}", f"{count.events / side.calls:.2f}")
        for label, side, count in (("PTI off", calls.off, off), ("PTI on", calls.on, on))
    )
    table = Table("Meanwhile", origin, ("", "Calls", events, "Per call"), rows, numeric=True)
    return table, Text(meaning, small=True)


def who_pays(source: Source) -> tuple[Question, Question]:
    loads = functools.cache(source.loads)
    origin = timed_on(source.host)
    sweep = Text(
        "Real programs work between their calls. This one computes for longer and longer, so that "
        "its calls grow rarer. Then it reads more and more pages of memory between two calls: its "
        "working set."
    )
    programs = Text(
        "The same two guests also ran two programs. fio, the disk benchmark, read 4 KiB blocks "
        "from a file in memory, with one system call each. The other did arithmetic in a loop, "
        "with no system call at all."
    )
    return (
        Question(
            4,
            "What the cost depends on",
            (sweep,),
            "What makes PTI cost more?",
            ("More calls a second", "More pages read between calls", "Both"),
            lambda: _curves(loads(), origin),
        ),
        Question(
            4,
            "Who pays",
            (programs,),
            "Which does PTI slow down more?",
            ("Both alike: it is a tax on everything", "fio", "The arithmetic"),
            lambda: _programs(loads(), origin),
        ),
    )


def _curves(loads: Pair[Loads], origin: Origin) -> Answer:
    off, on = loads
    by_rate = tuple(
        Bar(f"{_rounded(1e9 / before):,} calls/s", after / before - 1, change(after / before - 1))
        for before, after in zip(off.by_work, on.by_work, strict=True)
    )[::-1]
    added = {pages: on.by_pages[pages] - before for pages, before in off.by_pages.items()}
    by_pages = tuple(Bar(f"{pages} pages", ns, f"{ns:+,.0f} ns") for pages, ns in added.items())

    rate_matters = 1 + by_rate[-1].value > _CLEAR * (1 + by_rate[0].value)
    pages_matter = added[max(added)] > _CLEAR * abs(added[0])
    right = {(True, False): 0, (False, True): 1, (True, True): 2}.get((rate_matters, pages_matter))
    rule = Text(
        "Time lost = calls a second x the cost of one. That cost has a fixed part, the two "
        "switches, and a part that grows with the pages whose translations were thrown away. "
        "Interrupts and page faults enter the kernel too, and pay the same."
    )
    costs = [
        Cost(f"Our guest, {pages} pages between calls", origin, max(added[pages], 0))
        for pages in (max(added), 0)
    ]
    costs += [
        Cost(f"Real hardware: {figure.setting}", Origin.PUBLISHED, figure.after - figure.before)
        for figure in studies()["syscall"].figures
        if figure.after and figure.before
    ]
    charts = (
        Chart("Slowdown, by call rate", origin, by_rate),
        Chart("Time added to a call, by working set", origin, by_pages),
    )
    return Answer(right, (*charts, rule, Slider(tuple(costs))))


def _rounded(rate: float) -> int:
    return int(float(f"{rate:.2g}"))


def _programs(loads: Pair[Loads], origin: Origin) -> Answer:
    off, on = loads
    times = {
        "fio, one read": (1e9 / off.fio_iops, 1e9 / on.fio_iops),
        "Arithmetic, one turn": (off.compute_ns, on.compute_ns),
    }
    fio, compute = ratios = [after / before for before, after in times.values()]
    rows = tuple(
        (name, f"{before:,.0f} ns", f"{after:,.0f} ns") for name, (before, after) in times.items()
    )
    bars = tuple(
        Bar(name, ratio - 1, change(ratio - 1))
        for name, ratio in zip(("fio", "Arithmetic"), ratios, strict=True)
    )
    moral = Text(
        "PTI is a toll at the kernel's door. Databases, web servers and fast storage pass through "
        "all the time; number crunching hardly ever does. Remember the arithmetic's figure: "
        "step 6 comes back to it."
    )
    right = 1 if fio > _CLEAR * compute else 2 if compute > _CLEAR * fio else 0
    table = Table("Time taken", origin, ("", "PTI off", "PTI on"), rows, numeric=True)
    return Answer(right, (table, Chart("Slowdown", origin, bars), moral))
