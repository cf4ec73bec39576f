"""From a plan's tables to its configurations: every list of values is an axis of a matrix."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ptilab.errors import InputError
from ptilab.model import Configuration, Firewall, MachineKind, PtiMode
from ptilab.plan import matrix, switches
from ptilab.plan.reading import Source
from ptilab.plan.schema import Settings
from ptilab.virt import cpus, pinning
from ptilab.virt.image import own_kernel

MAX_CONFIGURATIONS = 200

_SWITCHES = ("clocksource", "audit", "seccomp", "firewall")
_AXES = ("cpu_model", "kernel", "image", *_SWITCHES, "vcpus", "memory", "pti")
_PCID_ARGUMENTS = ("nopcid", "noinvpcid")


@dataclass(frozen=True)
class Point:
    """A configuration, and where it lies in its table's matrix."""

    table: str
    values: Mapping[str, Any]  # by axis
    configuration: Configuration

    def word(self, axis: str) -> str:
        return _word(axis, self.values[axis])


def points(
    source: Source, common: Settings, sized: Configuration, cpu_count: int | None
) -> list[Point]:
    """`common` fills in what a table leaves out, and `sized` the vCPUs and memory after that."""
    tables = {
        name: _filled(own, common, sized)
        for name, own in (source.keys.configurations or {"": common}).items()
    }
    count = sum(math.prod(len(each[axis]) for axis in _AXES) for each in tables.values())
    if count > MAX_CONFIGURATIONS:
        raise InputError(
            f"{source.name} makes {count} configurations, and a plan holds {MAX_CONFIGURATIONS}",
            "list fewer values, or split it into several plans",
        )
    found: list[Point] = []
    for name, settings in tables.items():
        with source.at(f"configurations.{name}" if name else "its settings"):
            pinning.refuse_more(max(settings["vcpus"]), cpu_count)
            found += _table(name, settings)
            labels = [matrix.HOST_LABEL, *(each.configuration.label for each in found)]
            if twice := [label for label in labels if labels.count(label) > 1]:
                raise InputError(f"the name {twice[0]} is taken", "rename it, or its file")
    return found


def _filled(own: Settings, common: Settings, sized: Configuration) -> dict[str, Any]:
    def given(settings: Settings) -> dict[str, Any]:
        return settings.model_dump(include=set(Settings.model_fields), exclude_none=True)

    inherited = given(common)
    if own.kernel or own.image:
        for key in ("kernel", "modules", "image"):
            inherited.pop(key, None)
    settings = inherited | given(own)
    if switches.ALL in settings.get("mitigations_off", ()):
        # `mitigations=off` loses to `pti=on` in Linux 6.1 and beats it in 6.12.
        settings["pti"] = own.pti or [PtiMode.OFF]
    usual: dict[str, Any] = {
        "cpu_model": ["host-passthrough"],
        "pti": [PtiMode.OFF, PtiMode.ENABLED],
        "vcpus": [sized.vcpus],
        "memory": [sized.memory_mib],
    }
    filled: dict[str, Any] = {axis: [None] for axis in _AXES} | usual | settings
    return filled | {axis: list(dict.fromkeys(filled[axis])) for axis in _AXES}


def _table(name: str, settings: Mapping[str, Any]) -> Iterator[Point]:
    varied = [axis for axis in _AXES if len(settings[axis]) > 1]
    for combination in itertools.product(*(settings[axis] for axis in _AXES)):
        values = dict(zip(_AXES, combination, strict=True))
        words = [name, *(_word(axis, values[axis]) for axis in varied if axis != "pti")]
        group = "-".join(filter(None, words)) or values["cpu_model"]
        suffix = f"-{_word('pti', values['pti'])}" if "pti" in varied else ""
        made = Configuration(
            group + suffix,
            group,
            MachineKind.GUEST,
            cpu=cpus.parse(values["cpu_model"]),
            pti=PtiMode(values["pti"]),
            vcpus=values["vcpus"],
            memory_mib=values["memory"],
            kernel_args=tuple(settings.get("kernel_args", ())),
            kernel=values["kernel"],
            modules=settings.get("modules"),
            image=values["image"],
            mitigations_off=tuple(dict.fromkeys(settings.get("mitigations_off", ()))),
            clocksource=values["clocksource"],
            audit=values["audit"],
            seccomp=values["seccomp"],
            firewall=values["firewall"] and Firewall(values["firewall"]),
        )
        _check(made)
        yield Point(name, values, made)
        if twin := _twin(made, settings.get("pcid_twin", "none"), suffix):
            yield Point(name, values, twin)


def _check(made: Configuration) -> None:
    if switches.ALL in made.mitigations_off and made.pti is not PtiMode.OFF:
        raise InputError(
            'mitigations_off = "all" turns PTI off too',
            f"leave pti out, or list the others: {', '.join(switches.MITIGATIONS)}",
        )
    if made.image and made.kernel:
        raise InputError("an image boots its own kernel", "give either image or kernel")
    if made.modules:
        if not made.kernel or not Path(made.kernel).is_absolute():
            raise InputError("modules go with a kernel file", "leave modules out")
        own_kernel.check(Path(made.kernel), Path(made.modules))


def _twin(original: Configuration, how: str, suffix: str) -> Configuration | None:
    assert original.cpu is not None
    if how == "none" or not cpus.may_show_pcid(original.cpu):
        return None
    group = f"{original.group}-nopcid"
    twin = replace(original, label=group + suffix, group=group, twin_of=original.group)
    if how == "flags":
        return replace(twin, cpu=cpus.without_pcid(original.cpu))
    return replace(twin, kernel_args=(*original.kernel_args, *_PCID_ARGUMENTS))


def _word(axis: str, value: Any) -> str:  # noqa: ANN401
    """A value's part of a label."""
    match axis:
        case "pti":
            return matrix.PTI_SUFFIX[PtiMode(value)]
        case "kernel" | "image":
            name = Path(value or "").name.removeprefix("linux-image-")
            return name.removesuffix(".deb").removesuffix(".qcow2")
        case "audit" | "seccomp":
            return axis if value else f"no{axis}"
        case "firewall" if value == Firewall.NONE:
            return "nofirewall"
        case "vcpus":
            return f"{value}vcpu"
        case "memory":
            return f"{value}MiB"
    return str(value)
