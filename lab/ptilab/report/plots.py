"""The geometry of plots, in percent of their width and height.

The templates draw it as SVG with no fixed size and leave the labels to HTML, so that text keeps
its size on a phone, where a scaled picture's would be too small to read.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ptilab import text
from ptilab.analysis.contrasts import Contrast
from ptilab.analysis.intervals import Interval, as_change
from ptilab.analysis.subjects import Subject
from ptilab.report import words

# CSS classes, which differ in shape or fill as well as in colour, and their meanings.
STATES = (("host", "host"), ("off", "guest, PTI off"), ("on", "guest, PTI on"))
_FARTHEST = math.log(1e6)


def state(subject: Subject) -> str:
    return "host" if not subject.guest else "on" if subject.facts.pti else "off"


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Axis:
    """Changes on a log scale, so that halving and doubling lie equally far from no change."""

    low: float
    high: float

    @classmethod
    def around(cls, changes: Sequence[float], margin: float) -> Self:
        logs = [_log(each) for each in (*changes, -margin, margin)]
        padding = max(0.07 * (max(logs) - min(logs)), 0.002)
        return cls(min(logs) - padding, max(logs) + padding)

    def at(self, change: float) -> float:
        return min(100.0, max(0.0, 100 * (_log(change) - self.low) / (self.high - self.low)))

    @property
    def ticks(self) -> list[Tick]:
        low, high = as_change(self.low), as_change(self.high)
        wide = self.high - self.low > math.log(4)
        if wide:
            ratios = [digit * 10.0**power for power in range(-2, 5) for digit in (1, 2, 5)]
            changes = [ratio - 1 for ratio in ratios[:-2]]
        else:
            # Steps of 50% might both fall outside the plot, and leave it without a scale.
            rough = min((high - low) / 5, max(0.2, (high - low) / 10))
            unit = 10.0 ** math.floor(math.log10(rough))
            step = next(unit * digit for digit in (1, 2, 5, 10) if unit * digit >= rough)
            changes = [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
        ticks = [Tick(self.at(0), "0")]
        for change in sorted(changes, key=lambda change: abs(_log(change))):
            at = self.at(change)
            if 4 < at < 96 and all(abs(at - tick.at) > 14 for tick in ticks):
                label = f"{change + 1:g}x" if wide and change > 0 else text.change(change)
                ticks.append(Tick(at, label.replace(".0", "")))
        return ticks


@dataclass(frozen=True)
class Tree:
    """One row of a forest plot."""

    label: str
    contrast: Contrast
    figures: str
    verdict: str
    point: float
    inner: Interval | None
    outer: Interval | None


@dataclass(frozen=True)
class Forest:
    rows: tuple[Tree, ...]
    ticks: tuple[Tick, ...]
    margin: Interval

    @classmethod
    def of(cls, labelled: Sequence[tuple[str, Contrast]], margin: float) -> Self:
        rows = [(label, each, each.change) for label, each in labelled if each.change is not None]
        ends = [end for _, each, change in rows for end in (change, *(each.interval or ()))]
        axis = Axis.around(ends, margin)

        def span(ends: Interval | None) -> Interval | None:
            return ends and (axis.at(ends[0]), axis.at(ends[1]))

        trees = (
            Tree(
                label,
                each,
                text.change(change),
                words.verdict(each),
                axis.at(change),
                span(each.interval),
                span(each.verdict_interval),
            )
            for label, each, change in rows
        )
        return cls(tuple(trees), tuple(axis.ticks), (axis.at(-margin), axis.at(margin)))


@dataclass(frozen=True)
class Bar:
    label: str
    figures: str
    parts: tuple[tuple[str, float], ...]  # CSS class and value, stacked from the left


@dataclass(frozen=True)
class Bars:
    """Bars from zero, on one scale."""

    rows: tuple[Bar, ...]
    legend: tuple[tuple[str, str], ...]  # CSS class and meaning

    def segments(self, bar: Bar) -> list[tuple[str, float, float]]:
        """CSS class, start and width."""
        longest = max(sum(max(value, 0) for _, value in row.parts) for row in self.rows) or 1.0
        start, segments = 0.0, []
        for style, value in bar.parts:
            segments.append((style, start, 99.5 * (max(value, 0) / longest)))
            start += segments[-1][2]
        return segments


def _log(change: float) -> float:
    return max(-_FARTHEST, min(_FARTHEST, math.log1p(change))) if change > -1 else -_FARTHEST
