"""What leads the report of a plan that changes something: the change, and the decision on it.

Then come every judged metric, what the change does to the guest's protection, and any counts.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ptilab import text
from ptilab.analysis import exposure, gate
from ptilab.analysis.budget import Check
from ptilab.analysis.contrasts import Analysis
from ptilab.analysis.exposure import Shift
from ptilab.analysis.questions import Question, differences
from ptilab.analysis.subjects import Subject
from ptilab.analysis.verdicts import Verdict
from ptilab.descriptions import changes
from ptilab.descriptions.changes import Traits
from ptilab.descriptions.evidence import Topic
from ptilab.document.blocks import Block, Lede, Section, Table, Text, phrases, texts
from ptilab.model import Count, Run
from ptilab.report import budget, names, tables, words
from ptilab.report.overview import CHANGES, Overview
from ptilab.report.sections import two_sides

_MOST_CHANGES = 3  # to describe in a run's ending
_MOST_NAMED = 4  # flaws or jobs in one clause
# The factors that a guest shows, and the names that the diff of two machines has for them.
_SHOWN_AS = {
    "image": "Image",
    "release": "Programs",
    "kernel": Topic.KERNEL,
    "pti": Topic.PTI,
    "pcid": Topic.PCID,
    "clocksource": Topic.CLOCKSOURCE,
    "cpu_model": Topic.MODEL,
    "vcpus": "CPU count",
    "memory": "Memory",
}
_FLAVOUR = re.compile(r"(?<=\d)[-+][a-z].*")  # such as -cloud-amd64, after a kernel's version
_UNSET = "the default"
_OF_MITIGATIONS = (Shift.SWITCHED_ON, Shift.SWITCHED_OFF, Shift.REPLACED)
_SHIFTS = {
    Shift.OPENED: "opens {}",
    Shift.HIDDEN: "no longer sees {}, which the host reports",
    Shift.UNLISTED: "no longer gives the state of {}",
    Shift.REVEALED: "newly reports {} as open",
    Shift.CLOSED: "closes {}",
    Shift.NARROWED: "partly closes {}",
    Shift.SWITCHED_ON: "switches on a mitigation for {}",
    Shift.SWITCHED_OFF: "switches off the mitigation for {}",
    Shift.REPLACED: "changes the mitigation for {}",
    Shift.STILL_OPEN: "leaves {} open",
}


def title(overview: Overview) -> str:
    """Name the versions, such as "Debian 12 to Debian 13", unless there are too many."""
    headlines = [_headline(question) for question in overview.changes]
    if len(set(headlines)) > _MOST_CHANGES:
        return ""
    by_start = tables.grouped(headlines, lambda headline: headline[0])
    parts = (
        f"{start} to {text.listed(end for _, end in ends)}" for start, ends in by_start.items()
    )
    return ", and ".join(parts)


def section(analysis: Analysis) -> Section | None:
    overview = Overview(analysis)
    if not overview.changes:
        return None
    in_turns = two_sides.took_turns(analysis)
    judged = gate.of_run(analysis)
    results = [_results(overview, q, judged.checks if judged else ()) for q in overview.changes]
    blocks = (
        *([Lede(two_sides.which_is_faster(analysis, "Before", "After"))] if in_turns else []),
        *what_changed(overview),
        *decision(overview),
        *tables.folded_if_many(analysis, results),
        *tables.no_verdicts(c for c in overview.contrasts if c.question in overview.changes),
        *protection(overview),
        *counts(overview),
    )
    return Section("The change and the decision", blocks)


def what_changed(overview: Overview) -> Iterator[Block]:
    def describe(question: Question) -> str:
        said = [
            f"{what} set to {new}" if old == _UNSET else f"{what} from {old} to {new}"
            for what, old, new in _changes(question)
        ]
        return f"{'; '.join(said) or 'nothing that the machine shows'}."

    if two_sides.took_turns(overview.analysis):
        return iter([two_sides.what_changed(overview.analysis)])
    return _for_each_change(overview, "Changed", describe)


def decision(overview: Overview) -> Iterator[Block]:
    """Give the gate's decision or, where there is no budget, the worst that the data allow."""
    if judged := gate.of_run(overview.analysis):
        return budget.summary(judged)
    incomplete = gate.faults_of(overview.analysis.run) or any(
        mismatch.question in overview.changes for mismatch in overview.analysis.mismatches
    )

    def describe(question: Question) -> str:
        results = [c for c in overview.contrasts if c.question is question and not c.reason]
        sentences = ["There are too few results to say how much slower it may be."]
        if results and all(c.bound is not None and not words.says_nothing(c) for c in results):
            worst = max(results, key=lambda contrast: contrast.bound or 0)
            most = worst.bound or 0
            where = f" ({names.job(worst)})" if len(results) > 1 and most > 0 else ""
            opening = "Under emulation, the" if worst.emulated else "The"
            sentences = [f"{opening} change is {words.at_worst(most)}{where}."]
        groups = {
            "Worse": [contrast for contrast in results if contrast.verdict is Verdict.WORSE],
            "Better": [contrast for contrast in results if contrast.verdict is Verdict.BETTER],
            "Not settled": [contrast for contrast in results if words.is_open(contrast)],
        }
        for verdict, contrasts in groups.items():
            if jobs := text.first(text.unique(map(names.job, contrasts)), _MOST_NAMED, ""):
                sentences.append(f"{verdict}: {', '.join(jobs)}.")
        if incomplete:
            sentences.append("But some work is missing.")
        return " ".join(sentences)

    return _for_each_change(overview, "Decision", describe)


