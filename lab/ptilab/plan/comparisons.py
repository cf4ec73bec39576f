"""The pairs that a plan contrasts, besides those that follow from PTI and PCID."""

from collections.abc import Iterator, Sequence

from ptilab.errors import InputError, unknown
from ptilab.model import Comparison, Configuration, PtiMode
from ptilab.plan import factors
from ptilab.plan.expansion import Point
from ptilab.plan.spec import ContrastTable, Spec


def of(spec: Spec, points: Sequence[Point]) -> list[Comparison]:
    originals = [each for each in points if not each.configuration.twin_of]
    if not spec.contrasts:
        return list(_implied(originals)) if spec.has_file else []
    found: list[Comparison] = []
    for number, table in enumerate(spec.contrasts, 1):
        sides = []
        for key, name in (("before", table.before), ("after", table.after)):
            with spec.at(f"contrasts[{number}].{key}"):
                sides.append(_named(name, originals))
        with spec.at(f"contrasts[{number}]"):
            found += _pairs(table, *sides)
    return found


def _implied(points: Sequence[Point]) -> Iterator[Comparison]:
    """Each configuration meets the one in the first table that differs from it least."""
    first = [each.configuration for each in points if each.table == points[0].table]
    for place, after in enumerate(each.configuration for each in points):
        if earlier := [each for each in first[:place] if each.group != after.group]:
            before = min(earlier, key=lambda each: len(each.differences(after)))
            # A mitigation is given as what it costs.
            old, new = (after, before) if _is_relief(before, after) else (before, after)
            yield Comparison(f"{old.label} to {new.label}", old.label, new.label)


def _is_relief(before: Configuration, after: Configuration) -> bool:
    keys = before.differences(after)
    return bool(keys) and all(
        factors.known()[key].is_relief(before.factors.get(key), after.factors.get(key))
        for key in keys
    )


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
    sides = [[each.configuration for each in side] for side in (before, after)]
    varied = [
        key
        for key in factors.known()
        if any(len({each.factors.get(key) for each in side}) > 1 for side in sides)
    ]
    pairs = [
        (old, new)
        for old in sides[0]
        for new in sides[1]
        if old is not new and all(old.factors.get(key) == new.factors.get(key) for key in varied)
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
        words = (factors.known()[key].word(new.factors.get(key, ())) for key in varied)
        where = f" ({', '.join(words)})" if varied else ""
        names = (each.group if of_cost else each.label for each in (old, new))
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
