"""The whole experiment: one picture on the page, and a table for each job elsewhere."""

from collections.abc import Sequence

from ptilab.analysis.contrasts import Analysis
from ptilab.report import names, tables
from ptilab.report.document import Block, Section, Table, numbers, texts
from ptilab.report.overview import Overview
from ptilab.report.picture import Entry, Panel, Picture


def section(analysis: Analysis) -> Section | None:
    overview, plan = Overview(analysis), analysis.run.info.plan
    panels, listed = [], []
    for job, entries in overview.entries.items():
        title, about = names.title(job), names.direction(job)
        if job.variant.replace("-", " ") not in title.lower():
            about = f"{job.variant}; {about}"
        emulated = any(each.emulated for each in analysis.subjects if job in each.values)
        panels.append(Panel.of(title, about, job.better, entries, plan.margin))
        detail = tables.detail(about, emulated)
        listed.append(_table(title, detail, overview, entries))
    if not panels:
        return None
    picture = Picture(overview.sides, tuple(panels))
    blocks: list[Block] = [picture.plot(tables.detail("", analysis.emulated), listed)]
    if not overview.contrasts:
        return Section("What was measured", tuple(blocks))
    blocks.append(tables.key(overview.contrasts, plan.margin, plan.until_settled))
    return Section("What PTI costs" if overview.only_pti else "What changed", tuple(blocks))


def _table(title: str, detail: str, overview: Overview, entries: Sequence[Entry]) -> Table:
    judged = tables.JUDGED if overview.contrasts else ()
    rows = tuple(
        (
            each.label,
            *each.figures,
            *(tables.judged(each.contrast) if each.contrast else [""] * len(judged)),
        )
        for each in entries
    )
    heading = "Machine" if overview.only_pti else "Comparison"
    return Table(title, (*texts(heading), *numbers(*overview.sides), *judged), rows, detail)
