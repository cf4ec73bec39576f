"""Reads any tool by the user's regular expression, whose one group is the number."""

import collections
import itertools
import re

from ptilab.errors import InputError
from ptilab.model import Direction, Measurement
from ptilab.readers import numbers, series, units
from ptilab.readers.runs import MAX_RUNS, too_many_runs

_FIX = r"put the number alone in parentheses, as in 'ops/s: ([\d.]+)'"
_UNIT = re.compile(rf" ?({units.WRITTEN})(?![^\W_])")
_REST_BEFORE = re.compile(r"\d[\d.]*\Z")
_REST_AFTER = re.compile(r"(?:[\d.]*\d)?(?:[eE][-+]?\d+)?")
_NEARBY = 40  # characters


def compiled(pattern: str) -> re.Pattern[str]:
    try:
        expression = re.compile(pattern, re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"it is not a regular expression: {error}", _FIX) from error
    if expression.groups != 1:
        raise InputError(f"it has {expression.groups} groups, not one", _FIX)
    return expression


def last_value(pattern: str, text: str) -> float:
    last = collections.deque(compiled(pattern).finditer(text), maxlen=1)
    if not last:
        raise _no_match(pattern)
    token, _ = _number(last[0])
    return numbers.series([token])[0]


def read(pattern: str, text: str, better: Direction | None) -> list[Measurement]:
    """Each match is a run. A unit that follows the number is kept."""
    matches = list(itertools.islice(compiled(pattern).finditer(text), MAX_RUNS + 1))
    if not matches:
        raise _no_match(pattern)
    if len(matches) > MAX_RUNS:
        raise too_many_runs()
    tokens, ends = zip(*map(_number, matches), strict=True)
    entries = []
    for value, end in zip(numbers.series(tokens), ends, strict=True):
        after = _UNIT.match(text, end)
        unit = after[1] if after and units.parse(after[1]) else ""
        entries.append(series.Entry(value, unit))
    label = text[matches[0].start() : matches[0].start(1)].rpartition("\n")[2]
    return series.measurements(entries, label[-2 * _NEARBY :].strip(), better)


def _number(match: re.Match[str]) -> tuple[str, int]:
    r"""The whole number and its end: on `12.5 ms`, the pattern `(\d+) ms` catches only the 5."""
    text, (start, end) = match.string, match.span(1)
    if start >= 0 and match.start() == start:
        before = _REST_BEFORE.search(text[max(start - _NEARBY, 0) : start])
        start -= len(before[0]) if before else 0
    if start >= 0 and match.end() == end and (after := _REST_AFTER.match(text, end)):
        end = after.end()
    token = text[start:end].strip().rstrip(".,")
    if not re.fullmatch(numbers.TYPED, token):
        raise InputError(f"the pattern found {token[:60]!r}, which is not a number", _FIX)
    cut_before = match.start() >= start and re.fullmatch(r"\d,", text[max(start - 2, 0) : start])
    if cut_before or (match.end() <= end and re.fullmatch(r",\d", text[end : end + 2])):
        whole = text[max(start - 8, 0) : end + 8]
        raise InputError(
            f"the pattern found {token!r} in {whole!r}, which may be only part of the number",
            r"put the comma into the pattern: inside the group, as in ([\d.,]+), or beside it",
        )
    return token, end


def _no_match(pattern: str) -> InputError:
    return InputError(f"nothing matches the pattern {pattern}", "mend the pattern")
