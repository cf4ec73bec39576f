"""Fills a spec from the command line: each option replaces the key of its name."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ptilab.errors import InputError, unknown
from ptilab.model import Profile, PtiMode
from ptilab.plan import from_toml, host_pti, spec
from ptilab.plan.factors import kernel, size
from ptilab.plan.options import Options, amount, choice, flag, listed, whole_number
from ptilab.plan.spec import Settings, Spec
from ptilab.readers.pasted import read_text
from ptilab.virt import cpus, topology
from ptilab.workloads import catalog

_PTI_MODES = (PtiMode.OFF, PtiMode.AUTO, PtiMode.ON)


def anchored(options: Options) -> Options:
    """With absolute paths, so that the run can be resumed and repeated from any folder."""

    def absolute(path: str | None) -> str | None:
        return path if path in (None, "-") else str(Path(path or "").expanduser().absolute())

    return replace(
        options,
        plan=options.plan and from_toml.anchored(options.plan),
        image=absolute(options.image),
        kernel_config=absolute(options.kernel_config),
        ssh_config=absolute(options.ssh_config),
    )


def _pti_modes(option: str, given: Sequence[str]) -> list[PtiMode]:
    modes = {choice(option, mode, _PTI_MODES) for mode in listed(option, given)}
    return [mode for mode in _PTI_MODES if mode in modes]


def _switch(_option: str, given: bool) -> bool:
    return given


# How each option's text becomes the value of its key.
_READERS: dict[str, Callable[[str, Any], object]] = {
    "cpu_model": lambda option, given: [str(cpus.parse(each)) for each in listed(option, given)],
    "pti": _pti_modes,
    "image": lambda _option, given: [kernel.image_path(given, Path())],
    "vcpus": lambda option, given: [whole_number(option, given, 1, size.MOST_VCPUS)],
    "cpus": lambda _option, given: topology.parse(given),
    "memory": lambda option, given: [
        whole_number(option, given, size.LEAST_MIB, size.MOST_MIB, other=" (MiB)")
    ],
    "profile": lambda option, given: choice(option, given, list(Profile)),
    "rounds": spec.rounds,
    "time_budget": amount,
    "margin": amount,
    "max_slowdown": lambda option, given: amount(option, given, zero=True),
    "host_pti": lambda option, given: choice(option, given, host_pti.MODES),
    **dict.fromkeys(("must_settle", "one_at_a_time", "control", "explain"), _switch),
}


def spec_of(options: Options) -> Spec:
    if options.plan:
        base = from_toml.spec_of(options.plan)
    else:
        usual: dict[str, Any] = {"cpu_model": list(cpus.default_matrix()), "pcid_twin": "flags"}
        base = Spec(**usual)
    given = {
        key: read(flag(key), value)
        for key, read in _READERS.items()
        if (value := getattr(options, key)) is not None
    }
    for key in given.keys() & Settings.model_fields:
        _refuse_idle(key, base)
    filled = base.model_copy(update=given | {"workloads": _workloads(base, options)})
    return filled.model_copy(update={"kernel_config": _kernel_config(options, filled)})


def _refuse_idle(key: str, base: Spec) -> None:
    rivals = (key, "kernel") if key == "image" else (key,)
    tables = [table.given() for table in base.configurations.values()]
    if tables and all(any(rival in table for rival in rivals) for table in tables):
        raise InputError(
            f"{flag(key)} would change nothing: every configuration of "
            f"{base.name} sets its own {' or '.join(rivals)}",
            "leave the option out, or edit a copy of the plan",
        )


def _workloads(base: Spec, options: Options) -> list[str]:
    own = base.workload
    for name in own:
        with base.at(f"workload.{name}"):
            if name.lower() in catalog.known():
                raise InputError(f"the lab has a workload named {name}", "choose another name")

    def checked(asked: str) -> str:
        if asked in own:
            return asked
        if asked.partition(":")[0].strip().lower() not in catalog.known():
            raise unknown("workload", asked[:80], [*catalog.known(), *own])
        catalog.named(asked.lower())
        return asked.lower()

    with base.at("workloads"):
        planned = [*map(checked, base.workloads or ()), *own] or [*catalog.DEFAULT]
    names = []
    for asked in map(checked, listed("--workload", options.workload)):
        # `--workload fio` keeps the jobs that the plan gives fio.
        names += [each for each in planned if each.partition(":")[0] == asked] or [asked]
    return list(dict.fromkeys(names or planned))


def _kernel_config(options: Options, filled: Spec) -> str | None:
    if options.kernel_config is None:
        return None
    if filled.profile != Profile.FULL or "kernel-build" not in (filled.workloads or ()):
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
