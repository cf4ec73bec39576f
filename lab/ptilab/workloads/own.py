"""A workload that a plan describes: files, a set-up command, a timed command and its metrics."""

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptilab import paths
from ptilab.errors import CommandError, UnavailableError
from ptilab.model import Direction, Measurement, OwnWorkload
from ptilab.text import listed
from ptilab.workloads import meter, own_command
from ptilab.workloads.base import Bench, CountableJob, Steps, WorkDone, Workload

FILES = "files"  # the folder of `Bench.extras_dir` that holds the plan's files

_STEPS = paths.shipped("images") / "guest/own-workload.sh"
_ENDING = re.compile(r"(\d{1,18}) (?:timeout|(\d{1,3})((?: \d{1,9}[.,]\d{3}){3}))\s*")


def workload(own: OwnWorkload) -> Workload:
    run = functools.partial(_run, own)
    return Workload(own.name, run, functools.partial(_work, own), packages=own.packages)


def unpack(own: OwnWorkload, bench: Bench, parent: str) -> str:
    """Copy the workload's files into a new folder, for a user who runs it by hand."""
    folder = f"{parent}/{own.name}"
    bench.machine.check(["mkdir", folder])
    bench.machine.check(_begin(own, bench, folder))
    return folder


def _begin(own: OwnWorkload, bench: Bench, folder: str) -> list[str]:
    files = [f"{bench.extras_dir}/{FILES}/{own.name}"] if own.files else []
    return _step("begin", folder, *files)


def _run(own: OwnWorkload, bench: Bench) -> Steps:
    """Set up once. Each whole run of the command is a slice, after which another guest runs."""
    with _set_up(own, bench) as folder:
        yield None  # every machine is set up before the first is timed
        start = functools.partial(_start, bench, folder, own, "command")
        for _ in range(1 if bench.explaining else own.repeats):
            *known, timed = _results(own, start)
            yield from (replace(result, workload=own.name) for result in known)
            # Beside a benchmark's jobs, the command's own time is a job too.
            yield replace(timed, variant="whole-command") if known else timed


def _work(own: OwnWorkload, bench: Bench) -> Iterator[CountableJob]:
    """The command may change what its set-up made, so it runs no more often than when timed."""
    with _set_up(own, bench) as folder:

        def done(_portions: int, output: str) -> WorkDone:
            ended = _ended(bench, folder, own, "command", meter.Timed(output))
            results = _results(own, lambda _argv: contextlib.nullcontext(ended))
            return WorkDone(1, seconds=ended.seconds[0], rate=_rate(results[0]))

        yield CountableJob(
            "",
            "run",
            command=lambda portions: _timed(own, folder, own.command if portions else ["true"]),
            done=done,
            whole_runs=own.repeats,
            timeout=own.timeout_seconds + 60,
        )


def _rate(result: Measurement) -> float | None:
    """Return the main metric if more of it is better, as it is then work for each unit of time."""
    for metric in result.metrics:
        if metric.name == result.main_metric and metric.better is Direction.HIGHER:
            return metric.value
    return None


def _results(own: OwnWorkload, start: own_command.Start) -> list[Measurement]:
    metrics = (own.metric, *own.other_metrics) if own.metric else ()
    return own_command.run(start, own.command, "its command", name=own.name, metrics=metrics)


@contextlib.contextmanager
def _set_up(own: OwnWorkload, bench: Bench) -> Iterator[str]:
    """Run the set-up in a new folder, and yield that. Afterwards, end what it left running."""
    if not bench.in_lab:
        # The last step kills every process that is new, which is only safe in the lab's machines.
        raise UnavailableError("it needs one of the lab's machines", "use `ptilab run --plan`")
    with bench.folder(f"own-{own.name}") as folder:
        if lacking := bench.machine.check(_step("lacking", folder, *own.packages)).text.split():
            raise CommandError(
                f"your image lacks {listed(lacking)}, and the lab adds no package to it",
                f"install that in the image, or take it out of workload.{own.name}.packages",
            )
        earlier = bench.machine.check(_begin(own, bench, folder)).text.split()
        with bench.finally_running(_step("end", folder, *earlier)):
            if own.setup:
                untimed = replace(bench, explaining=False)
                start = functools.partial(_start, untimed, folder, own, "setup")
                own_command.run_untimed(start, own.setup, "its setup")
            yield folder


def _step(name: str, folder: str, *arguments: str) -> list[str]:
    return ["bash", "-c", _STEPS.read_text(), "own-workload", name, folder, *arguments]


@contextlib.contextmanager
def _start(
    bench: Bench, folder: str, own: OwnWorkload, key: str, argv: Sequence[str]
) -> Iterator[own_command.Ended]:
    done = meter.timed(bench, _timed(own, folder, argv), timeout=own.timeout_seconds + 60)
    yield _ended(bench, folder, own, key, done)


def _timed(own: OwnWorkload, folder: str, argv: Sequence[str]) -> list[str]:
    return _step("run", folder, f"{own.timeout_seconds:g}", *argv)


def _ended(
    bench: Bench, folder: str, own: OwnWorkload, key: str, done: meter.Timed
) -> own_command.Ended:
    """`key` is the plan's key that holds the command."""

    def read_output(offset: int, length: int) -> bytes:
        return bench.machine.check(_step("output", folder, str(offset), str(length))).stdout

    if not (ending := _ENDING.fullmatch(done.text)):
        raise CommandError(f"the times of its {key} are missing", "check that /tmp is not full")
    size, status, times = ending.groups("")
    if status:
        failure, fix = own_command.failure_of(int(status), f"mend workload.{own.name}.{key}")
    else:
        failure, fix = f"took over {own.timeout_seconds:g} s", f"raise workload.{own.name}.timeout"
    seconds = [float(time) for time in times.replace(",", ".").split()]
    return own_command.Ended(failure, seconds, int(size), read_output, done, fix)
