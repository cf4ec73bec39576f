"""Each guest beside the host."""

from collections.abc import Iterator, Sequence

from ptilab import text
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.questions import Kind
from ptilab.analysis.subjects import Job, Subject
from ptilab.model import MachineFacts
from ptilab.report import tables, words
from ptilab.report.document import Block, Plot, Section, Text
from ptilab.report.plots import STATES, Bar, Bars, state

ORDER = 40


def section(analysis: Analysis) -> Section | None:
    contrasts = tables.headline(analysis, Kind.GUEST_VS_HOST)
    if not contrasts:
        return None
    plots = [
        _bars(tables.caption(analysis, host, words.job(job)), job, subjects)
        for (host, job), subjects in tables.panels(analysis).items()
    ]
    listed: list[Block] = []
    for each in tables.grouped(contrasts, lambda contrast: contrast.question).values():
        listed += tables.listings(analysis, each, ("Host", "Guest"), about=_against(each[0]))
    if differences := text.unique(line for each in contrasts for line in _differences(each)):
        listed.append(Text(f"Guest and host still differ in {'; '.join(differences)}.", small=True))
    return Section("Guest beside host", (*plots, *listed), brief=tuple(listed))


def _against(contrast: Contrast) -> str:
    return f"against {contrast.question.before[0].name}" if contrast.question else ""


def _bars(title: str, job: Job, subjects: Sequence[Subject]) -> Plot:
    rows = tuple(
        Bar(each.full_name, text.number(value), ((state(each), value),))
        for each in sorted(subjects, key=lambda subject: subject.guest)
        if (value := each.typical(job)) is not None
    )
    detail = tables.detail(words.metric(job), any(each.emulated for each in subjects))
    return Plot("bars.html.j2", title, detail, Bars(rows, STATES))


def _differences(contrast: Contrast) -> Iterator[str]:
    def traits(facts: MachineFacts) -> dict[str, str]:
        pti = "on" if facts.pti else "off"
        return {"kernel": facts.kernel, "clocksource": facts.clocksource, "PTI": pti}

    if contrast.question is not None:
        host, guest = (traits(each.facts) for each in contrast.question.subjects)
        for name in host:
            if host[name] != guest[name]:
                yield f"{name} ({guest[name]} against {host[name]})"
