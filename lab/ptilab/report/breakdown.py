"""How the cost of all mitigations together divides among them, for one guest and one job."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ptilab import text
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.intervals import Estimate
from ptilab.analysis.looks import ALPHA
from ptilab.analysis.subjects import Job, Subject
from ptilab.analysis.verdicts import Verdict
from ptilab.model import ALL_MITIGATIONS, Direction, PtiMode
from ptilab.report import tables
from ptilab.x86 import flaws, protection

_MELTDOWN = flaws.BY_NAME["meltdown"]


@dataclass(frozen=True)
class Part:
    """The cost of what one configuration turns off."""

    contrast: Contrast  # from that configuration to the stock one
    without: Subject
    switched: tuple[flaws.Flaw, ...]  # empty for all mitigations

    @property
    def title(self) -> str:
        names = ("PTI" if flaw is _MELTDOWN else flaw.title for flaw in self.switched)
        return text.listed(names)

    @property
    def loss(self) -> float:
        return self.contrast.loss(self.contrast.change or 0)


@dataclass(frozen=True)
class Breakdown:
    stock: Subject
    job: Job
    parts: tuple[Part, ...]
    total: Part | None

    def share(self, part: Part) -> float | None:
        """Of the time that all mitigations add. None unless they are shown to add any."""
        total = self._total_time()
        return total and statistics.fmean(self._added(part)) / total

    def unexplained(self) -> tuple[float, float] | None:
        """The share that no part accounts for, and half its 95% interval. Overlap is negative."""
        total = self._total_time()
        if total is None or self.total is None or not self.parts:
            return None
        rounds = zip(self._added(self.total), *map(self._added, self.parts), strict=True)
        rests = [(whole - sum(parts)) / total for whole, *parts in rounds]
        count = len(rests)
        error = statistics.stdev(rests) / math.sqrt(count) if count > 1 else math.inf
        rest = Estimate(statistics.fmean(rests), error, count - 1, count)
        return rest.mean, rest.half_width(ALPHA)

    def side_effects(self, part: Part) -> dict[str, str]:
        """The other flaws whose state or mitigation this part's switch changed, as they read."""
        before, after = (
            protection.with_parts(each.facts.vulnerabilities) for each in (self.stock, part.without)
        )
        meant = {name for flaw in part.switched for name in (flaw.name, flaw.part_of)}
        return {
            name: after[name]
            for name in protection.in_order(after)
            if name not in meant and before.get(name, after[name]) != after[name]
        }

    def _total_time(self) -> float | None:
        if self.total is None or self.total.contrast.verdict is not Verdict.WORSE:
            return None
        added = self._added(self.total)
        return statistics.fmean(added) if added and statistics.fmean(added) > 0 else None

    def _added(self, part: Part) -> list[float]:
        """The fraction of the stock guest's time that goes, in the rounds that all of them ran."""
        sides = [self.stock, *(each.without for each in (*self.parts, self.total) if each)]
        rounds = sorted(set.intersection(*(set(each.values[self.job]) for each in sides)))
        stock, without = (each.values[self.job] for each in (self.stock, part.without))
        way = 1 if self.job.better is Direction.LOWER else -1
        return [1 - (without[number] / stock[number]) ** way for number in rounds]


def breakdowns(analysis: Analysis) -> list[Breakdown]:
    """Only for guests that ran with more than PTI turned off."""
    found = []
    by_guest = tables.grouped(_parts(analysis), lambda each: (each[0], each[1].contrast.job))
    for (stock, job), pairs in by_guest.items():
        parts = [part for _, part in pairs]
        total = next((part for part in parts if not part.switched), None)
        single = sorted((part for part in parts if part.switched), key=lambda part: -part.loss)
        if job and any(part.without.configuration.mitigations_off for part in parts):
            found.append(Breakdown(stock, job, tuple(single), total))
    return found


def _parts(analysis: Analysis) -> Iterator[tuple[Subject, Part]]:
    seen = set()
    for contrast in analysis.main:
        sides: Sequence[Subject] = contrast.question.subjects if contrast.question else ()
        if len(sides) != 2 or contrast.reason or (*sides, contrast.job) in seen:
            continue
        seen.add((*sides, contrast.job))
        without, stock = sides
        off, on = without.configuration, stock.configuration
        if on.mitigations_off or not on.cpu:
            continue
        differences = set(off.differences(on))
        if differences == {"pti"} and off.pti is PtiMode.OFF and stock.facts.pti:
            yield stock, Part(contrast, without, (_MELTDOWN,))
        elif differences == {"mitigations_off"}:
            named = () if ALL_MITIGATIONS in off.mitigations_off else off.mitigations_off
            yield stock, Part(contrast, without, tuple(filter(None, map(flaws.find, named))))
