"""Finds which tool wrote a text, and reads it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ptilab.errors import InputError
from ptilab.model import Direction, Measurement
from ptilab.readers import fio, formats, hyperfine, patterns, redis, table, times
from ptilab.readers.formats import timers
from ptilab.readers.labelled import Format
from ptilab.readers.runs import warned


class UnknownOutputError(InputError):
    """No reader claims the text."""


@dataclass(frozen=True, slots=True)
class Hints:
    """What the user says about a text that does not explain itself."""

    better: Direction | None = None
    column: str = ""  # of a table: its heading or its number
    pattern: str = ""  # a regular expression with one group; then no other reader is asked


@dataclass(frozen=True, slots=True)
class _Reader:
    """For output that is more than labelled lines: JSON, CSV, or jobs that must be added up."""

    tool: str
    mark: re.Pattern[str]
    read: Callable[[str], list[Measurement]]

    def claims(self, text: str) -> bool:
        return self.mark.search(text) is not None


BENCHMARKS: tuple[Format | _Reader, ...] = (
    _Reader("fio", fio.MARK, fio.read),
    _Reader("redis-benchmark", redis.MARK, redis.read),
    _Reader("hyperfine", hyperfine.MARK, hyperfine.read),
    *formats.BENCHMARKS,
)
# A benchmark mostly runs for a fixed time, so a timer around it is not read. dd comes last, as
# it does a fixed amount of work and is often only one step of the script that was timed.
TIMERS: tuple[Format | _Reader, ...] = (
    timers.PERF_STAT,
    _Reader("time", times.MARK, times.read),
    timers.DD,
)
TOOLS = tuple(dict.fromkeys(each.tool for each in (*BENCHMARKS, *TIMERS)))


def read(text: str, hints: Hints | None = None) -> list[Measurement]:
    """Every run of every benchmark in the text; or else of its timer; or else its table."""
    hints = hints or Hints()
    if hints.pattern:
        return patterns.read(hints.pattern, text, hints.better)
    if hints.column:
        return table.read(text, hints.column, hints.better)
    timed = [each for each in TIMERS if each.claims(text)]
    if found := read_benchmarks(text):
        return warned(found, _left_out(timed))
    if timed:
        return warned(timed[0].read(text), _left_out(timed[1:]))
    if table.recognises(text):
        return table.read(text, "", hints.better)
    raise UnknownOutputError(
        "it holds no benchmark result that ptilab knows",
        "give the output of a tool that `ptilab compare --help` lists, or a table of numbers; "
        r"for any other tool, add a pattern such as --metric 'score: ([\d.]+)'",
    )


def read_benchmarks(text: str) -> list[Measurement]:
    """Like `read` for the benchmark programs alone; nothing where the text is from none."""
    found: list[Measurement] = []
    faults: list[InputError] = []
    for reader in BENCHMARKS:
        if reader.claims(text):
            try:
                found += reader.read(text)
            except InputError as error:
                faults.append(error)
    if faults and not found:
        raise faults[0]
    return warned(found, [f"a part is left out: {error.cause}" for error in faults])


def _left_out(readers: Sequence[Format | _Reader]) -> list[str]:
    return [
        f"its `{each.tool}` figures are left out; to compare them, give them in a file of their own"
        for each in readers
    ]
