"""Units as people write them: what converts to what, and which way is better."""

import functools
import re
from dataclasses import dataclass

from ptilab.model import Direction

_SECONDS = {
    "ns": (1e-9, r"ns|nsecs?|nanosec(?:ond)?s?"),
    "us": (1e-6, r"[u\u00b5\u03bc](?:s|secs?)|microsec(?:ond)?s?"),
    "ms": (1e-3, r"ms|msecs?|millisec(?:ond)?s?"),
    "s": (1.0, r"s|secs?|seconds?"),
    "min": (60.0, r"mins|min|minutes?"),
    "h": (3600.0, r"h|hrs?|hours?"),
}
# Units that are a rate by themselves.
_ABBREVIATIONS = {
    "iops": "io/s",
    "tps": "transaction/s",
    "rps": "request/s",
    "qps": "query/s",
    "fps": "frame/s",
    "pps": "packet/s",
}
_SAME_THINGS = {"req": "request", "operation": "op", "tx": "transaction", "querie": "query"}
_DATA = re.compile(r"(?P<prefix>[kmgt]i?)?(?P<kind>b|bits?|bytes?)", re.IGNORECASE)
_PER = re.compile(r" ?/ ?|[ _]per[ _]", re.IGNORECASE)
_WORD = r"[^\W\d_]{1,20}"
# Where a unit may stand; `parse` decides whether it is one.
WRITTEN = rf"(?:{_WORD}|1)?(?:(?: ?/ ?|[ _](?i:per)[ _]){_WORD})|{_WORD}"
_CANDIDATE = re.compile(rf"(?<![^\W_])(?:{WRITTEN})(?![^\W_])")

_MORE_IS_BETTER = re.compile(r"throughput|bandwidth|speed|score|bitrate", re.IGNORECASE)
_LESS_IS_BETTER = re.compile(r"time(?!s\b)|latenc|duration|elapsed|delay", re.IGNORECASE)
# A rate of these is no achievement.
_UNWANTED = re.compile(
    r"(?<![a-z])(?:error|fail|fault|miss|drop|retr(?!ie[vw])|timeout|stall|los[st])", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Unit:
    name: str  # as a report shows it
    measures: tuple[str, str]  # such as ("bit", "time") or ("time", ""); equal ones convert
    scale: float  # in seconds, bits or things

    @property
    def better(self) -> Direction | None:
        above, below = (each == "time" for each in self.measures)
        return None if above == below else Direction.LOWER if above else Direction.HIGHER


@functools.lru_cache(maxsize=1024)
def parse(written: str) -> Unit | None:
    """A time, an amount of data, a rate, or a time for each thing. None for any other word."""
    spelt_out = _ABBREVIATIONS.get(written.lower(), re.sub(r"(?i)^(\w?i?b)ps$", r"\1/s", written))
    above, *rest = _PER.split(spelt_out)
    if len(rest) > 1:
        return None
    top, bottom = _simple(above), _simple(rest[0] if rest else "")
    measures = (top.measures[0], bottom.measures[0])
    if "time" not in measures and not (_DATA.fullmatch(above) and not rest):
        return None
    name = f"{top.name}/{bottom.name}" if rest else top.name
    return Unit(name if spelt_out == written else written, measures, top.scale / bottom.scale)


def _simple(word: str) -> Unit:
    for name, (scale, spellings) in _SECONDS.items():
        if re.fullmatch(spellings, word, re.IGNORECASE):
            return Unit(name, ("time", ""), scale)
    # People write `mb` for bytes as often as for bits, so it converts to nothing else.
    if (data := _DATA.fullmatch(word)) and not re.fullmatch(r"[kmgt]?b", word):
        prefix = (data["prefix"] or " ").lower()
        scale = (1024 if prefix.endswith("i") else 1000) ** " kmgt".index(prefix[0])
        in_bytes = data["kind"] == "B" or data["kind"].lower().startswith("byte")
        return Unit(word, ("bit", ""), scale * (8 if in_bytes else 1))
    thing = word.lower().removesuffix("s").removeprefix("1")
    return Unit(word, (f"{_SAME_THINGS.get(thing, thing)}s" if thing else "", ""), 1)


def factor(source: str, target: str) -> float | None:
    """What turns a value in `source` into one in `target`; None where nothing does."""
    old, new = parse(source), parse(target)
    if old and new and old.measures == new.measures:
        return old.scale / new.scale
    return 1 if source.casefold() == target.casefold() and not (old and new) else None


def convert(value: float, by: float) -> float:
    """Without the noise of binary fractions: 8.768 ms is 8768 us, not 8768.000000000002."""
    return value if by == 1 else float(f"{value * by:.12g}")


def named_in(label: str) -> list[Unit]:
    """The units in a heading such as `build time (ms)` or `requests_per_second`."""
    found = []
    for candidate in _CANDIDATE.findall(label):
        # In `time in s /src`, the path is not part of the unit.
        unit = parse(candidate.partition(" /")[0] if "/ " not in candidate else candidate)
        if unit := unit or parse(candidate):
            found.append(unit)
    # Beside another unit, `min` is short for minimum.
    return [each for each in found if each.name != "min"] or found


def directions(label: str, unit: str) -> set[Direction]:
    """Each way that the words or the unit point. Both, where they disagree."""
    parsed = parse(unit)
    found = {parsed.better} if parsed and parsed.better else set()
    if _MORE_IS_BETTER.search(label):
        found.add(Direction.HIGHER)
    if _LESS_IS_BETTER.search(label) or _UNWANTED.search(f"{label} {unit}"):
        found.add(Direction.LOWER)
    return found
