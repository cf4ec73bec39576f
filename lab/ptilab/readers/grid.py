"""Finds the rows and cells of a table that a person typed or a spreadsheet saved."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ptilab.errors import InputError
from ptilab.readers import numbers, units
from ptilab.readers.runs import MAX_RUNS

Row = Sequence[str]

# The heading of a column that numbers or dates the runs.
COUNTER = re.compile(
    r"date|day|timestamp|#|n|i|no\.?|nr\.?|id|index|(?:run|trial|round|iter|iteration|repeat|sample|attempt)"
    r"(?:[ _]?(?:#|no\.?|id|number))?",
    re.IGNORECASE,
)
_VALUE = re.compile(rf"(?P<number>{numbers.TYPED}) ?(?P<unit>{units.WRITTEN})?")
# Blank lines and rows, rules, comments and shell prompts.
_IGNORED = re.compile(
    r'[\s,;"]*$|[-=:|+ ]{3,}$|sep=.$|#(?![A-Z/0]+[!?]?$|[A-Z/0]*[!?]?[,;\t])'
    r"|(?:\S{0,200}|\[.{1,200}\])[$#](?: |$)|PS .*>"
)
_MAX_LINE = 2000
_SAMPLED_LINES = 200


@dataclass(frozen=True, slots=True)
class Grid:
    delimiter: str  # nothing for a single column
    headings: Row  # one for each column; empty where there is none
    rows: Sequence[Row]  # from the first that holds a number to the last
    around: Sequence[str]  # the other lines, above and below


def value_in(cell: str) -> re.Match[str] | None:
    """A cell that is one number, with the groups `number` and `unit`."""
    match = _VALUE.fullmatch(cell)
    return match if match and (not match["unit"] or units.parse(match["unit"])) else None


def find(text: str, most_lines: int = MAX_RUNS + 100) -> Grid | None:
    kept = (line for line in text.split("\n") if not _IGNORED.match(line.strip()))
    lines = [line.strip(" ")[:_MAX_LINE] for line in itertools.islice(kept, most_lines)]
    return _grid(lines, _delimiter(lines[:_SAMPLED_LINES]))


def _delimiter(lines: Sequence[str]) -> str:
    """Nothing for a single column.

    csv.Sniffer cannot tell: a comma may be a decimal mark, and a space may part thousands.
    """
    for delimiter in "\t;|, ":
        numeric = [line for line in lines if any(map(value_in, _cells(line, delimiter)))]
        parted = [line for line in numeric if len(_cells(line, delimiter)) > 1]
        if 2 * len(parted) <= len(numeric) + sum(map(_is_one_number, set(lines) - set(numeric))):
            continue
        if delimiter not in ", " or not all(map(_is_one_number, parted)):
            return delimiter
        # `run,seconds` heads two columns, while `time, s` and `build time` head one.
        above = lines[max(lines.index(numeric[0]) - 1, 0)]
        headings = _cells(above, delimiter)
        if above != numeric[0] and len(headings) == len(_cells(parted[0], delimiter)):
            with_unit = ", " in above and units.directions(headings[0], "")
            parted_by_comma = delimiter == "," and all(headings[1:]) and not with_unit
            if parted_by_comma or COUNTER.fullmatch(headings[0]):
                return delimiter
    return ""


def _is_one_number(line: str) -> bool:
    if not (match := value_in(_cells(line, "")[0])):
        return False
    try:
        numbers.series([match["number"]])
    except InputError:
        return numbers.ambiguous(match["number"])
    return True


def _cells(line: str, delimiter: str) -> Row:
    if not delimiter:
        return [line.strip().rstrip(",;").strip('"').strip()]
    if delimiter == " ":
        # Aligned columns have wider gaps than the words of one heading.
        return re.split(r"\s{2,}" if "  " in line else " ", line.strip())
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [each.strip() for each in cells]


def _grid(lines: Sequence[str], delimiter: str) -> Grid | None:
    rows = [_cells(line, delimiter) for line in lines]
    numeric = [place for place, row in enumerate(rows) if any(map(value_in, row))]
    if not numeric:
        return None
    ((width, _),) = Counter(len(rows[place]) for place in numeric).most_common(1)
    first = next(place for place in numeric if len(rows[place]) == width)
    end = next(place for place in reversed(numeric) if len(rows[place]) == width) + 1
    above = list(itertools.takewhile(lambda row: len(row) == width, reversed(rows[:first])))[:2]
    # The units may have a row of their own, below the headings.
    if (
        not above
        or not all(units.parse(cell.strip("()[]")) for cell in above[0] if cell)
        or width == 1
    ):
        above = above[:1]
    headings = [" ".join(row[place] for row in reversed(above)).strip() for place in range(width)]
    # A row of another width has no cell that can be trusted.
    body = [
        row if len(row) == width else [f"({line})"] * width
        for line, row in zip(lines[first:end], rows[first:end], strict=True)
    ]
    used = [place for place in range(width) if any(row[place] for row in body)]
    return Grid(
        delimiter,
        [headings[place] for place in used],
        [[row[place] for place in used] for row in body],
        [*lines[: first - len(above)], *lines[end:]],
    )
