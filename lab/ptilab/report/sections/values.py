"""The values of a run that has no table of PTI's cost to hold them."""

from ptilab import text
from ptilab.analysis.contrasts import Analysis
from ptilab.analysis.questions import Kind
from ptilab.report import tables, words
from ptilab.report.document import Section, Table

ORDER = 36


def section(analysis: Analysis) -> Section | None:
    if tables.headline(analysis, Kind.PTI_COST):
        return None
    listed = tuple(
        Table(
            tables.caption(analysis, host, words.job(job)),
            ("Machine", "PTI", "PCID", "Value", "Rounds"),
            tuple(
                (
                    each.full_name,
                    "on" if each.facts.pti else "off",
                    text.yes(each.facts.pcid),
                    text.number(each.typical(job)),
                    str(len(each.values[job])),
                )
                for each in subjects
            ),
            numeric=(3, 4),
            detail=tables.detail(words.metric(job), any(each.emulated for each in subjects)),
        )
        for (host, job), subjects in tables.panels(analysis).items()
    )
    return Section("What was measured", listed, brief=listed) if listed else None
