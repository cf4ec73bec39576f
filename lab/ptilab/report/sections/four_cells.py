"""Guest and host, each without and with PTI, and whether PTI costs the guest more."""

from collections.abc import Sequence

from ptilab import text
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.questions import Kind
from ptilab.report import tables
from ptilab.report.document import Block, Section, Table, Text

ORDER = 38
_COLUMNS = ("Job", "Host off", "Host on", "Guest off", "Guest on")


def section(analysis: Analysis) -> Section | None:
    contrasts = tables.headline(analysis, Kind.PTI_GUEST_VS_HOST)
    if not contrasts:
        return None
    listed: list[Block] = []
    for each in tables.grouped(contrasts, lambda contrast: contrast.question).values():
        listed.append(_cells(analysis, each))
        listed += tables.listings(analysis, each, ("Host", "Guest"), about="PTI's effect on each")
    listed.append(Text("Here worse means that PTI costs the guest more than the host.", small=True))
    return Section("PTI in a guest and on the host", tuple(listed), brief=tuple(listed))


def _cells(analysis: Analysis, contrasts: Sequence[Contrast]) -> Table:
    first = contrasts[0]
    assert first.question is not None
    subjects = first.question.subjects
    rows = tuple(
        (tables.with_metric(each), *(text.number(one.typical(each.job)) for one in subjects))
        for each in contrasts
        if each.job
    )
    title = tables.caption(analysis, first.host, f"{subjects[0].name} and {subjects[-1].name}")
    detail = tables.detail("with PTI off and on", first.emulated)
    return Table(title, _COLUMNS, rows, numeric=(1, 2, 3, 4), detail=detail)
