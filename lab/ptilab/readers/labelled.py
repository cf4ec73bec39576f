"""The one reader that follows the table in `formats`: what a row can say, and how it is read."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from ptilab.errors import InputError
from ptilab.model import Direction, Measurement, Metric
from ptilab.readers import numbers, units
from ptilab.readers.runs import cut_off, each_run, unusable

_NEARLY_ALL = 0.99
_REST_OF_A_NUMBER = re.compile(r"[.,' ]?\d{0,2}\Z")


@dataclass(frozen=True, slots=True)
class Figure:
    """One way to find a metric. Of a row's figures with one name, the first that is found counts.

    The pattern's group `value` is the number. It may also have the groups `unit` (converted to
    the metric's), `per` (a number to divide by) and `job` (where each line is a test of its own).
    """

    name: str
    unit: str
    better: Direction
    pattern: str
    printed_in: str = ""  # the unit of `value`, where it is fixed and differs from the metric's
    # How many the tool prints, where that is fixed: it shows a number that was cut off or edited.
    decimals: int | None = None


@dataclass(frozen=True, slots=True)
class Sign:
    r"""Where `pattern` is found, `says` holds. It may quote the pattern's groups, as \1."""

    pattern: str
    says: str = r"\1"


@dataclass(frozen=True, slots=True)
class Replies:
    """For a load generator, which counts errors into its rate. Each pattern's matches add up."""

    failed: str
    total: str


@dataclass(frozen=True, slots=True)
class FixedRate:
    """A run that holds a rate shows nothing by its rate, so its latency leads."""

    pattern: str
    tool: str = ""  # where that makes it another tool's output


@dataclass(frozen=True, slots=True, kw_only=True)
class Format:
    tool: str
    # Any one proves that the tool wrote the text. Those that begin with plain letters are fast.
    signature: tuple[str, ...]
    # Lines that a run prints once, in their order. A step back in it begins the next run.
    landmarks: tuple[str, ...]
    figures: tuple[Figure, ...]  # the first one's name is the main metric
    any_figure_leads: bool = False  # its tests print different figures: the first found is main
    job: tuple[Sign, ...] = ()  # the first that is found names the run's test
    settings: tuple[tuple[str, Sign], ...] = ()  # what like runs share; the first of a name counts
    failures: tuple[Sign, ...] = ()  # the run measured nothing
    aborts: tuple[Sign, ...] = ()  # said on standard error, so no run of the text can be trusted
    warnings: tuple[Sign, ...] = ()
    replies: Replies | None = None
    fixed_rate: FixedRate | None = None
    ignored: str = ""  # parts that repeat a result
    check: Callable[[str, float], Iterator[str]] | None = None  # warnings that need arithmetic
    missing_result: str = ""  # the fix, where the tool prints its result only on request

    def claims(self, text: str) -> bool:
        return any(_search(each, text) for each in self.signature)

    def read(self, text: str) -> list[Measurement]:
        if abort := next(_said(self.aborts, text), None):
            raise unusable(abort)
        if self.ignored:
            text = re.sub(self.ignored, "", text)
        return each_run(self.tool, self._runs(text), self._measure)

    def _runs(self, text: str) -> Iterator[str]:
        seen = sorted(
            (match.start(), rank)
            for rank, landmark in enumerate(self.landmarks)
            for match in _matches(landmark, text)
        )
        steps_back = (place for (_, earlier), (place, rank) in pairwise(seen) if rank <= earlier)
        cuts = [0]
        for place in steps_back:
            cuts.append(text.rfind("\n", cuts[-1], place) + 1 or place)
        return (text[start:end] for start, end in pairwise([*cuts, len(text)]))

    def _measure(self, run: str) -> list[Measurement]:
        if failure := next(_said(self.failures, run), None):
            raise unusable(failure)
        main = self.figures[0].name
        found: dict[str, list[tuple[str, Metric]]] = {}
        for figure in self.figures:
            if not found.get(figure.name):
                found[figure.name] = list(_metrics(figure, run))
        if self.any_figure_leads:
            main = next((name for name, each in found.items() if each), main)
        results = found.pop(main)
        if not results:
            error = cut_off(self.tool)
            raise InputError(error.cause, self.missing_result or error.fix)
        if not any(metric.value for _, metric in results):
            raise unusable(f"{self.tool} completed no {'request' if self.replies else 'work'}")

        warnings = [*self._failed_replies(run), *_said(self.warnings, run)]
        warnings += [f"{job} completed no work; left out" for job, it in results if not it.value]
        warnings += self.check(run, results[0][1].value) if self.check else ()
        # Beside several results, it is not known which one a further figure belongs to.
        others = [each[0][1] for each in found.values() if len(each) == len(results) == 1]
        others = [each for each in others if each.value]
        tool = self.tool
        if self.fixed_rate and _search(self.fixed_rate.pattern, run):
            tool = self.fixed_rate.tool or tool
            warnings.append(
                f"{tool} held a fixed rate, so {main} is not capacity: judge by latency"
            )
            main = next((each.name for each in others if "latency" in each.name), main)
        settings: dict[str, str] = {}
        for name, sign in self.settings:
            for value in _said((sign,), run):
                settings.setdefault(name, value)
        test = next(_said(self.job, run), "")
        return [
            Measurement(
                tool, f"{test} {job}".strip(), (metric, *others), main, settings, tuple(warnings)
            )
            for job, metric in results
            if metric.value
        ]

    def _failed_replies(self, run: str) -> Iterator[str]:
        if self.replies is None:
            return
        failed, total = (
            sum(numbers.count(match[1]) for match in _matches(pattern, run))
            for pattern in (self.replies.failed, self.replies.total)
        )
        out_of = f" of {self.tool}'s {total}" if total else ""
        cause = f"{failed}{out_of} requests failed (an error, or an HTTP error status)"
        if failed >= _NEARLY_ALL * total > 0:
            raise unusable(cause)
        if failed:
            yield f"{cause}, and its rate counts them"


def _search(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.MULTILINE | re.ASCII)


def _matches(pattern: str, text: str) -> Iterator[re.Match[str]]:
    return re.finditer(pattern, text, re.MULTILINE | re.ASCII)


def _said(signs: tuple[Sign, ...], text: str) -> Iterator[str]:
    for sign in signs:
        if match := _search(sign.pattern, text):
            yield match.expand(sign.says).strip()


def _metrics(figure: Figure, run: str) -> Iterator[tuple[str, Metric]]:
    """Each match's job and metric."""
    for match in _matches(figure.pattern, run):
        groups = match.groupdict("")
        token = groups["value"]
        whole = figure.decimals and re.search(rf"[.,]\d{{{figure.decimals}}}\Z", token)
        if not whole and _REST_OF_A_NUMBER.match(run, match.end("value")):
            continue  # the text ends inside this number, or may
        value = numbers.decimal(token) if figure.decimals in (None, 3) else numbers.number(token)
        if "per" in groups:
            if not (divisor := numbers.decimal(groups["per"])):
                raise unusable("no time elapsed")
            value /= divisor
        printed_in = groups.get("unit") or figure.printed_in or figure.unit
        # wrk and k6 write minutes as m.
        factor = units.factor("min" if printed_in == "m" else printed_in, figure.unit)
        if factor is None:
            raise InputError(f"{printed_in!r} is no unit of {figure.name}", "give it unedited")
        metric = Metric(figure.name, units.convert(value, factor), figure.unit, figure.better)
        yield " ".join(groups.get("job", "").split()), metric
