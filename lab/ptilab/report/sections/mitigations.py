"""What each mitigation costs, with the total and what is left unexplained."""

import math
from collections.abc import Iterator

from ptilab import text
from ptilab.analysis.contrasts import Analysis
from ptilab.analysis.verdicts import Verdict
from ptilab.report import names, tables
from ptilab.report.breakdown import Breakdown, Part, breakdowns
from ptilab.report.document import Block, Bullets, Cell, Section, Table, Text, numbers, texts
from ptilab.x86 import flaws

_KEY = (
    "Each row is the stock guest against the same guest with that mitigation off. A share is of "
    "the time that all mitigations together add. Unexplained is what no single switch removes; "
    "it is negative where switches overlap."
)
_MOST_MODELS = 3  # in a run's ending


def section(analysis: Analysis) -> Section | None:
    blocks: list[Block] = []
    for same_guest in tables.grouped(breakdowns(analysis), lambda each: each.stock).values():
        blocks += tables.folded_if_many(analysis, [_table(analysis, each) for each in same_guest])
        if lines := text.unique(line for each in same_guest for line in _side_effects(each)):
            blocks.append(Bullets(lines))
    return (
        Section("What each mitigation costs", (*blocks, Text(_KEY, small=True))) if blocks else None
    )


def _table(analysis: Analysis, found: Breakdown) -> Table:
    def row(part: Part) -> tuple[Cell, ...]:
        return part.title, *tables.judged(part.contrast), _percent(found.share(part))

    rows = list(map(row, found.parts))
    if rest := found.unexplained():
        share, half = rest
        ends = f"{share - half:z.0%} to {share + half:z.0%}" if math.isfinite(half) else ""
        rows.append(("Unexplained", "", ends, "", _percent(share)))
    if found.total:
        rows.append(row(found.total))
    caption = f"{_guest(found)}: {names.job(found.job)}"
    return Table(
        tables.caption(analysis, found.stock.host, caption),
        (*texts("Mitigation"), *tables.JUDGED, *numbers("Share")),
        tuple(rows),
        tables.detail("", found.stock.emulated),
    )


def _guest(found: Breakdown) -> str:
    cpu, label = str(found.stock.configuration.cpu), found.stock.label
    return label if cpu in label else f"{cpu} ({label})"


def _percent(share: float | None) -> str:
    return text.NOTHING if share is None else f"{share:z.0%}"


def _side_effects(found: Breakdown) -> Iterator[str]:
    for part in found.parts:
        changed = [flaws.row(name).title for name in found.side_effects(part)]
        if changed:
            yield (
                f"On {found.stock.configuration.cpu}, the switch for {part.title} also changed "
                f"{text.listed(changed)}, so its row holds that effect too."
            )


def remarks(analysis: Analysis) -> Iterator[Block]:
    """For each guest, the largest part of the cost in the job that mitigations slow most."""
    lines = []
    for same_guest in tables.grouped(breakdowns(analysis), lambda each: each.stock).values():
        divided = [each for each in same_guest if each.unexplained() and each.total]
        if divided:
            found = max(divided, key=lambda each: each.total.loss if each.total else 0)
            lines.append(_in_one_line(analysis, found))
    if lines:
        yield Text(" ".join(text.first(lines, _MOST_MODELS, " in the report.")), "Mitigations:")


def _in_one_line(analysis: Analysis, found: Breakdown) -> str:
    rest = found.unexplained()
    assert rest is not None
    settled = [part for part in found.parts if part.contrast.verdict is Verdict.WORSE]
    shares = [f"{part.title} {_percent(found.share(part))}" for part in settled[:3]]
    guest = tables.caption(analysis, found.stock.host, str(found.stock.configuration.cpu))
    said = ", ".join([*shares, f"unexplained {_percent(rest[0])}"])
    return f"Of their cost on {guest} ({names.job(found.job)}): {said}."
