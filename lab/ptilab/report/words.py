"""How numbers and names are written, the same in every form of the report."""

import re

from ptilab.analysis.contrasts import Contrast, Samples
from ptilab.analysis.intervals import Interval
from ptilab.analysis.subjects import Job
from ptilab.analysis.verdicts import Verdict
from ptilab.model import Direction, Explanation, Host, Measurement, RunInfo
from ptilab.text import AS_MULTIPLE, NOTHING, change, percent

# The one piece of markup that prose may hold. Its letters are harmless in every form.
COMMAND = re.compile(r"`(ptilab [a-z -]+)`")
EMULATED = "emulated, not hardware timings"


def interval(ends: Interval | None) -> str:
    if ends is None:
        return NOTHING
    low, high = map(change, ends)
    return f"{low.removesuffix('%') if high.endswith('%') else low}..{high}"


def verdict(contrast: Contrast) -> str:
    more = contrast.further_rounds
    return f"{contrast.verdict} +{more}" if more else contrast.verdict


def effect(contrast: Contrast) -> str:
    """A headline change in plain words, such as "9.9% slower"."""
    fraction = contrast.change or 0.0
    slower = contrast.loss(fraction) > 0
    if fraction >= AS_MULTIPLE:
        return f"{change(fraction).removesuffix('x')} times as {'slow' if slower else 'fast'}"
    return f"{change(fraction)[1:]} {'slower' if slower else 'faster'}"


def outcome(contrast: Contrast, margin: float) -> str:
    """Like `effect`, but claiming no more than the verdict does."""
    if contrast.reason:
        return "no ratio"
    if contrast.verdict is Verdict.SAME:
        return f"the same within {percent(margin)}"
    if contrast.verdict is Verdict.INCONCLUSIVE:
        return f"not settled ({effect(contrast)} so far)"
    return effect(contrast)


def job(of: Job | Samples | Measurement | Explanation) -> str:
    return f"{of.workload} ({of.variant})" if of.variant else of.workload


def metric(of: Job | Samples) -> str:
    unit = f" in {of.unit}" if of.unit else ""
    direction = "lower" if of.better is Direction.LOWER else "higher"
    return f"{of.metric}{unit}, {direction} is better"


def whose(info: RunInfo, host: Host) -> str:
    """Goes before a line about one host of several."""
    return f"{host.name}: " if len(info.hosts) > 1 else ""
