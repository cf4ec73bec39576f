"""Shows that `compare` and `measure` take linear time: `python -m benchmarks.linear_time`.

Each case runs at one size and at four times that size, in turns. Linear work gives a ratio of
about 4, and quadratic work about 16. The time of the smallest possible input is taken off both.
"""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ptilab import process
from tests.readers import printed

_TURNS = 3
_NUMBERS = itertools.count()

Case = Callable[[Path, int], list[str]]


def _compare(line: Callable[[int], str]) -> Case:
    def arguments(folder: Path, size: int) -> list[str]:
        for name in ("old", "new"):
            (folder / name).write_text("".join(map(line, range(size))))
        return ["compare", "--json", "--before", "old", "--after", "new"]

    return arguments


def _measure(_folder: Path, size: int) -> list[str]:
    return ["measure", f"--results={next(_NUMBERS)}", f"--repeats={size}", "--", "seq", "4000"]


CASES: dict[str, tuple[Case, int]] = {
    "compare: whole numbers and decimals": (
        _compare(lambda n: f"{100 + n % 7}\n" if n % 2 else f"{100 + n % 5}.{n % 997:03}\n"),
        10_000,
    ),
    "compare: runs of wrk": (_compare(lambda n: printed.wrk(f"1500.{n % 97:02}")), 1000),
    "measure -- seq 4000": (_measure, 250),
}


def _seconds(case: Case, folder: Path, size: int) -> float:
    argv = [sys.executable, "-m", "ptilab", *case(folder, size)]
    start = time.perf_counter()
    process.check(argv, cwd=folder)
    return time.perf_counter() - start


def main() -> None:
    print("| Case | Size | Time | At four times the size | Ratio |\n|---|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (case, size) in CASES.items():
            sizes = (2, size, 4 * size)
            turns = [[_seconds(case, Path(folder), each) for each in sizes] for _ in range(_TURNS)]
            least, small, large = map(min, zip(*turns, strict=True))
            ratio = (large - least) / (small - least)
            print(
                f"| {name} | {size:,} | {small:.2f} s | {large:.2f} s | {ratio:.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