def protection(overview: Overview) -> Iterator[Block]:
    def describe(question: Question) -> str:
        before, after = question.subjects
        if not before.facts.vulnerabilities or not after.facts.vulnerabilities:
            return "Not known, because a kernel does not report on its flaws."
        shifts = exposure.shifts(before, after, overview.analysis.host_facts(before.host))
        most = _MOST_NAMED if overview.brief else None
        clauses = [
            said.format(names.flaws(shifts[shift], most))
            for shift, said in _SHIFTS.items()
            if shift in shifts
        ]
        if shifts.keys() <= {Shift.STILL_OPEN}:
            clauses.insert(0, "opens and closes no flaw")
        return f"By the kernels' own reports, it {'; '.join(clauses)}."

    if two_sides.took_turns(overview.analysis) and not overview.analysis.run.info.plan.two_machines:
        return iter(())  # both lines ran under one kernel
    return _for_each_change(overview, "Protection", describe)


def counts(overview: Overview) -> Iterator[Block]:
    """Give the instructions and kernel entries for each unit of work, before and after."""
    rows, mitigations_differ = [], False
    for question in overview.changes:
        before, after = (_counts_of(overview.analysis.run, side) for side in question.subjects)
        which = f", {names.question(question)}" if len(overview.changes) > 1 else ""
        if before == after:  # the sides differ only in PTI, and were counted as one
            continue
        for old, new in ((before[job], after[job]) for job in before if job in after):
            instructions = _from_to(old.instructions, new.instructions)
            entries = _from_to(old.kernel_entries, new.kernel_entries)
            rows.append((f"{names.job(old)}{which}", old.per, instructions, entries))
            shifts = exposure.shifts(question.before[0], question.after[0], host=None)
            mitigations_differ |= not shifts.keys().isdisjoint(_OF_MITIGATIONS)
    if not rows:
        return
    unique = list(dict.fromkeys(rows))
    shown = unique[: _MOST_NAMED if overview.brief else None]
    detail = "in an emulator, with PTI on both sides"
    if len(shown) < len(unique):
        detail += f"; the report has {len(unique) - len(shown)} more"
    columns = (*texts("Job", "Per"), *phrases("Instructions", "Kernel entries"))
    yield Table("Counted", columns, tuple(shown), detail)
    if mitigations_differ:
        yield Text(
            "The sides' mitigations differ, and counts cannot show the price of instructions "
            "such as VERW or IBRS writes."
        )


