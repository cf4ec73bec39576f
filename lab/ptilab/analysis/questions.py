"""Which contrasts follow from what was booted on one host."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from ptilab.analysis.subjects import Subject
from ptilab.model import ALL_MITIGATIONS, Configuration, CpuModel, Plan, PtiMode
from ptilab.text import listed

NOT_MEASURABLE = "not measurable on this host"
_PCID_FLAGS = ("pcid", "invpcid")
_PCID_ARGUMENTS = ("nopcid", "noinvpcid")
_NAMES = {
    "pti": "PTI",
    "pcid": "PCID",
    "cpu_model": "the CPU model",
    "mitigations_off": "mitigations",
    "kernel_args": "kernel arguments",
    "host_pti": "the host's PTI",
    "vcpus": "vCPUs",
    **{key: f"the {key}" for key in ("kernel", "image", "clocksource", "firewall", "machine")},
}


class Kind(StrEnum):
    PTI_COST = "pti-cost"
    PCID_BENEFIT = "pcid-benefit"  # one CPU model, without and with PCID
    PCID_CONFOUNDED = "pcid-benefit-confounded"  # two models, which differ in more than PCID
    GUEST_VS_HOST = "guest-vs-host"
    PTI_GUEST_VS_HOST = "pti-cost-guest-vs-host"
    PTI_COST_CHANGE = "pti-cost-change"  # from one of a plan's configurations to another
    CONTROL = "control"
    COMPARISON = "comparison"  # a plan's own, or a user's before and after


@dataclass(frozen=True, eq=False)
class Question:
    """Each side is one subject or, in an interaction, a pair: without PTI, then with it."""

    kind: Kind
    title: str
    before: tuple[Subject, ...]
    after: tuple[Subject, ...]
    factor: str  # what it is about: a key of a plan, `pcid` or `machine`; empty for a control
    remarks: tuple[str, ...] = ()

    @property
    def confounded(self) -> tuple[str, ...]:
        """Whatever else differs between the two sides. Worked out here, so none can forget it."""
        found = (
            key for pair in zip(self.before, self.after, strict=True) for key in differences(*pair)
        )
        return tuple(key for key in dict.fromkeys(found) if key != self.factor)

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.confounded:
            return self.remarks
        old, new = (
            side[0].name if side[1:] else side[0].label for side in (self.before, self.after)
        )
        others = listed(map(name_of, self.confounded))
        said = f"{old} and {new} also differ in {others}"
        if self.factor:
            said += f", so that contrast does not isolate {name_of(self.factor)}"
        return (f"{said}.", *self.remarks)

    @property
    def subjects(self) -> tuple[Subject, ...]:
        return self.before + self.after

    @property
    def relieves(self) -> bool:
        """It only turns protection off, so the cost of that protection is its change reversed."""
        old, new = self.before[0], self.after[0]
        was_off, is_off = (set(each.configuration.mitigations_off) for each in (old, new))
        only_off = {
            "pti": old.facts.pti,
            "mitigations_off": was_off < is_off or ALL_MITIGATIONS in is_off - was_off,
        }
        keys = differences(old, new)
        return bool(keys) and all(only_off.get(key) for key in keys)

    @property
    def turns_pti_on(self) -> bool:
        return self.after[0].facts.pti and not self.before[0].facts.pti


def name_of(factor: str) -> str:
    return _NAMES.get(factor, factor.replace("_", " "))


def differences(one: Subject, other: Subject) -> tuple[str, ...]:
    """The factors in which two subjects differ: PTI and PCID as they showed, the rest as set."""
    if one.guest != other.guest:
        keys = ["machine"]
    else:
        ours, theirs = (_apart_from_pcid(each.configuration) for each in (one, other))
        keys = [key for key in ours.differences(theirs) if key != "pti"]
        if not one.guest:  # there it is PTI itself
            keys = [key for key in keys if key != "host_pti"]
        # What a CPU model shows is a part of that model.
        keys += ["pcid"] * (one.facts.pcid != other.facts.pcid and "cpu_model" not in keys)
    # So is the PTI that a kernel chooses for it, and `mitigations=off` includes PTI.
    chosen = (
        "cpu_model" in keys and one.configuration.pti is other.configuration.pti is PtiMode.AUTO
    )
    included = any(ALL_MITIGATIONS in each.configuration.mitigations_off for each in (one, other))
    keys += ["pti"] * (one.facts.pti != other.facts.pti and not chosen and not included)
    return tuple(keys)


def questions_of(plan: Plan, subjects: Sequence[Subject]) -> list[Question]:
    costs = list(_pti_costs(subjects))
    real = [cost for cost in costs if cost.turns_pti_on]
    by_label = {subject.label: subject for subject in subjects}
    answered = {frozenset(cost.subjects) for cost in costs}
    plain = [each for each in plan.comparisons if not each.of_pti_cost]
    named = [(Kind.COMPARISON, each.title, each.before, each.after) for each in plain]
    named += [
        (Kind.CONTROL, f"{original} against itself", original, subject.label)
        for subject in subjects
        if (original := subject.configuration.control_of)
    ]
    implied = {f"{each.before} to {each.after}" for each in plain}
    return [
        *costs,
        *_pcid_benefits([cost for cost in real if cost.after[0].guest]),
        *(
            _between(kind, title, (by_label[before],), (by_label[after],))
            for kind, title, before, after in named
            if before in by_label and after in by_label
            if not (title in implied and {by_label[before], by_label[after]} in answered)
        ),
        *_cost_changes(plan, real),
        *_guests_against_host(subjects),
        *_costs_against_host(real),
    ]


def _between(
    kind: Kind, title: str, before: tuple[Subject, ...], after: tuple[Subject, ...]
) -> Question:
    """About the first factor in which the sides differ; a mitigation leads, as costs are asked."""
    keys = sorted(differences(before[0], after[0]), key=lambda key: key != "mitigations_off")
    return Question(kind, title, before, after, next(iter(keys), ""))


def why_no_pcid_benefit(guests: Sequence[Subject], host_has_pcid: bool) -> str:
    if any(guest.facts.pcid for guest in guests):
        return (
            "not measured in this run: it takes boots with PTI off and on, "
            "both of a guest with PCID and of one without"
        )
    if not all(guest.on_kvm for guest in guests):
        return f"{NOT_MEASURABLE}: the guests were emulated, and QEMU's emulator has no PCID"
    if not host_has_pcid:
        return f"{NOT_MEASURABLE}: it shows no PCID itself, so it has none to give a guest"
    return f"{NOT_MEASURABLE} with these CPU models: none showed PCID; add --cpu-model=host"


def _groups(subjects: Sequence[Subject]) -> list[list[Subject]]:
    groups: dict[str, list[Subject]] = defaultdict(list)
    for subject in subjects:
        if subject.configuration.control_of is None:
            groups[subject.configuration.group].append(subject)
    return list(groups.values())


def _pti_costs(subjects: Sequence[Subject]) -> Iterator[Question]:
    groups = _groups(subjects)
    alone = [group[0] for group in groups if not group[1:]]
    for group in groups:
        for subject in group:
            # A plan may give the two sides a table each.
            like = group if group[1:] else [each for each in alone if _same_but_pti(each, subject)]
            by_mode = {each.configuration.pti: each for each in reversed(like)}
            baseline = by_mode.get(PtiMode.OFF) or by_mode.get(PtiMode.AUTO)
            mode = subject.configuration.pti
            if baseline is None or baseline.configuration.pti is mode:
                continue
            named = mode is PtiMode.ENABLED or not group[1:]
            title = subject.name if named else f"{subject.name} pti={mode}"
            if subject.facts.pti == baseline.facts.pti:
                title += f" (PTI stayed {'on' if subject.facts.pti else 'off'})"
            notes = tuple(_pti_notes(baseline, subject))
            yield Question(Kind.PTI_COST, title, (baseline,), (subject,), "pti", notes)


def _same_but_pti(one: Subject, other: Subject) -> bool:
    keys = one.configuration.differences(other.configuration)
    return one.guest == other.guest and set(keys) <= {"pti"}


def _pti_notes(before: Subject, after: Subject) -> Iterator[str]:
    if before.facts.pti == after.facts.pti:
        state = "on" if after.facts.pti else "off"
        yield (
            f"PTI did not change: it was {state} in both {before.label} and {after.label}, "
            "so this is not PTI's cost."
        )
    elif after.pti_forced:
        yield forced_on(after.name)


def forced_on(names: str) -> str:
    return (
        f"PTI was forced on {names}, where the kernel believes the CPU immune to Meltdown: "
        "that cost need not be paid."
    )


def _pcid_benefits(costs: Sequence[Question]) -> Iterator[Question]:
    compared: set[Subject] = set()
    for lacking, having in itertools.product(
        [cost for cost in costs if not cost.after[0].facts.pcid],
        [cost for cost in costs if cost.after[0].facts.pcid],
    ):
        old, new = lacking.after[0], having.after[0]
        ours, theirs = _apart_from_pcid(old.configuration), _apart_from_pcid(new.configuration)
        twins = old.configuration.twin_of == new.configuration.group
        notes = []
        if ours == theirs or (twins and ours.pti is theirs.pti):
            kind = Kind.PCID_BENEFIT
        elif old.configuration.twin_of or {old, new} <= compared:
            # Every model takes part, but not every pair: each would widen all the verdicts.
            continue
        elif replace(ours, cpu=theirs.cpu) == theirs:
            compared |= {old, new}
            kind = Kind.PCID_CONFOUNDED
        else:
            continue
        if old.boots[0].pti_argument is not new.boots[0].pti_argument:
            notes.append(
                f"Of {old.name} and {new.name}, one ran pti=auto and the other pti=on, "
                "which costs more without PCID."
            )
        title = f"{lacking.title} to {having.title}"
        yield Question(kind, title, lacking.subjects, having.subjects, "pcid", tuple(notes))


def _apart_from_pcid(configuration: Configuration) -> Configuration:
    """The configuration without its names and without every way to show or hide PCID."""

    def others(words: Sequence[str], about_pcid: Sequence[str]) -> tuple[str, ...]:
        return tuple(sorted(word for word in words if word not in about_pcid))

    cpu = configuration.cpu
    if cpu is not None:
        cpu = CpuModel(
            cpu.name, others(cpu.enabled, _PCID_FLAGS), others(cpu.disabled, _PCID_FLAGS)
        )
    arguments = others(configuration.kernel_args, _PCID_ARGUMENTS)
    return replace(configuration, label="", group="", twin_of=None, cpu=cpu, kernel_args=arguments)


def _cost_changes(plan: Plan, costs: Sequence[Question]) -> Iterator[Question]:
    for asked in (each for each in plan.comparisons if each.of_pti_cost):
        for old, new in itertools.permutations(costs, 2):
            first, second = old.after[0].configuration, new.after[0].configuration
            if (first.group, second.group, first.pti) == (asked.before, asked.after, second.pti):
                yield _between(Kind.PTI_COST_CHANGE, asked.title, old.subjects, new.subjects)


def _guests_against_host(subjects: Sequence[Subject]) -> Iterator[Question]:
    groups = _groups(subjects)
    hosts = [subject for group in groups for subject in group if not subject.guest]
    for group in groups:
        if not hosts or not group[0].guest or group[0].configuration.twin_of:
            continue
        # One contrast a CPU model, in the host's PTI state where there is one: PTI's own cost
        # has its contrast already, and each further one widens every verdict's interval.
        pairs = list(itertools.product(hosts, group))
        alike = [(host, guest) for host, guest in pairs if host.facts.pti == guest.facts.pti]
        host, guest = (alike or pairs)[0]
        yield Question(Kind.GUEST_VS_HOST, guest.full_name, (host,), (guest,), "machine")


def _costs_against_host(costs: Sequence[Question]) -> Iterator[Question]:
    for host, guest in itertools.permutations(costs, 2):
        if guest.after[0].guest and not host.after[0].guest:
            title = f"{host.title} to {guest.title}"
            yield Question(Kind.PTI_GUEST_VS_HOST, title, host.subjects, guest.subjects, "machine")
