"""What the sections that list contrasts have in common."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from ptilab import text
from ptilab.analysis.contrasts import Analysis, Contrast, family_size
from ptilab.analysis.intervals import typical
from ptilab.analysis.questions import Kind
from ptilab.analysis.subjects import Job, Subject
from ptilab.report import words
from ptilab.report.document import Block, Bullets, Plot, Table, Text
from ptilab.report.plots import Forest

_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")

JUDGED = ("Change", "95% interval", "Verdict")
FOREST_KEY = Text(
    "The thick line is the 95% interval. The thin one is the wider interval behind the verdict, "
    "cut off at the plot's edge. Changes inside the shaded band are too small to matter. "
    "The scale is logarithmic.",
    small=True,
)


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: dict[_Key, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def headline(analysis: Analysis, *kinds: Kind) -> list[Contrast]:
    return [contrast for contrast in analysis.main if contrast.kind in kinds]


def panels(analysis: Analysis) -> dict[tuple[str, Job], list[Subject]]:
    """For each host and headline job, who ran it."""
    found: dict[tuple[str, Job], list[Subject]] = defaultdict(list)
    for subject in analysis.subjects:
        for job in subject.values:
            if job.headline:
                found[subject.host, job].append(subject)
    return found


def caption(analysis: Analysis, host: str, what: str) -> str:
    return f"{what} on {host}" if len(analysis.hosts) > 1 else what


def detail(said: str, emulated: bool) -> str:
    return "; ".join(filter(None, (said, words.EMULATED if emulated else "")))


def values(contrast: Contrast) -> tuple[str, str]:
    before, after = (typical(side) if side else None for side in (contrast.before, contrast.after))
    if contrast.question and len(contrast.question.before) > 1:  # each value is a PTI ratio
        return text.change(before and before - 1), text.change(after and after - 1)
    return text.number(before), text.number(after)


def judged(contrast: Contrast) -> tuple[str, str, str]:
    return text.change(contrast.change), words.interval(contrast.interval), words.verdict(contrast)


def listing(
    title: str,
    contrasts: Sequence[Contrast],
    columns: tuple[str, str, str],
    name: Callable[[Contrast], str] = words.job,
    about: str = "",
) -> Table:
    """A row a contrast. `columns` head its name and its two values."""
    return Table(
        title,
        (*columns, *JUDGED),
        tuple((name(each), *values(each), *judged(each)) for each in contrasts),
        numeric=(1, 2, 3, 4),
        detail=detail(about, any(each.emulated for each in contrasts)),
    )


def listings(
    analysis: Analysis,
    contrasts: Sequence[Contrast],
    sides: tuple[str, str],
    name: Callable[[Contrast], str] = words.job,
    about: str = "",
) -> list[Table]:
    """A table for each question that the contrasts answer."""
    return [
        listing(caption(analysis, each[0].host, each[0].title), each, ("Job", *sides), name, about)
        for each in grouped(contrasts, lambda contrast: contrast.question).values()
    ]


def with_metric(contrast: Contrast) -> str:
    return f"{words.job(contrast)} {contrast.metric}"


def with_pcid(contrast: Contrast) -> str:
    pcid = contrast.question and contrast.question.after[0].facts.pcid
    return f"{contrast.title}, {'PCID' if pcid else 'no PCID'}"


def forest(title: str, about: str, rows: Sequence[tuple[str, Contrast]], margin: float) -> Plot:
    emulated = any(contrast.emulated for _, contrast in rows)
    return Plot("forest.html.j2", title, detail(about, emulated), Forest.of(rows, margin))


def notes(contrasts: Iterable[Contrast]) -> list[Block]:
    lines = text.unique(
        line
        for each in contrasts
        for line in (*each.notes, each.reason and f"{with_metric(each)}: {each.reason}.")
        if line
    )
    return [Bullets(lines)] if lines else []


def key(contrasts: Sequence[Contrast], margin: float, more: str, anytime: bool = False) -> Text:
    """How to read the verdicts. `more` names what would settle an inconclusive one."""
    family, limit = family_size(contrasts), text.percent(margin)
    said = f"worse, better: shown to differ, and by over {limit}. same: shown to be within {limit}."
    if any(each.further_rounds for each in contrasts):
        said += f" inconclusive +N: about N more {more} would tell."
    if family > 1 and any(each.interval for each in contrasts):
        said += f" Verdicts rest on wider intervals than these, as {family} are given at once."
    if anytime:
        said += " The intervals allow for stopping early."
    return Text(said, small=True)