def _counts_of(run: Run, subject: Subject) -> dict[tuple[str, str, str], Count]:
    hosts = {host.name for host in run.info.every_host if host.row == subject.host}
    return {
        (count.workload, count.variant, count.per): count
        for boot in run.counted
        if boot.host in hosts and boot.configuration.group == subject.configuration.group
        for count in boot.counts
    }


def _from_to(old: float, new: float) -> str:
    change = f" ({text.change(new / old - 1)})" if old > 0 else ""
    return f"{text.number(old)} to {text.number(new)}{change}"


def _for_each_change(
    overview: Overview, lead: str, describe: Callable[[Question], str]
) -> Iterator[Block]:
    """Yield a paragraph for each description, and say which changes it is of if they differ."""

    def name(question: Question) -> str:
        return tables.caption(overview.analysis, question.after[0].host, names.question(question))

    described = tables.grouped(overview.changes, describe)
    shown = list(described)[: _MOST_CHANGES if overview.brief else None]
    for said in shown:
        which = text.first(text.unique(map(name, described[said])), _MOST_NAMED, "")
        yield Text(said, f"{lead}, {', '.join(which)}:" if len(described) > 1 else f"{lead}:")
    if len(shown) < len(described):
        yield Text(f"The report describes {len(described) - len(shown)} more.", small=True)


def _results(overview: Overview, question: Question, checks: Sequence[Check]) -> Table:
    contrasts = [contrast for contrast in overview.contrasts if contrast.question is question]
    caption = tables.caption(overview.analysis, question.after[0].host, names.question(question))
    table = tables.listing(caption, contrasts, CHANGES.sides, names.title, tables.scale(contrasts))
    if not checks:
        return table
    # A result that is worse, and within the budget, is all right. So the budget has the last word.
    standings = {
        c.contrast.job: budget.standing(c) for c in checks if c.contrast.question is question
    }
    rows = (
        (*row[:-1], standings.get(contrast.job, "not judged"))
        for row, contrast in zip(table.rows, contrasts, strict=True)
    )
    return replace(table, columns=(*table.columns[:-1], *phrases("Budget")), rows=tuple(rows))


def _headline(question: Question) -> tuple[str, str]:
    """Return the words before and after the "to" of a title."""
    listed = _changes(question)
    what, old, new = listed[0] if listed else ("", "", "")
    if what == "kernel":
        short_old, short_new = _FLAVOUR.sub("", old), _FLAVOUR.sub("", new)
        return (
            (f"Linux {old}", new) if short_old == short_new else (f"Linux {short_old}", short_new)
        )
    if what in ("programs", "release", "image"):
        return old, new
    if len(listed) == 1:
        return f"A change of {what} from {old}", new
    return f"From {question.before[0].name}", question.after[0].name


def _changes(question: Question) -> list[tuple[str, str, str]]:
    """Return what differs, with its old and its new value: as shown, or else as the plan set it."""
    before, after = question.subjects
    diff = changes.between(Traits.of_boots(before.boots), Traits.of_boots(after.boots))
    shown = {change.what: change for change in diff if change.part is changes.Part.VALUE}
    if Topic.MODEL in shown:
        shown.pop(Topic.CPU_NAME, None)
    first = (what for what in _SHOWN_AS.values() if what in shown)
    in_order = (shown[what] for what in text.unique((*first, *shown)))
    listed = [(change.name, change.before, change.after) for change in in_order]
    # Two of Debian's packages that show one version are one kernel. Two files need not be.
    from_file = before.configuration.kernel_file or after.configuration.kernel_file
    unchanged = {"machine"} if from_file else {"machine", "kernel"}
    for key in differences(before, after):
        if key not in unchanged and _SHOWN_AS.get(key) not in shown:
            old, new = (_setting(side.configuration.factors.get(key)) for side in (before, after))
            listed.append((key, old, new))
    return listed


def _setting(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Sequence) and not isinstance(value, str):
        return " ".join(value)
    return _UNSET if value is None else str(value)
