"""Runs a user's own command, for `ptilab measure -- CMD` and for a plan's own workload alike.

`run` decides what a failure is, how much output is read and which figure leads. Only the start of
the process differs: measure/starting.py starts it on a tenant's machine, in the user's own locale,
and workloads/own.py on one of the lab's machines.
"""

import contextlib
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ptilab.errors import CommandError, InputError
from ptilab.model import Measurement, Metric, OwnMetric
from ptilab.readers import outputs, pasted, patterns
from ptilab.readers.runs import UnusableRunError, cost
from ptilab.text import plain
from ptilab.workloads import meter

_TIMES = ("real_seconds", "user_seconds", "sys_seconds")
_PIECE_BYTES = 8 * 2**20  # fits into one answer of a guest's agent
_KEPT_CHARACTERS = 16_000
_SHOWN_LINES = 15
_CLOSED_PIPE = 141  # a shell's status for SIGPIPE
_TOO_LONG = "it printed over 64 MB, of which only the first and the last 32 MB were read"


@dataclass(frozen=True, slots=True)
class Ended:
    """A command that has ended, with its output still where it was written."""

    failure: str  # such as "exited 3"; empty if it succeeded
    seconds: Sequence[float]  # real, user and system time
    output_bytes: int
    read_output: Callable[[int, int], bytes]  # takes an offset and a length
    metered: meter.Timed
    fix: str  # what to tell the user if it failed


Start = Callable[[Sequence[str]], contextlib.AbstractContextManager[Ended]]


def storable(argument: str) -> str:
    """Make an argument, which may hold any bytes, fit for a record in UTF-8."""
    return os.fsencode(argument).decode(errors="replace")


def failure_of(status: int, fix: str) -> tuple[str, str]:
    """Return the `failure` and the `fix` of `Ended`. `fix` stands unless the status tells more."""
    if status < 0:
        return f"was ended by signal {-status}", fix
    if status == _CLOSED_PIPE:
        fix = "a pipe's reader ended before its writer; if meant, write `{ yes || true; } | head`"
    return f"exited {status}" if status else "", fix


def run_untimed(start: Start, argv: Sequence[str], called: str) -> None:
    """Run a set-up or a warm-up. Errors refer to the command as `called`."""
    with start(argv) as ended:
        _require_success(ended, called)


def run(
    start: Start, argv: Sequence[str], called: str, *, name: str, metrics: Sequence[OwnMetric] = ()
) -> list[Measurement]:
    """Run the command once. Return any known benchmark's results, and then the command's own.

    The main metric is the first of `metrics`, or a known benchmark's, or else the time.
    """
    with start(argv) as ended:
        _require_success(ended, called)
        text = _output(ended)
    times = (cost(kind, value, "s") for kind, value in zip(_TIMES, ended.seconds, strict=True))
    declared = tuple(metric.name for metric in metrics)
    figures = [_figure(metric, text, called) for metric in metrics]
    figures += [metric for metric in times if metric.name not in declared]
    warnings = [_TOO_LONG] if ended.output_bytes > pasted.MAX_BYTES else []
    known: list[Measurement] = []
    try:
        known = [] if metrics else outputs.read_benchmarks(text)
    except UnusableRunError as error:
        raise CommandError(error.cause + _ending(text), error.fix) from error
    except InputError as error:
        warnings.append(f"only the command's time is recorded: {error}".replace("\nfix:", ";"))
    own = Measurement(
        workload=name,
        variant="",
        metrics=tuple(figures),
        # A benchmark of fixed length takes as long on a slower machine.
        main_metric=None if known else figures[0].name,
        also_judged=declared[1:],
        settings={"command": storable(shlex.join(argv))},
        warnings=tuple(warnings),
    )
    metered = replace(ended.metered, text=text[-_KEPT_CHARACTERS:])
    return [metered.completing(result) for result in (*known, own)]


def _require_success(ended: Ended, called: str) -> None:
    if ended.failure:
        offset = max(ended.output_bytes - _KEPT_CHARACTERS, 0)
        tail = pasted.clean(ended.read_output(offset, _KEPT_CHARACTERS).decode(errors="replace"))
        raise CommandError(f"{called} {ended.failure}{_ending(tail)}", ended.fix)


def _output(ended: Ended) -> str:
    size, half = ended.output_bytes, pasted.MAX_BYTES // 2
    parts = [(0, size)] if size <= pasted.MAX_BYTES else [(0, half), (size - half, size)]
    output = b"\n".join(
        b"".join(
            ended.read_output(offset, min(_PIECE_BYTES, end - offset))
            for offset in range(begin, end, _PIECE_BYTES)
        )
        for begin, end in parts
    )
    return pasted.clean(output.decode(errors="replace"))


def _figure(wanted: OwnMetric, text: str, called: str) -> Metric:
    """Take the last match, as programs print their progress before their result."""
    try:
        value = patterns.last_value(wanted.pattern, text)
    except InputError as error:
        cause = f"{called} gave no {wanted.name}: {error.cause}{_ending(text)}"
        raise CommandError(cause, error.fix) from error
    return Metric(wanted.name, value, wanted.unit, wanted.better)


def _ending(text: str) -> str:
    """Format the end of the command's output, to follow an error's cause."""
    lines = [plain(line.rstrip()[:200]) for line in text[-_KEPT_CHARACTERS:].split("\n")]
    lines = [line for line in lines if line][-_SHOWN_LINES:]
    if len(lines) < 2:
        return f": {lines[0].strip() if lines else 'it printed nothing'}"
    return "\nits output ends:\n" + "\n".join(f"    {line}" for line in lines)
