"""A user's own command as a workload."""

import os
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptilab import process
from ptilab.errors import CommandError, InputError
from ptilab.model import Measurement
from ptilab.readers import outputs, pasted
from ptilab.readers.runs import cost
from ptilab.workloads import meter

NAME = "command"

_READ_BYTES = 4 * 2**20  # of the output's end, where a benchmark prints its result
_KEPT_CHARACTERS = 16_000


def storable(argument: str) -> str:
    """An argument may hold any bytes, and a record only UTF-8."""
    return os.fsencode(argument).decode(errors="replace")


def require(argv: Sequence[str]) -> None:
    if process.which(argv[0]) is None:
        raise InputError(
            f"the program {argv[0]!r} was not found, or may not be run",
            "check its path; for a pipeline or other shell syntax, use `-- sh -c '...'`",
        )


def run(argv: Sequence[str]) -> Iterator[Measurement]:
    """Time one run. Where it is a benchmark that ptilab reads, its own result leads."""
    import resource  # absent on Windows, where `compare` must still load

    # A file, as reading a pipe would have this process compete with the command.
    with tempfile.TemporaryFile() as log:
        counters = meter.local_reading()
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        start = time.perf_counter()
        with process.started(argv, stdout=log, stderr=log) as child:
            status = child.wait()
            seconds = time.perf_counter() - start
        now_used = resource.getrusage(resource.RUSAGE_CHILDREN)
        activity = meter.activity(counters, meter.local_reading())
        log.seek(max(log.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        said = log.read()
    if status:
        ending = f"exited {status}" if status > 0 else f"was ended by signal {-status}"
        raise CommandError(
            f"{argv[0]} {ending}: {process.Completed(status, said, b'').last_words()}",
            "mend the command; only runs that exit 0 count",
        )
    text = pasted.clean(said.decode(errors="replace"))
    warnings: tuple[str, ...] = ()
    try:
        results = outputs.read_benchmarks(text)
    except InputError as error:
        results, warnings = [], (f"only the command's time is recorded: {error.cause}",)
    metrics = (
        cost("real_seconds", seconds, "s"),
        cost("user_seconds", round(now_used.ru_utime - used.ru_utime, 6), "s"),
        cost("sys_seconds", round(now_used.ru_stime - used.ru_stime, 6), "s"),
    )
    timing = Measurement(
        NAME,
        "",
        metrics,
        "real_seconds",
        {"command": storable(shlex.join(argv))},
        warnings,
        text[-_KEPT_CHARACTERS:],
        activity,
    )
    yield from results
    # A benchmark of fixed length takes as long on a slower machine.
    yield replace(timing, main_metric=None) if results else timing
