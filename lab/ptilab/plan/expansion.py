"""From a spec to its configurations: every list of values is an axis of a matrix."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ptilab.errors import InputError
from ptilab.model import ALL_MITIGATIONS, HOST_PASSTHROUGH, Configuration, PtiMode
from ptilab.plan import factors
from ptilab.plan.factors import mitigations
from ptilab.plan.spec import Spec
from ptilab.virt import cpus, pinning

MAX_CONFIGURATIONS = 200
HOST_LABEL = "host"

_Table = dict[str, Any]  # the settings that a table gives, by key


@dataclass(frozen=True)
class Point:
    """A configuration, and the table whose matrix it lies in."""

    table: str
    configuration: Configuration


def points(spec: Spec, sized: Configuration, cpu_count: int | None) -> list[Point]:
    """The top of the spec fills in what a table leaves out, and `sized` the vCPUs and memory."""
    usual: _Table = {
        "cpu_model": [HOST_PASSTHROUGH],
        "pti": [PtiMode.OFF, PtiMode.ENABLED],
        "vcpus": [sized.vcpus],
        "memory": [sized.memory_mib],
    }
    tables = _tables(spec)
    filled = {name: usual | _inherited(own, spec.given()) | own for name, own in tables.items()}
    axes = {name: _axes(settings) for name, settings in filled.items()}
    count = sum(math.prod(map(len, each.values())) for each in axes.values())
    if count > MAX_CONFIGURATIONS and spec.has_file:
        raise InputError(
            f"{spec.name} makes {count} configurations, and a plan holds {MAX_CONFIGURATIONS}",
            "list fewer values, or split it into several plans",
        )
    found: list[Point] = []
    for name, own in tables.items():
        with spec.at(f"configurations.{name}" if name else "its settings"):
            pinning.refuse_more(max(axes[name]["vcpus"]), cpu_count)
            guests = list(_guests(name, axes[name], "pti" in own, spec.has_file))
            twinned = _with_twins(guests, filled[name].get("pcid_twin"), spec.has_file)
            found += (Point(name, each) for each in twinned)
            labels = [HOST_LABEL, *(each.configuration.label for each in found)]
            if twice := [label for label in labels if labels.count(label) > 1]:
                raise InputError(f"the name {twice[0]} is taken", "rename it, or its file")
    return found


def _tables(spec: Spec) -> dict[str, _Table]:
    """A table with `mitigations_off = "each"` stands for one table a mitigation."""
    written = {name: table.given() for name, table in spec.configurations.items()}
    each = [[mitigations.EACH]]
    taken = [
        value
        for table in written.values()
        for value in table.get("mitigations_off", ())
        if mitigations.EACH not in value
    ]
    tables = {}
    for name, table in written.items():
        if table.get("mitigations_off") != each:
            tables[name] = table
            continue
        for switch in mitigations.not_covered(taken):
            if f"no-{switch}" in tables | written:
                raise InputError(f"{spec.name}: the name no-{switch} is taken", "rename that table")
            tables[f"no-{switch}"] = table | {"mitigations_off": [[switch]]}
    return tables or {"": spec.given()}


def _inherited(own: _Table, top: _Table) -> _Table:
    booted = ("kernel", "modules", "image") if own.keys() & {"kernel", "image"} else ()
    return {key: value for key, value in top.items() if key not in booted}


def _axes(settings: _Table) -> dict[str, list[Any]]:
    """The values of each factor that is set, in the order of a label's words."""
    return {
        key: list(dict.fromkeys(map(factor.stored, settings[key] if factor.axis else [given])))
        for key, factor in factors.known().items()
        if (given := settings.get(key)) is not None
    }


def _guests(
    table: str, axes: Mapping[str, list[Any]], names_pti: bool, has_file: bool
) -> Iterator[Configuration]:
    others = {key: values for key, values in axes.items() if key != "pti"}
    for combination in itertools.product(*others.values()):
        made, words = Configuration("", ""), [table]
        for key, value in zip(others, combination, strict=True):
            made = made.with_factor(key, value)
            words += [factors.known()[key].word(value)] if len(others[key]) > 1 else []
        group = "-".join(filter(None, words)) or str(made.cpu)
        # `mitigations=off` loses to `pti=on` in Linux 6.1 and beats it in 6.12.
        unmitigated = ALL_MITIGATIONS in made.mitigations_off and not names_pti
        modes = [PtiMode.OFF] if unmitigated else axes["pti"]
        for mode in modes:
            suffix = f"-{factors.known()['pti'].word(mode)}" if modes[1:] or not has_file else ""
            guest = replace(made, label=group + suffix, group=group, pti=mode)
            for key in guest.factors:
                factors.known()[key].refuse(guest)
            yield guest


def _with_twins(
    guests: list[Configuration], how: str | None, has_file: bool
) -> list[Configuration]:
    """Stored plans fix the order: each twin after its guest, or without a file after its group."""
    models = {guest.cpu for guest in guests}
    found = []
    for _, same in itertools.groupby(guests, lambda each: each.label if has_file else each.group):
        originals = list(same)
        twins = filter(None, (_twin(each, how) for each in originals))
        found += [*originals, *(each for each in twins if has_file or each.cpu not in models)]
    return found


def _twin(original: Configuration, how: str | None) -> Configuration | None:
    assert original.cpu is not None
    if how in (None, "none") or not cpus.may_show_pcid(original.cpu):
        return None
    group = f"{original.group}-nopcid"
    label = group + original.label.removeprefix(original.group)
    twin = replace(original, label=label, group=group, twin_of=original.group)
    if how == "flags":
        return replace(twin, cpu=cpus.without_pcid(original.cpu))
    hiding = (f"no{flag}" for flag in cpus.PCID_FLAGS)
    return replace(twin, kernel_args=(*original.kernel_args, *hiding))
