"""How many boots a run will take, and about how long: said before anything is built or booted."""

from collections.abc import Sequence

from ptilab.model import Accelerator, Configuration, Host, Plan, Profile, Run, RunInfo, Status
from ptilab.plan import factors, host_pti
from ptilab.plan.order import Boot, probe_of
from ptilab.text import count, duration
from ptilab.workloads import catalog

# From the start of QEMU to the end of the guest's checks, and its removal.
_BOOT_SECONDS = {Accelerator.KVM: 3.0, Accelerator.TCG: 4.0}
_CLOUD_IMAGE_SECONDS = {Accelerator.KVM: 20.0, Accelerator.TCG: 40.0}
_EXPLAIN_PASSES = 2


def possible(plan: Plan, accelerator: Accelerator) -> list[Configuration]:
    """The configurations that may boot, as far as is known without a boot."""
    return [
        each
        for each in plan.configurations
        if not (accelerator is Accelerator.TCG and each.twin_of)  # emulation has no PCID to hide
        and not factors.why_impossible(each, accelerator)
    ]


def round_seconds(plan: Plan, accelerator: Accelerator) -> float:
    work = _work(plan, plan.profile, accelerator)
    guests = [each for each in possible(plan, accelerator) if each.cpu]
    return sum(_start(each, accelerator) + work for each in guests)


def _work(plan: Plan, profile: Profile, accelerator: Accelerator) -> float:
    emulated = accelerator is Accelerator.TCG
    return sum(each.seconds(profile, emulated) for each in catalog.of_plan(plan))


def _start(asked: Configuration, accelerator: Accelerator) -> float:
    usual = _CLOUD_IMAGE_SECONDS if asked.image else _BOOT_SECONDS
    return usual[accelerator] if asked.cpu else 0.0


def of_host(info: RunInfo, host: Host, stored: Run | None, *, reboots: bool) -> str:
    boots = host_pti.boots_of(info, host)
    said = sentence(info.plan, host.accelerator or Accelerator.TCG, boots, stored)
    return f"{host.name}: {said}" + " It also reboots twice a round." * reboots


def sentence(
    plan: Plan, accelerator: Accelerator, boots: Sequence[Boot], stored: Run | None = None
) -> str:
    """Of a resumed run, `stored` tells which boots are done and how long they really took."""
    if plan.until_settled:
        return (
            "Rounds run until there is an answer, "
            f"for at most {duration(plan.budget_seconds or 0)} in all."
        )
    records = (
        [each for each in stored.records if each.status is not Status.FAILED] if stored else []
    )
    done = {(each.round, each.configuration.label) for each in records}
    took = {each.configuration.label: each.share_of_time for each in records}
    may_boot = set(possible(plan, accelerator))
    left = [
        boot
        for boot in boots
        if (boot.round, boot.configuration.label) not in done and boot.configuration in may_boot
    ]
    guests = [boot.configuration for boot in left if boot.configuration.cpu]
    probes = set(map(probe_of, guests))
    if stored:
        probes -= {probe_of(each.configuration) for each in stored.probes if not each.reason}
    work = _work(plan, plan.profile, accelerator)
    explaining = _EXPLAIN_PASSES * _work(plan, Profile.QUICK, accelerator) * plan.explain

    def whole(boot: Boot) -> float:
        explained = boot.round == 1 and boot.configuration.cpu is not None
        guess = _start(boot.configuration, accelerator) + work + explained * explaining
        return took.get(boot.configuration.label, guess)

    turns = len(left) - len(guests)
    parts = count(len(guests), "guest boot")
    parts += f" and {count(turns, 'turn')} of the host" * bool(turns)
    parts += f", after {count(len(probes), 'untimed boot')}" * bool(probes)
    about = duration(sum(map(whole, left)) + sum(_start(each, accelerator) for each in probes))
    if plan.own_workloads and not took:
        guess = catalog.of_plan(plan)[-1].seconds(plan.profile, accelerator is Accelerator.TCG)
        about += f" if each of the plan's own workloads takes {guess:g} s"
    # Only a CPU model's untimed boot tells which of its mitigations there are to turn off.
    most = " at most" * any(each.mitigations_off for each in guests)
    return f"To run{most}: {parts}; about {about}."
