"""What `ptilab measure` prints when it ends."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ptilab.analysis.intervals import typical
from ptilab.model import BootRecord, Measurement


def lines(record: BootRecord) -> Iterator[str]:
    """The machine, each job's main metric, and what did not run."""
    if seen := record.facts:
        kind = "virtual" if seen.virtual else "bare metal"
        kind = "emulated: not hardware's timings" if record.accelerator else kind
        yield (
            f"{record.host} ({kind}): "
            f"kernel {seen.kernel}, PTI {'on' if seen.pti else 'off'}, "
            f"PCID {'present' if seen.pcid else 'absent'}, clocksource {seen.clocksource}"
        )
    for name, values in _main_values(record.measurements).items():
        spread = f"{len(values)} runs, {_short(min(values))} to {_short(max(values))}"
        yield f"{name}: {_short(typical(values))} ({spread if len(values) > 1 else '1 run'})"
    for name, why in record.skipped_workloads.items():
        yield f"{name}: skipped: {why}"
    yield from record.reason.splitlines()


def warnings(record: BootRecord) -> list[str]:
    said = (f"{each.workload}: {text}" for each in record.measurements for text in each.warnings)
    return list(dict.fromkeys(said))


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _main_values(measurements: Sequence[Measurement]) -> Mapping[str, list[float]]:
    """A job with no main metric, such as a point of a curve, is shown by its first."""
    values = defaultdict(list)
    for each in measurements:
        metric = next((m for m in each.metrics if m.name == each.main_metric), each.metrics[0])
        name = " ".join(filter(None, (each.workload, each.variant, metric.name)))
        values[name].append(metric.value)
    return values
