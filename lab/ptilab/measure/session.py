"""`ptilab measure`: repeats of some workloads on this machine alone, as one boot's record."""

import contextlib
import functools
import platform
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ptilab import __version__, facts, process
from ptilab.analysis.intervals import typical
from ptilab.errors import CommandError, InputError, LabError, UnavailableError
from ptilab.machine import LocalMachine
from ptilab.measure import local_bench, own_command
from ptilab.model import (
    Accelerator,
    BootRecord,
    Configuration,
    Host,
    MachineKind,
    Measurement,
    Plan,
    Profile,
    RunInfo,
    Status,
)
from ptilab.store.folder import RunFolder, is_run_folder, now
from ptilab.tenant import emulation
from ptilab.workloads import catalog

_HOST = Configuration("host", "host", MachineKind.HOST)
_FAILED = "failed: "
_NO_KERNEL_TREE = "it needs the lab's Linux source; time your own with `ptilab measure -- make`"

Say = Callable[[str], None]
_Job = Callable[[], Iterator[Measurement]]


@dataclass(frozen=True, slots=True)
class Request:
    results: Path
    repeats: int
    profile: Profile = Profile.QUICK
    workloads: tuple[
        str, ...
    ] = ()  # none: all that this machine can run, unless there is a command
    command: tuple[str, ...] = ()
    invocation: tuple[str, ...] = ()  # repeats the measurement


@dataclass(frozen=True, slots=True)
class Outcome:
    record: BootRecord

    @property
    def failed(self) -> bool:
        return any(why.startswith(_FAILED) for why in self.record.skipped_workloads.values())

    def lines(self) -> Iterator[str]:
        """The machine, each job's main metric, and what did not run."""
        if seen := self.record.facts:
            kind = "virtual" if seen.virtual else "bare metal"
            kind = "emulated: not hardware's timings" if self.record.accelerator else kind
            yield (
                f"{self.record.host} ({kind}): "
                f"kernel {seen.kernel}, PTI {'on' if seen.pti else 'off'}, "
                f"PCID {'present' if seen.pcid else 'absent'}, clocksource {seen.clocksource}"
            )
        for name, values in _main_values(self.record.measurements).items():
            spread = f"{len(values)} runs, {_short(min(values))} to {_short(max(values))}"
            yield f"{name}: {_short(typical(values))} ({spread if len(values) > 1 else '1 run'})"
        for name, why in self.record.skipped_workloads.items():
            yield f"{name}: {why if why.startswith(_FAILED) else f'skipped: {why}'}"

    def warnings(self) -> Iterator[str]:
        measurements = self.record.measurements
        yield from dict.fromkeys(f"{m.workload}: {w}" for m in measurements for w in m.warnings)
        seconds = [m.metrics[0].value for m in measurements if m.workload == own_command.NAME]
        if len(seconds) > 1 and seconds[0] > max(2 * max(seconds[1:]), 0.1):
            yield (
                "the first run took over twice as long as any other: run the command once "
                "beforehand to warm the caches, and make sure that every run does the same work"
            )


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _main_values(measurements: Sequence[Measurement]) -> Mapping[str, list[float]]:
    values = defaultdict(list)
    for each in measurements:
        for metric in each.metrics:
            if metric.name == each.main_metric:
                name = " ".join(filter(None, (each.workload, each.variant, metric.name)))
                values[name].append(metric.value)
    return values


def measure(request: Request, say: Say) -> Outcome:
    """`say` gets progress and warnings, between runs and never during one."""
    if sys.platform != "linux":
        raise InputError("`ptilab measure` runs on Linux", "run it in the guest to be upgraded")
    from ptilab.virt import locks  # needs fcntl, which Windows lacks

    asked = catalog.chosen(request.workloads)
    workloads = asked if asked or request.command else list(catalog.known().values())
    if request.command:
        own_command.require(request.command)
    names = [each.name for each in workloads] + [own_command.NAME] * bool(request.command)
    skipped = {
        each.name: f"this machine lacks {', '.join(missing)}"
        for each in workloads
        if (missing := [name for name in each.programs if process.which(name) is None])
    }
    skipped |= {each.name: _NO_KERNEL_TREE for each in workloads if each.needs_kernel_tree}
    runnable = [each for each in workloads if each.name not in skipped]

    with locks.whole_host(), _folder(request, names) as folder, contextlib.ExitStack() as stack:
        jobs: dict[str, _Job] = {}
        notes: list[str] = []
        host = folder.info.host
        emulated = emulation.is_emulated()
        if runnable:
            disk = any(each.needs_scratch_disk for each in runnable)
            bench = stack.enter_context(
                local_bench.prepared(
                    folder.path, request.profile, disk=disk, emulated=emulated, warn=notes.append
                )
            )
            jobs = {each.name: functools.partial(each.run, bench) for each in runnable}
        if request.command:
            jobs[own_command.NAME] = functools.partial(own_command.run, request.command)
        for note in notes:
            say(f"warning: {note}")
        record = BootRecord(
            index=0,
            round=1,
            configuration=_HOST,
            host=host.name,
            status=Status.OK,
            started=now(),
            accelerator=Accelerator.TCG if emulated else None,
            facts=host.facts,
            skipped_workloads=skipped,
            notes=tuple(notes),
        )
        outcome = Outcome(_repeat(jobs, request.repeats, record, folder, say))
        if not outcome.record.measurements:
            reasons = outcome.record.skipped_workloads.items()
            raise (LabError if outcome.failed else InputError)(
                f"nothing was measured: {'; '.join(f'{name}: {why}' for name, why in reasons)}",
                "mend what is named, or measure a command of your own: `ptilab measure -- CMD`",
            )
        return outcome


def _repeat(
    jobs: Mapping[str, _Job], repeats: int, record: BootRecord, folder: RunFolder, say: Say
) -> BootRecord:
    """Workloads take turns, so that drift hits all alike. Each result is stored as it comes."""
    start = time.monotonic()
    for number in range(1, repeats + 1):
        for name, job in jobs.items():
            if name in record.skipped_workloads:
                continue
            say(f"repeat {number} of {repeats}: {name}")
            try:
                for measurement in job():
                    record = replace(record, measurements=(*record.measurements, measurement))
            except (UnavailableError, CommandError, InputError) as error:
                why = error.cause if isinstance(error, UnavailableError) else _FAILED + error.cause
                record = replace(record, skipped_workloads={**record.skipped_workloads, name: why})
            if record.measurements:
                record = replace(record, seconds=time.monotonic() - start)
                folder.save(record)
    return record


@contextlib.contextmanager
def _folder(request: Request, names: Sequence[str]) -> Iterator[RunFolder]:
    """A new run folder. If it stays without a result it goes again, so its name is still free."""
    path = request.results
    if is_run_folder(path):
        raise InputError(
            f"{path} already holds a run",
            "name a new folder; `ptilab compare` takes several a side",
        )
    info = RunInfo(
        plan=Plan((_HOST,), tuple(names), rounds=1, profile=request.profile, name="measure"),
        seed=0,
        host=Host(platform.node(), facts.observe(LocalMachine())),
        created=now(),
        command=tuple(map(own_command.storable, request.invocation)),
        ptilab_version=__version__,
    )
    existed = path.exists()
    folder = RunFolder.create(path, info)
    try:
        yield folder
    finally:
        if not (path / "boots").exists():
            with contextlib.suppress(OSError):
                (path / "run.json").unlink()
                if not existed:
                    path.rmdir()
