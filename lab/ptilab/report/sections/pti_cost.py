"""PTI's cost for each CPU model, with the host's value beside them."""

from collections.abc import Sequence

from ptilab import text
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.questions import Kind
from ptilab.analysis.subjects import Job, Subject
from ptilab.report import tables, words
from ptilab.report.document import Block, Section, Table

ORDER = 20


def section(analysis: Analysis) -> Section | None:
    plan = analysis.run.info.plan
    costs = tables.grouped(
        tables.headline(analysis, Kind.PTI_COST), lambda each: (each.host, each.job)
    )
    if not costs:
        return None
    heading = "CPU model" if plan.name == "default" else "Machine"
    plots: list[Block] = []
    listed: list[Block] = []
    for (host, job), subjects in tables.panels(analysis).items():
        title, here = tables.caption(analysis, host, words.job(job)), costs[host, job]
        listed.append(_table(title, heading, job, subjects, here))
        if rows := [(tables.with_pcid(each), each) for each in here if not each.reason]:
            plots.append(tables.forest(title, words.metric(job), rows, plan.margin))
    listed.append(tables.key(analysis.contrasts, plan.margin, "rounds", plan.until_settled))
    return Section("What PTI costs", (*plots, tables.FOREST_KEY, *listed), brief=tuple(listed))


def _table(
    title: str, heading: str, job: Job, subjects: Sequence[Subject], costs: Sequence[Contrast]
) -> Table:
    rows = []
    paired: set[Subject] = set()
    for cost in costs:
        if cost.question is None:
            continue
        paired.update(cost.question.subjects)
        pcid = text.yes(cost.question.after[0].facts.pcid)
        rows.append((cost.title, pcid, *tables.values(cost), *tables.judged(cost)))
    # The host, and any guest that ran in one PTI state alone, show their value under that state.
    for subject in sorted(subjects, key=lambda subject: not subject.guest):
        if subject not in paired and subject.configuration.control_of is None:
            value = text.number(subject.typical(job))
            states = (text.NOTHING, value) if subject.facts.pti else (value, text.NOTHING)
            rows.append((subject.name, text.yes(subject.facts.pcid), *states, "", "", ""))
    return Table(
        title,
        (heading, "PCID", "PTI off", "PTI on", *tables.JUDGED),
        tuple(rows),
        numeric=(2, 3, 4, 5),
        detail=tables.detail(words.metric(job), any(each.emulated for each in subjects)),
    )
