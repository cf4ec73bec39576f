"""The answer in plain words. It names what was found, and leaves the figures to the tables."""

import math
from collections.abc import Callable, Iterator, Sequence

from ptilab import text
from ptilab.analysis import gate
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.questions import Kind, forced_on
from ptilab.analysis.verdicts import Verdict
from ptilab.model import ALL_MITIGATIONS
from ptilab.report import budget, names, tables, trust, words
from ptilab.report.document import Block, Bullets, Lede, Section, Text
from ptilab.report.overview import MITIGATIONS, PTI, Overview, twin_of
from ptilab.report.sections import left_out, mitigations, protection
from ptilab.x86 import advice

_MOST_HOSTS = 4  # to name in one sentence


def section(analysis: Analysis) -> Section:
    caveats = (Text("", "How far to trust it:"), Bullets(trust.caveats(analysis)))
    shown = (*blocks(analysis), *(caveats if analysis.subjects else ()))
    return Section("The answer", shown, summary=True)


def blocks(analysis: Analysis) -> Iterator[Block]:
    """Also a run's ending, so each part keeps to a few lines."""
    for part in PARTS:
        yield from part(analysis)


def _on_hardware_if_any(found: list[Contrast]) -> list[Contrast]:
    """One emulated host among real ones must not give the answer."""
    return [each for each in found if not each.emulated] or found


def _finding(analysis: Analysis) -> Iterator[Block]:
    overview = Overview(analysis, brief=True)
    found = [
        each
        for each in _on_hardware_if_any(overview.contrasts)
        if each.kind is Kind.COMPARISON or (each.question and each.question.turns_pti_on)
        if not twin_of(each)  # twins only serve to tell PCID's benefit
    ]
    if not found:
        yield Lede(_why_nothing(analysis))
        return
    if overview.theme is PTI:
        said = _costs(found, analysis.run.info.plan.margin)
    else:
        said = _changes(found, as_costs=overview.theme is MITIGATIONS)
    if largest := _largest(analysis, overview, found):
        what = {PTI: "cost", MITIGATIONS: "single cost"}.get(overview.theme, "change")
        said += f" Largest {what}: {largest}."
    if all(each.emulated for each in found):
        said = f"Under emulation, {said if said.startswith('PTI') else said[0].lower() + said[1:]}"
    yield Lede(said)


def _largest(analysis: Analysis, overview: Overview, found: Sequence[Contrast]) -> str:
    """Among the contrasts that show a change and isolate its cause, if there is a choice."""
    shown = [
        each
        for each in found
        if each.verdict is Verdict.WORSE
        or (each.verdict is Verdict.BETTER and not words.is_cost(each))
        if each.question and not each.question.confounded
        if overview.theme is not MITIGATIONS or ALL_MITIGATIONS not in words.turned_on(each)
    ]
    if len(shown) < 2:
        return ""
    most = max(shown, key=lambda each: abs(math.log(max(1 + (each.change or 0), 1e-9))))
    if len({each.question for each in found}) == 1:
        return names.job(most)
    return f"{names.job(most)} ({tables.caption(analysis, most.host, overview.label(most))})"


def _costs(costs: Sequence[Contrast], margin: float) -> str:
    jobs = tables.grouped(costs, names.job).values()
    slowed = [any(each.verdict is Verdict.WORSE for each in job) for job in jobs]
    unsettled = sum(
        not slow and any(each.reason or words.is_open(each) for each in job)
        for job, slow in zip(jobs, slowed, strict=True)
    )
    if any(slowed):
        which = f"{'all' if all(slowed) else f'{sum(slowed)} of'} {len(jobs)} jobs"
        which = which if len(jobs) > 1 else "this job"
        return f"PTI slows {which}{f', with {unsettled} not settled' if unsettled else ''}."
    if unsettled:
        return "PTI's cost is not settled yet."
    if any(map(words.bound, costs)):
        return "PTI's cost is too small to settle: the table gives its bound."
    return f"PTI slows none of this work by more than {text.percent(margin)}."


def _changes(changes: Sequence[Contrast], *, as_costs: bool = False) -> str:
    """Counts the comparisons, or the jobs of a single one."""
    noun, groups = "comparison", [*tables.grouped(changes, lambda each: each.question).values()]
    if len(groups) == 1:
        noun, groups = "job", [[each] for each in changes]
    shown = (Verdict.WORSE,) if as_costs else (Verdict.WORSE, Verdict.BETTER)
    rest = [its for its in groups if not any(each.verdict in shown for each in its)]
    count, unsettled = len(groups) - len(rest), sum(any(map(words.is_open, its)) for its in rest)
    which = f"{count} of {text.count(len(groups), noun)}" if count else f"No {noun}"
    what = f"show{'s' * (count < 2)} a {'cost' if as_costs else 'difference'}"
    return f"{which} {what}{f', with {unsettled} not settled' if unsettled else ''}."


