"""From a spec to the plan of a run."""

from collections.abc import Sequence
from dataclasses import replace

from ptilab.errors import InputError
from ptilab.model import Accelerator, Configuration, MachineKind, Plan, Profile, PtiMode
from ptilab.plan import comparisons, expansion, forecast, host_pti
from ptilab.plan.expansion import HOST_LABEL
from ptilab.plan.spec import AUTO, Spec
from ptilab.virt import pinning

MAX_BOOTS = 20_000

_MOST_AUTO_ROUNDS = 100
_AUTO_MINUTES = 60
# Where nothing is said of rounds or time:
_MOST_USUAL_ROUNDS = 40
_MINUTES_A_PAIR = 7  # of guests
_ROUNDS_OF_TIME = 5  # long jobs get the time for this many


def plan_of(
    spec: Spec, accelerator: Accelerator, cpu_count: int | None = None, *, reboots: bool = False
) -> Plan:
    """`cpu_count` is that of the smallest host, where the lab does not run here."""
    cpu_count = len(spec.cpus) or cpu_count
    host = _host(spec, accelerator, cpu_count)
    points = expansion.points(spec, host, cpu_count)
    guests = [each.configuration for each in points]
    if spec.control:
        name = f"{guests[0].group}-control"
        guests.append(replace(guests[0], label=name, group=name, control_of=guests[0].label))
    names = tuple(spec.workloads or ())
    plan = Plan(
        configurations=(*guests, host) if spec.host else tuple(guests),
        workloads=names,
        rounds=1,
        profile=Profile(spec.profile),
        name=spec.name,
        margin=spec.margin / 100,
        max_slowdown=None if spec.max_slowdown is None else spec.max_slowdown / 100,
        must_settle=spec.must_settle,
        comparisons=tuple(comparisons.of(spec, points)),
        kernel_config=spec.kernel_config,
        own_workloads=tuple(t.stored(name) for name, t in spec.workload.items() if name in names),
        explain=spec.explain,
        in_turns=not spec.one_at_a_time,
        cpus=spec.cpus,
    )
    _refuse_idle_gate(plan, guests)
    plan = _with_length(host_pti.varied(plan, spec.host_pti), spec, accelerator, reboots)
    if (boots := plan.rounds * len(plan.configurations)) > MAX_BOOTS:
        raise InputError(
            f"that makes {boots} boots, and a run holds at most {MAX_BOOTS}",
            "ask for fewer rounds or configurations",
        )
    return plan


def _host(spec: Spec, accelerator: Accelerator, cpu_count: int | None) -> Configuration:
    """The host's turn, whose size is also that of a guest that names none."""
    usual_vcpus = pinning.usual_vcpus(accelerator, cpu_count)
    usual_memory = 4096 if spec.profile == Profile.FULL else 2048
    return Configuration(
        HOST_LABEL,
        HOST_LABEL,
        MachineKind.HOST,
        vcpus=min(spec.given().get("vcpus", [usual_vcpus])),
        memory_mib=min(spec.given().get("memory", [usual_memory])),
    )


def _with_length(plan: Plan, spec: Spec, accelerator: Accelerator, reboots: bool) -> Plan:
    """A number of rounds, or else a time in which to find the answer."""
    rounds, minutes = spec.rounds, spec.time_budget
    if plan.varies_host and not (reboots or rounds or minutes):
        # The user reboots once, between the two halves of all rounds.
        rounds = "6" if accelerator is Accelerator.KVM else "3"
    if rounds not in (None, AUTO):
        if minutes:
            raise InputError(
                f"--time-budget does not go with exactly {rounds} rounds", "leave one of them out"
            )
        return replace(plan, rounds=int(rounds or 0))
    most = _MOST_AUTO_ROUNDS
    if rounds is None and minutes is None:
        most = _MOST_USUAL_ROUNDS
        guests = [each for each in forecast.possible(plan, accelerator) if each.cpu]
        needed = _ROUNDS_OF_TIME * forecast.round_seconds(plan, accelerator) / 60
        minutes = round(max(_MINUTES_A_PAIR * max(len(guests) / 2, 1), needed))
    return replace(
        plan,
        rounds=min(most, MAX_BOOTS // len(plan.configurations)) or 1,
        until_settled=True,
        budget_seconds=60.0 * (minutes or _AUTO_MINUTES),
    )


def _refuse_idle_gate(plan: Plan, guests: Sequence[Configuration]) -> None:
    modes = {guest.pti for guest in guests}
    contrasts = plan.comparisons or (PtiMode.OFF in modes and len(modes) > 1)
    if plan.max_slowdown is not None and not contrasts:
        raise InputError(
            "--max-slowdown needs boots both without and with PTI", "leave out --pti, or add to it"
        )
    if plan.must_settle and plan.max_slowdown is None:
        raise InputError("--must-settle needs a budget to meet", "add --max-slowdown")
