"""Machines take turns at the slices of a job, so that all of them meet the same noise."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from ptilab.analysis.intervals import typical
from ptilab.errors import UnavailableError
from ptilab.model import Measurement, Metric
from ptilab.workloads.base import Bench, Workload

_ENDED = object()


def take(players: Iterable[Iterator[object]]) -> None:
    """One step of each, there and back (ABBA), so that a steady drift favours none of them."""
    waiting = list(players)
    while waiting:
        waiting = [each for each in waiting if next(each, _ENDED) is not _ENDED][::-1]


def reduced(slices: Iterable[Measurement]) -> list[Measurement]:
    """One measurement for each job. Slices of one boot are correlated, so they count as one."""
    jobs: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for each in slices:
        jobs[each.workload, each.variant].append(each)
    return [_joined(each) if each[1:] else each[0] for each in jobs.values()]


def _joined(slices: Sequence[Measurement]) -> Measurement:
    """The raw output is the last slice's."""
    last = slices[-1]
    main = last.main_metric or last.metrics[0].name
    return replace(
        last,
        metrics=averaged((each.metrics for each in slices), typical),
        activity=averaged(each.activity for each in slices),
        warnings=tuple(dict.fromkeys(warning for each in slices for warning in each.warnings)),
        slices=tuple(m.value for each in slices for m in each.metrics if m.name == main),
    )


def averaged(
    readings: Iterable[Sequence[Metric]], mean: Callable[[list[float]], float] = fmean
) -> tuple[Metric, ...]:
    values: dict[Metric, list[float]] = defaultdict(list)
    for metrics in readings:
        for metric in metrics:
            values[replace(metric, value=0)].append(metric.value)
    return tuple(replace(metric, value=mean(its)) for metric, its in values.items())


def whole(workload: Workload, bench: Bench) -> Iterator[Measurement]:
    """On a machine that is alone. A job that it cannot run does not cost the others their turn."""
    unavailable = {}
    for job, part in workload.parts().items():
        try:
            yield from reduced(filter(None, part.run(bench)))
        except UnavailableError as error:
            unavailable[job] = error
    if unavailable:
        raise why_left_out(unavailable)


def why_left_out(errors: dict[str | None, UnavailableError]) -> UnavailableError:
    """One error for all the jobs of a workload that a machine cannot run."""
    jobs: dict[str, list[str | None]] = defaultdict(list)
    for job, error in errors.items():
        jobs[error.cause].append(job)
    reasons = (
        f"for {', '.join(map(str, names))}, {cause}" if all(names) else cause
        for cause, names in jobs.items()
    )
    return UnavailableError("; ".join(reasons), next(iter(errors.values())).fix)