def _why_nothing(analysis: Analysis) -> str:
    if not analysis.subjects:
        return "No boot of this run has finished well, so there is nothing to tell."
    if not any(each.cpu for each in analysis.run.info.plan.configurations):
        remedy = "Measure again after a change, and give both folders to `ptilab compare`."
    elif left_out.lines(analysis):
        return "Nothing could be compared: the boots that would tell failed or are missing."
    else:
        remedy = "To see its cost, run with --pti=off,on."
    return f"PTI's cost was not measured: no machine ran with PTI both off and on. {remedy}"


def _cost_changes(analysis: Analysis) -> Iterator[Block]:
    if found := tables.main(analysis, Kind.PTI_COST_CHANGE):
        yield Text(_changes(found), "What changes PTI's cost:")


def _notes(analysis: Analysis) -> Iterator[Block]:
    """On an AMD host PTI is forced in every guest, which one sentence can say."""
    shown = tables.main(analysis, Kind.PTI_COST, Kind.COMPARISON)
    notes = text.unique(note for c in shown if c.question for note in c.question.remarks)
    guests = (each.question.after[0].name for each in shown if each.question)
    forced = [name for name in guests if forced_on(name) in notes]
    others = [note for note in notes if note not in set(map(forced_on, forced))]
    if said := [*others, forced_on(text.listed(forced))] if forced else others:
        yield Text(" ".join(said))


def _pcid(analysis: Analysis) -> Iterator[Block]:
    if analysis.run.info.plan.comparisons:  # the plan asks another question
        return
    isolated = _on_hardware_if_any(tables.main(analysis, Kind.PCID_BENEFIT))
    benefits = isolated or _on_hardware_if_any(tables.main(analysis, Kind.PCID_CONFOUNDED))
    if not benefits:
        missing = (each for each in analysis.contrasts if each.kind is Kind.PCID_BENEFIT)
        for reason in text.unique(each.reason for each in missing):
            yield Text(text.sentence(reason), "PCID:")
        return
    verdicts = tables.grouped(benefits, lambda each: each.verdict)
    said = []
    if better := verdicts[Verdict.BETTER]:
        said.append(f"gives back {_share(better)} PTI's cost in {_jobs(better, benefits)}")
    if worse := verdicts[Verdict.WORSE]:
        said.append(f"makes PTI cost more in {_jobs(worse, benefits)}")
    if not said:
        settled = not any(each.reason or words.is_open(each) for each in benefits)
        said.append("makes little difference here" if settled else "shows no settled gain yet")
    opening = "Under emulation, it" if all(each.emulated for each in benefits) else "It"
    doubt = "" if isolated else " But these models differ in more than PCID."
    yield Text(f"{opening} {' and '.join(said)}.{doubt}", "PCID:")


def _share(benefits: Sequence[Contrast]) -> str:
    shares = [share for share in map(words.share_given_back, benefits) if share is not None]
    if not shares:
        return "more than"
    least, most = (round(100 * share) for share in (min(shares), max(shares)))
    return f"about {most}% of" if least == most else f"about {least} to {most}% of"


def _jobs(some: Sequence[Contrast], among: Sequence[Contrast]) -> str:
    named, every = (text.unique(map(names.job, each)) for each in (some, among))
    return named[0] if len(named) == 1 else f"{len(named)} of {len(every)} jobs"


def _advice(analysis: Analysis) -> Iterator[Block]:
    """One line for all the hosts that get the same."""
    if analysis.run.info.plan.comparisons:  # the plan asks another question
        return
    lines = tables.grouped(analysis.hosts, lambda host: _setting(analysis, host))
    for line, hosts in lines.items():
        where = f" for {', '.join(text.first(hosts, _MOST_HOSTS, ''))}" * (len(lines) > 1)
        if line:
            yield Text(line, f"Advice{where}:")


def _setting(analysis: Analysis, host: str) -> str:
    guests = [each for each in analysis.subjects if each.host == host and each.guest]
    if not guests:
        return ""
    if any(guest.emulated for guest in guests):
        return "None from emulated timings. `ptilab doctor` tells if a host has KVM."
    verdicts = {c.verdict for c in tables.main(analysis, Kind.PCID_BENEFIT) if c.host == host}
    evidence = ""
    if Verdict.WORSE in verdicts:
        evidence = "But some work lost more with PCID than without: measure your own first."
    elif verdicts == {Verdict.SAME}:
        evidence = "These workloads gain little from it, so there is no hurry."
    elif Verdict.BETTER not in verdicts:
        evidence = "That rests on how PCID works: this run has not shown the gain."
    models = [guest for guest in guests if guest.configuration.twin_of is None]
    return advice.cpu_setting(
        {guest.name: guest.facts for guest in models},
        analysis.host_facts(host),
        [guest.name for guest in models if guest.passthrough],
        evidence,
    )


def _gate(analysis: Analysis) -> Iterator[Block]:
    return budget.blocks(gate.of_run(analysis))


# In the order in which they are read.
PARTS: tuple[Callable[[Analysis], Iterator[Block]], ...] = (
    _finding,
    _cost_changes,
    _notes,
    mitigations.remarks,
    _pcid,
    _advice,
    protection.remarks,
    _gate,
)
