"""From options to a plan: CPU models by PTI settings, their twins, and the host."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptilab.errors import InputError
from ptilab.model import (
    Accelerator,
    Configuration,
    CpuModel,
    MachineKind,
    Plan,
    Profile,
    PtiMode,
)
from ptilab.plan.options import Options, amount, choice, listed, whole_number
from ptilab.readers.pasted import read_text
from ptilab.virt import cpus, pinning
from ptilab.workloads import catalog

MAX_ROUNDS = 1000
MAX_BOOTS = 20_000
HOST_LABEL = "host"

_MOST_AUTO_ROUNDS = 100
PTI_SUFFIX = {
    PtiMode.OFF: "nopti",
    PtiMode.ENABLED: "pti",
    PtiMode.AUTO: "pti-auto",
    PtiMode.ON: "pti-on",
}


def plan_of(options: Options, accelerator: Accelerator, cpu_count: int | None = None) -> Plan:
    names = [name.lower() for name in listed("--workload", options.workload)] or catalog.DEFAULT
    catalog.chosen(names)  # refuses a wrong one
    host = host_of(options, accelerator, cpu_count)
    spellings = listed("--cpu-model", options.cpu_model) or cpus.default_matrix()
    models = list(dict.fromkeys(map(cpus.parse, spellings)))
    return around(options, accelerator, [*_guests(models, pti_modes(options), host), host], names)


def host_of(options: Options, accelerator: Accelerator, cpu_count: int | None) -> Configuration:
    """The host's turn, whose size is also that of the guests."""
    most = cpu_count or len(os.sched_getaffinity(0))
    usual_vcpus = min(2 if accelerator is Accelerator.KVM else 1, most)
    vcpus = whole_number("--vcpus", options.vcpus or str(usual_vcpus), 1, 255)
    pinning.refuse_more(vcpus, most)
    usual_memory = "4096" if _profile(options) is Profile.FULL else "2048"
    memory = whole_number("--memory", options.memory or usual_memory, 512, 2**20, other=" (MiB)")
    return Configuration(HOST_LABEL, HOST_LABEL, MachineKind.HOST, vcpus=vcpus, memory_mib=memory)


def around(
    options: Options,
    accelerator: Accelerator,
    machines: Sequence[Configuration],
    names: Sequence[str],
    *,
    gated: bool = False,
) -> Plan:
    """The plan for these machines and workloads. `gated`: it contrasts more than PTI's cost."""
    profile, workloads = _profile(options), tuple(dict.fromkeys(names))
    auto = (options.rounds or "").strip().lower() == "auto"
    if auto:
        rounds = _MOST_AUTO_ROUNDS
    else:
        given = "6" if accelerator is Accelerator.KVM else "3"
        rounds = whole_number("--rounds", options.rounds or given, 1, MAX_ROUNDS, other=", or auto")
    if options.time_budget is not None and not auto:
        raise InputError("--time-budget applies only to --rounds auto", "add --rounds auto")
    guests = [each for each in machines if each.cpu]
    if options.control:
        first = guests[0]
        name = f"{first.group}-control"
        guests.append(replace(first, label=name, group=name, control_of=first.label))

    return Plan(
        configurations=(*guests, *(each for each in machines if not each.cpu)),
        workloads=workloads,
        rounds=rounds,
        profile=profile,
        until_settled=auto,
        budget_seconds=60 * amount("--time-budget", options.time_budget or "60") if auto else None,
        margin=amount("--margin", options.margin or "2") / 100,
        max_slowdown=_max_slowdown(options, guests, gated),
        kernel_config=_kernel_config(options, profile, workloads),
        explain=bool(options.explain),
    )


def refuse_too_large(plan: Plan) -> None:
    if (boots := plan.rounds * len(plan.configurations)) > MAX_BOOTS:
        raise InputError(
            f"that makes {boots} boots, and a run holds at most {MAX_BOOTS}",
            "ask for fewer rounds or configurations",
        )


def _profile(options: Options) -> Profile:
    return Profile(choice("--profile", options.profile or "quick", list(Profile)))


def pti_modes(options: Options) -> list[PtiMode]:
    valid = [PtiMode.OFF, PtiMode.AUTO, PtiMode.ON]
    modes = {PtiMode(choice("--pti", mode, valid)) for mode in listed("--pti", options.pti)}
    return sorted(modes, key=valid.index) or [PtiMode.OFF, PtiMode.ENABLED]


def _guests(
    models: Sequence[CpuModel], modes: Sequence[PtiMode], sized: Configuration
) -> Iterator[Configuration]:
    for model in models:
        groups: list[tuple[str, CpuModel, str | None]] = [(str(model), model, None)]
        if cpus.may_show_pcid(model) and cpus.without_pcid(model) not in models:
            groups.append((f"{model}-nopcid", cpus.without_pcid(model), str(model)))
        for group, cpu, twin_of in groups:
            for mode in modes:
                yield replace(
                    sized,
                    label=f"{group}-{PTI_SUFFIX[mode]}",
                    group=group,
                    machine=MachineKind.GUEST,
                    cpu=cpu,
                    pti=mode,
                    twin_of=twin_of,
                )


def _max_slowdown(options: Options, guests: Sequence[Configuration], gated: bool) -> float | None:
    if options.max_slowdown is None:
        return None
    modes = {guest.pti for guest in guests}
    if not gated and (PtiMode.OFF not in modes or len(modes) < 2):
        raise InputError(
            "--max-slowdown needs boots both without and with PTI", "leave out --pti, or add to it"
        )
    return amount("--max-slowdown", options.max_slowdown, zero=True) / 100


def _kernel_config(options: Options, profile: Profile, workloads: Sequence[str]) -> str | None:
    if options.kernel_config is None:
        return None
    if profile is not Profile.FULL or "kernel-build" not in workloads:
        raise InputError(
            "--kernel-config applies only to kernel-build in the full profile", "add --profile full"
        )
    lines = [line.strip() for line in read_text(options.kernel_config).splitlines()]
    if not any(line.startswith("CONFIG_") for line in lines):
        raise InputError(
            f"{options.kernel_config} has no CONFIG_ line",
            "name a kernel's .config, such as /boot/config-$(uname -r)",
        )
    return "".join(f"{line}\n" for line in lines if line.startswith(("CONFIG_", "# CONFIG_")))
