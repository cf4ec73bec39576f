"""How many boots a run will take, and about how long: said before anything is built or booted."""

from collections.abc import Sequence

from ptilab import text
from ptilab.model import Accelerator, Configuration, Host, Plan, Profile, Run, RunInfo, Status
from ptilab.plan import host_pti, switches
from ptilab.plan.order import Boot
from ptilab.run import supplies
from ptilab.text import count

# From the start of QEMU to the end of the guest's checks, and its removal.
_BOOT_SECONDS = {Accelerator.KVM: 3.0, Accelerator.TCG: 7.0}
_CLOUD_IMAGE_SECONDS = {Accelerator.KVM: 20.0, Accelerator.TCG: 40.0}
_EXPLAIN_PASSES = 2


def of_host(info: RunInfo, host: Host, stored: Run | None, *, reboots: bool) -> str:
    boots = host_pti.boots_of(info, host)
    said = sentence(info.plan, host.accelerator or Accelerator.TCG, boots, stored)
    return f"{host.name}: {said}" + " It also reboots twice a round." * reboots


def sentence(
    plan: Plan, accelerator: Accelerator, boots: Sequence[Boot], stored: Run | None = None
) -> str:
    """Of a resumed run, `stored` tells which boots are done and how long they really took."""
    emulated = accelerator is Accelerator.TCG
    records = (
        [each for each in stored.records if each.status is not Status.FAILED] if stored else []
    )
    done = {(each.round, each.configuration.label) for each in records}
    took = {each.configuration.label: each.seconds for each in records}
    left = [
        boot
        for boot in boots
        if (boot.round, boot.configuration.label) not in done
        and not (emulated and boot.configuration.twin_of)  # emulation has no PCID to hide
        and not switches.why_impossible(boot.configuration, accelerator)
    ]
    if plan.until_settled:
        left = [boot for boot in left if boot.round == left[0].round]
    guests = [boot.configuration for boot in left if boot.configuration.cpu]
    probes = {supplies.plain(each) for each in guests}
    if stored:
        probes -= {supplies.plain(p.configuration) for p in stored.probes if p.status is Status.OK}

    workloads = supplies.workloads_of(plan)
    work = sum(each.seconds(plan.profile, emulated) for each in workloads)
    explaining = _EXPLAIN_PASSES * sum(each.seconds(Profile.QUICK, emulated) for each in workloads)

    def start(asked: Configuration) -> float:
        usual = _CLOUD_IMAGE_SECONDS if asked.image else _BOOT_SECONDS
        return usual[accelerator] if asked.cpu else 0.0

    def whole(boot: Boot) -> float:
        explained = plan.explain and boot.round == 1 and boot.configuration.cpu is not None
        guess = start(boot.configuration) + work + explained * explaining
        return took.get(boot.configuration.label, guess)

    turns = len(left) - len(guests)
    parts = count(len(guests), "guest boot")
    parts += f" and {count(turns, 'turn')} of the host" * bool(turns)
    seconds = sum(map(whole, left))
    if plan.until_settled:
        return (
            f"A round is {parts}, about {text.duration(seconds)}. Rounds run until every "
            f"headline contrast is settled, or for {text.duration(plan.budget_seconds or 0)}."
        )
    parts += f", after {count(len(probes), 'untimed boot')}" * bool(probes)
    about = f"about {text.duration(seconds + sum(map(start, probes)))}"
    if plan.own_workloads and not took:
        guess = workloads[-1].seconds(plan.profile, emulated)
        about += f" if each of the plan's own workloads takes {guess:g} s"
    return f"To run: {parts}; {about}."
