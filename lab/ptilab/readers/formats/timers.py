"""Tools that time a command, and dd, which times itself."""

from ptilab.model import Direction
from ptilab.readers.formats.notation import CELL, GAP, PLAIN, TIME, VALUE, rate, seconds, unless
from ptilab.readers.labelled import Figure, Format, Sign
from ptilab.readers.numbers import NUMBER

_HYPERFINE_TIME = r"Time \((?:mean|abs) "
_HYPERFINE_TITLE = r"Benchmark #?\d+: "
HYPERFINE = Format(
    tool="hyperfine",
    # Its JSON, where that is printed too, has every run.
    signature=(unless(r'"results"\s*:', _HYPERFINE_TIME),),
    landmarks=(_HYPERFINE_TITLE, _HYPERFINE_TIME),
    figures=(
        seconds("real_seconds", rf"{_HYPERFINE_TIME}.{{1,12}}\):{GAP}{TIME}(?= )"),
        seconds("user_seconds", rf"\[User: {TIME},"),
        seconds("sys_seconds", rf", System: {TIME}\]"),
    ),
    job=(Sign(rf"{_HYPERFINE_TITLE}(.{{1,2000}})"),),
    settings=(("command", Sign(rf"{_HYPERFINE_TITLE}(.{{1,2000}})")),),
    warnings=(
        Sign(
            r"Time \(mean ",
            "hyperfine's mean counts as one run; its --export-json FILE has every run",
        ),
        Sign("Ignoring non-zero exit code", "the timed command failed in some runs"),
    ),
)

_PERF_STAT = "Performance counter stats for "
PERF_STAT = Format(
    tool="perf-stat",
    signature=(_PERF_STAT, " seconds time elapsed"),
    landmarks=(_PERF_STAT, " seconds time elapsed"),
    figures=(
        seconds("real_seconds", rf"(?<!\S){CELL}(?: \+- {PLAIN})? seconds time elapsed"),
        seconds("user_seconds", rf"{VALUE} seconds user"),
        seconds("sys_seconds", rf"{VALUE} seconds sys"),
    ),
    settings=(("command", Sign(rf"{_PERF_STAT}'(.{{1,2000}})'")),),
    warnings=(
        Sign(
            r"' \((\d+) runs\):",
            r"perf's mean of \1 runs counts as one; run it several times without -r",
        ),
    ),
)

_DD_BYTES = r" bytes (?:\([^)\n]{1,40}\) )?copied, "
_DD_TOOK = rf"(?P<per>{NUMBER}) s(?:econds)?, "
DD = Format(
    tool="dd",
    signature=(rf"{_DD_BYTES}\d", r" bytes transferred in [\d.]+ secs \("),
    landmarks=(" records in", " records out"),
    figures=(
        # Its own figure where that has three digits: 1.1 GB/s would hide a change of 9%.
        rate(
            "throughput",
            rf"{_DD_BYTES}{NUMBER} s(?:econds)?, (?=\d\d[.,]?\d ){VALUE} (?P<unit>[kMG]B/s)",
            unit="MB/s",
        ),
        Figure("throughput", "MB/s", Direction.HIGHER, rf"{VALUE}{_DD_BYTES}{_DD_TOOK}", "B/s"),
        Figure("throughput", "MB/s", Direction.HIGHER, rf"secs \({VALUE} bytes/sec\)", "B/s"),
    ),
    settings=(("records", Sign(r"(?<!\d)(\d+\+\d+) records out")),),
    failures=(Sign(r"(dd: (?:error|failed) .{1,120})", r"dd failed (\1)"),),
    # status=progress prints the result's line every second, with whole seconds.
    ignored=r"(?m)^.* copied, \d+ s, .*\n(?=\s*\d+(?: bytes |\+\d+ records in))",
)
