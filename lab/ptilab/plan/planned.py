"""A plan's file and the command line's options make one `Plan`. The options win."""

from dataclasses import replace
from pathlib import Path

from ptilab.errors import InputError, unknown
from ptilab.model import (
    Accelerator,
    Configuration,
    Direction,
    OwnMetric,
    OwnWorkload,
    Plan,
)
from ptilab.plan import comparisons, expansion, host_pti, matrix, reading, values
from ptilab.plan.options import Options, listed
from ptilab.plan.reading import Source
from ptilab.plan.schema import Settings, WorkloadTable
from ptilab.virt import cpus
from ptilab.workloads import catalog


def anchored(options: Options) -> Options:
    """With absolute paths, so that the run can be resumed and repeated from any folder."""
    return replace(
        options,
        plan=options.plan and reading.load(options.plan).where,
        image=options.image and values.image(options.image, Path()),
        kernel_config=options.kernel_config and _absolute(options.kernel_config),
        ssh_config=options.ssh_config and _absolute(options.ssh_config),
    )


def _absolute(path: str) -> str:
    return path if path == "-" else str(Path(path).expanduser().absolute())


def plan_of(options: Options, accelerator: Accelerator, cpu_count: int | None = None) -> Plan:
    """`cpu_count` is that of the smallest host, where the lab does not run here."""
    if options.plan is None:
        plan = matrix.plan_of(options, accelerator, cpu_count)
        booted = (replace(c, image=options.image) if c.cpu else c for c in plan.configurations)
        plan = replace(plan, configurations=tuple(booted))
    else:
        plan = _from_file(reading.load(options.plan), options, accelerator, cpu_count)
    plan = host_pti.varied(plan, options.host_pti)
    matrix.refuse_too_large(plan)
    return plan


def _from_file(
    source: Source, options: Options, accelerator: Accelerator, cpu_count: int | None
) -> Plan:
    terms = options.over(_as_options(source))
    host = matrix.host_of(terms, accelerator, cpu_count)
    points = expansion.points(source, _common(source, options, host), host, cpu_count)
    guests = [each.configuration for each in points]
    contrasts = tuple(comparisons.of(source, points))
    names, own = _workloads(source, options)
    machines = [*guests, host] if source.keys.host else guests
    plan = matrix.around(terms, accelerator, machines, names, gated=bool(contrasts))
    return replace(
        plan,
        name=source.name,
        comparisons=contrasts,
        own_workloads=own,
    )


def _as_options(source: Source) -> Options:
    keys = source.keys

    def text(value: object) -> str | None:
        return None if value is None else str(value)

    return Options(
        profile=keys.profile,
        rounds=keys.rounds,
        margin=text(keys.margin),
        max_slowdown=text(keys.max_slowdown),
        explain=keys.explain or None,
        # For the host's turn.
        vcpus=text(keys.vcpus and min(keys.vcpus)),
        memory=text(keys.memory and min(keys.memory)),
    )


def _common(source: Source, options: Options, host: Configuration) -> Settings:
    """The settings at the top of the plan, with those that options replace."""
    models = listed("--cpu-model", options.cpu_model)
    given: dict[str, object] = {
        "cpu_model": [str(cpus.parse(each)) for each in models],
        "pti": options.pti and matrix.pti_modes(options),
        "image": options.image and [options.image],
        "vcpus": options.vcpus and [host.vcpus],
        "memory": options.memory and [host.memory_mib],
    }
    given = {key: value for key, value in given.items() if value}
    tables = source.keys.configurations.values()
    for key in given:
        rivals = (key, "kernel") if key == "image" else (key,)
        if tables and all(any(getattr(each, rival) for rival in rivals) for each in tables):
            raise InputError(
                f"--{key.replace('_', '-')} would change nothing: every configuration of "
                f"{source.name} sets its own {' or '.join(rivals)}",
                "leave the option out, or edit a copy of the plan",
            )
    return source.keys.model_copy(update=given)


def _workloads(source: Source, options: Options) -> tuple[list[str], tuple[OwnWorkload, ...]]:
    own = source.keys.workload
    for name in own:
        with source.at(f"workload.{name}"):
            if name.lower() in catalog.known():
                raise InputError(f"the lab has a workload named {name}", "choose another name")

    def checked(asked: str) -> str:
        if asked in own:
            return asked
        if asked.partition(":")[0].strip().lower() not in catalog.known():
            raise unknown("workload", asked[:80], [*catalog.known(), *own])
        catalog.named(asked.lower())
        return asked.lower()

    with source.at("workloads"):
        planned = [*map(checked, source.keys.workloads or ()), *own] or [*catalog.DEFAULT]
    names = []
    for asked in map(checked, listed("--workload", options.workload)):
        # `--workload fio` keeps the jobs that the plan gives fio.
        names += [each for each in planned if each.partition(":")[0] == asked] or [asked]
    names = list(dict.fromkeys(names or planned))
    return names, tuple(_own(name, table) for name, table in own.items() if name in names)


def _own(name: str, table: WorkloadTable) -> OwnWorkload:
    read = table.metric
    return OwnWorkload(
        name,
        command=tuple(table.command),
        setup=tuple(table.setup or ()),
        files=tuple(table.files),
        packages=tuple(table.packages),
        metric=OwnMetric(read.name, read.pattern, read.unit, Direction(read.better))
        if read
        else None,
        timeout_seconds=table.timeout,
    )
