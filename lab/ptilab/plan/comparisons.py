"""From a plan's [[contrasts]] to pairs of configurations."""

from collections.abc import Iterator, Sequence

from ptilab.errors import InputError, unknown
from ptilab.model import Comparison, PtiMode
from ptilab.plan.expansion import Point
from ptilab.plan.reading import Source
from ptilab.plan.schema import ContrastTable


def of(source: Source, points: Sequence[Point]) -> list[Comparison]:
    originals = [each for each in points if not each.configuration.twin_of]
    if not source.keys.contrasts:
        return _against_the_first(originals)
    found: list[Comparison] = []
    for number, table in enumerate(source.keys.contrasts, 1):
        sides = []
        for key, name in (("before", table.before), ("after", table.after)):
            with source.at(f"contrasts[{number}].{key}"):
                sides.append(_named(name, originals))
        with source.at(f"contrasts[{number}]"):
            found += _pairs(table, *sides)
    return found


def _against_the_first(points: Sequence[Point]) -> list[Comparison]:
    """Where a plan names no contrast, each configuration meets the first of its PTI mode."""
    first = {each.configuration.pti: each.configuration for each in reversed(points)}
    alone = len({each.configuration.group for each in points}) == len(points)
    found = []
    for after in (each.configuration for each in points):
        before = points[0].configuration if alone else first[after.pti]
        if before is not after:
            found.append(Comparison(f"{before.label} to {after.label}", before.label, after.label))
    return found


def _named(name: str, points: Sequence[Point]) -> list[Point]:
    def names(point: Point) -> tuple[str, ...]:
        return (point.table, point.configuration.group, point.configuration.label)

    found = [each for each in points if name and name in names(each)]
    if not found:
        raise unknown("configuration", name, {one for each in points for one in names(each) if one})
    return found


def _pairs(
    table: ContrastTable, before: Sequence[Point], after: Sequence[Point]
) -> Iterator[Comparison]:
    """Where a name stands for several configurations, like is paired with like."""
    of_cost = table.of == "pti-cost"
    if of_cost:
        before, after = _baselines(before), _baselines(after)
    varied = [
        axis
        for axis in before[0].values
        if any(len({each.values[axis] for each in side}) > 1 for side in (before, after))
    ]
    pairs = [
        (old, new)
        for old in before
        for new in after
        if old is not new and all(old.values[axis] == new.values[axis] for axis in varied)
    ]
    if not pairs:
        raise InputError(
            f"{table.before} and {table.after} are the same, or have no setting in common",
            f"name one configuration on each side, such as {after[-1].configuration.label}",
        )
    title = table.title or f"{table.before} to {table.after}"
    if of_cost and not table.title:
        title = f"PTI's cost, {title}"
    for old, new in pairs:
        where = f" ({', '.join(map(new.word, varied))})" if varied else ""
        names = (p.configuration.group if of_cost else p.configuration.label for p in (old, new))
        yield Comparison(title + where, next(names), next(names), of_cost)


def _baselines(points: Sequence[Point]) -> list[Point]:
    """One for each group that runs with PTI both off and on."""
    with_pti = {p.configuration.group for p in points if p.configuration.pti is not PtiMode.OFF}
    found = [
        each
        for each in points
        if each.configuration.pti is PtiMode.OFF and each.configuration.group in with_pti
    ]
    if not found:
        raise InputError(
            f"{points[0].configuration.group} does not run with PTI both off and on",
            'give both sides pti = ["off", "enabled"], and leave out --pti',
        )
    return found
