"""`--max-slowdown`: holds the contrasts of a run, or of a before and an after, to a budget."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ptilab import text
from ptilab.analysis.contrasts import Analysis, Contrast
from ptilab.analysis.intervals import Interval, as_change
from ptilab.analysis.looks import Look
from ptilab.analysis.questions import Kind
from ptilab.model import Configuration, MachineKind, Run

_JUDGED_KINDS = (Kind.PTI_COST, Kind.COMPARISON)


class Outcome(StrEnum):
    MET = "met"
    EXCEEDED = "exceeded"
    NOT_SHOWN = "not shown"  # the data allow either side of the budget
    NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Check:
    """One contrast against the budget."""

    contrast: Contrast
    sides: str  # what is set against what, and where
    outcome: Outcome
    caveat: str = ""  # why it is not settled, where the interval does not show that

    @property
    def name(self) -> str:
        """For programs: it has the names that the export has."""
        of = self.contrast
        variant = f" ({of.variant})" * bool(of.variant)
        return text.plain(f"{self.sides}: {of.workload}{variant} {of.metric}")

    @property
    def figure(self) -> str:
        """Its loss and interval, in words."""
        of = self.contrast
        if of.change is None:
            return f"has no figure: {text.plain(of.reason)}"
        ends = [_loss(of, end) for end in sorted(of.interval or (), key=of.loss)]
        interval = (
            f"95% interval: {' to '.join(ends)}" if ends else "too few values for an interval"
        )
        remarks = ", emulated" * of.emulated + f"; {self.caveat}" * bool(self.caveat)
        return f"is {_loss(of, of.change)} ({interval}){remarks}"

    @property
    def line(self) -> str:
        return f"{self.name} {self.figure}"


@dataclass(frozen=True)
class Gate:
    budget: float
    must_settle: bool
    checks: tuple[Check, ...]
    missing: tuple[str, ...] = ()  # a line for each comparison that was asked for and has no data
    gaps: tuple[str, ...] = ()  # a line for each other part of the plan that has none

    @property
    def outcome(self) -> Outcome:
        found = {check.outcome for check in self.checks}
        if Outcome.EXCEEDED in found:
            return Outcome.EXCEEDED
        if self.missing or found <= {Outcome.NOT_MEASURED}:
            return Outcome.NOT_MEASURED
        return Outcome.MET if found == {Outcome.MET} and not self.gaps else Outcome.NOT_SHOWN

    @property
    def failed(self) -> bool:
        return (
            self.must_settle if self.outcome is Outcome.NOT_SHOWN else self.outcome != Outcome.MET
        )

    @property
    def summary(self) -> str:
        state = {
            Outcome.MET: "is met",
            Outcome.EXCEEDED: "is exceeded",
            Outcome.NOT_SHOWN: "is not shown to be met",
            Outcome.NOT_MEASURED: "cannot be checked: "
            + (
                "a comparison has no data" if self.missing else "nothing was measured to hold to it"
            ),
        }
        return f"The slowdown budget of {text.percent(self.budget)} {state[self.outcome]}."

    @property
    def over_budget(self) -> tuple[str, ...]:
        return tuple(check.line for check in self.checks if check.outcome is Outcome.EXCEEDED)

    @property
    def lines(self) -> tuple[str, ...]:
        return self.not_met(lambda check: check.line)

    def not_met(self, worded: Callable[[Check], str]) -> tuple[str, ...]:
        """A line for each thing that is not met, beginning with what fails the gate."""
        unsure = (Outcome.NOT_SHOWN, Outcome.NOT_MEASURED)
        over = (worded(check) for check in self.checks if check.outcome is Outcome.EXCEEDED)
        others = (worded(check) for check in self.checks if check.outcome in unsure)
        return (*over, *self.missing, *others, *self.gaps)

    @property
    def warning(self) -> str:
        if self.outcome is not Outcome.NOT_SHOWN or self.failed:
            return ""
        return (
            "WARNING: the gate passes only for lack of data, and the slowdown may be over "
            f"{text.percent(self.budget)}. Measure more, or add --must-settle to fail in this case."
        )


def of_contrasts(
    contrasts: Sequence[Contrast], max_slowdown: float, must_settle: bool = False
) -> Gate:
    """Judges the headline contrasts of a before and an after."""
    judged = [each for each in contrasts if each.headline]
    return Gate(max_slowdown, must_settle, _checks(judged, max_slowdown, name_hosts=False))


def of_run(analysis: Analysis) -> Gate | None:
    """Judges the costs and the comparisons of a run, if its plan has a budget."""
    info, plan = analysis.run.info, analysis.run.info.plan
    if plan.max_slowdown is None:
        return None
    judged = [
        _reversed(each) if each.question.relieves else each
        for each in analysis.headline
        if each.kind in _JUDGED_KINDS
        and each.question
        and (each.kind is Kind.COMPARISON or _for_use(each.question.after[0].configuration))
    ]
    missing: list[str] = []
    gaps: list[str] = []
    rows = text.unique(host.row for host in info.hosts) or analysis.hosts or (info.host.row,)
    for row in rows:
        said = f" on {row}" * (len(rows) > 1) + " was not measured"
        expected = _expected_labels(analysis.run, row)
        missing += (text.plain(name + said) for name in _missing(analysis, row, expected))
        gaps += (text.plain(name + said) for name in _gaps(analysis, row, expected))
    checks = _checks(judged, plan.max_slowdown, name_hosts=len(rows) > 1)
    return Gate(plan.max_slowdown, plan.must_settle, checks, tuple(missing), tuple(gaps))


def _for_use(configuration: Configuration) -> bool:
    """The lab adds twins and controls to learn from them; nobody is about to roll those out."""
    return not configuration.twin_of and not configuration.control_of


def _reversed(contrast: Contrast) -> Contrast:
    """From after to before, in all that a check reads."""

    def back(change: float) -> float:
        return as_change(-math.log1p(change)) if change > -1 else math.inf

    ends = contrast.interval
    return replace(
        contrast,
        before_label=contrast.after_label,
        after_label=contrast.before_label,
        change=contrast.change and back(contrast.change),
        interval=ends and (back(ends[1]), back(ends[0])),
        looks=tuple(Look(replace(each, mean=-each.mean), alpha) for each, alpha in contrast.looks),
    )


def _expected_labels(run: Run, row: str) -> set[str]:
    """All but those that would turn nothing off there, and so are never booted."""
    others = {host.name for host in run.info.hosts if host.row != row}
    return {each.label for each in run.info.plan.configurations} - {
        record.configuration.label
        for record in run.records
        if record.changes_nothing and record.host not in others
    }


def _missing(analysis: Analysis, row: str, expected: set[str]) -> Iterator[str]:
    measured = [
        {each.before_label, each.after_label}
        for each in analysis.headline
        if each.host == row and not each.reason
    ]
    for asked in analysis.run.info.plan.comparisons:
        sides = {asked.before, asked.after}
        if not asked.of_pti_cost and sides <= expected and sides not in measured:
            yield f"{asked.before} to {asked.after}"


def _gaps(analysis: Analysis, row: str, expected: set[str]) -> Iterator[str]:
    plan = analysis.run.info.plan
    subjects = {each.label: each for each in analysis.subjects if each.host == row}
    compared = {label for each in plan.comparisons for label in (each.before, each.after)}
    for each in plan.configurations:
        if each.machine is MachineKind.HOST or not _for_use(each):
            continue
        if subject := subjects.get(each.label):
            ran = {job.workload for job in subject.values}
            skipped = text.unique(name for boot in subject.boots for name in boot.skipped_workloads)
            yield from (f"{name} in {each.label}" for name in skipped if name not in ran)
        elif each.label in expected - compared:
            yield each.label


def _checks(contrasts: Sequence[Contrast], budget: float, *, name_hosts: bool) -> tuple[Check, ...]:
    families = Counter(each.host for each in contrasts if not each.reason)
    return tuple(
        Check(each, _sides(each, name_hosts), *_held_to(budget, each, families[each.host]))
        for each in contrasts
    )


def _held_to(budget: float, contrast: Contrast, family: int) -> tuple[Outcome, str]:
    """One contrast over the budget fails the gate, so they share the chance of that error.

    The budget is met only if all of them meet it, which needs no such sharing.
    """
    if contrast.change is None:
        return Outcome.NOT_MEASURED, ""
    for look in reversed(contrast.looks):
        if _losses(contrast, look.interval(family))[0] > budget:
            return Outcome.EXCEEDED, ""
        if _losses(contrast, look.interval())[1] <= budget:
            return Outcome.MET, ""
    seems_over = _losses(contrast, contrast.interval)[0] > budget
    wider = "the gate's own interval is wider, and needs more values"
    return Outcome.NOT_SHOWN, contrast.withheld or wider * seems_over


def _losses(contrast: Contrast, interval: Interval | None) -> list[float]:
    """The least and the most that the interval allows."""
    return sorted(map(contrast.loss, interval or (-math.inf, math.inf)))


def _loss(contrast: Contrast, change: float) -> str:
    loss = contrast.loss(change)
    if text.is_large(change):
        return f"{text.factor(change)} times as {'bad' if loss > 0 else 'good'}"
    return f"{abs(loss):.1%} {'worse' if loss >= 0 else 'better'}"


def _sides(contrast: Contrast, with_host: bool) -> str:
    where = f" on {contrast.host}" * with_host
    return text.plain(f"{contrast.before_label} to {contrast.after_label}{where}")
