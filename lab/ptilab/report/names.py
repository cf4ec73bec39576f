"""What a reader calls a job, a metric and a machine."""

import re
from typing import Protocol

from ptilab.model import Direction, Host, RunInfo

# By workload and variant; None stands for any variant. Other jobs go by their own names.
_JOBS: dict[tuple[str, str | None], str] = {
    ("kernel-build", None): "Kernel build",
    ("fio", "memory"): "fio in memory",
    ("fio", "disk"): "fio on disk",
    ("syscall", "getppid"): "System call",
    ("syscall", "page-fault"): "Page fault",
    ("syscall", "context-switch"): "Context switch",
    ("syscall", "fork-exec"): "Program start",
}
# By workload and metric, where a figure has a name of its own.
_TITLES = {("kernel-build", "real_seconds"): "Build time"}
# A metric's name with its words spelt out: each pattern in turn is replaced.
_SPELLING = (
    (r"(?<=.)_seconds$", "_time"),
    (r"(^|_)cpu_us_per_", r"\1CPU_time_per_"),
    (r"(^|_)ns_per_", r"\1time_per_"),
    (r"(?<=.)_[mun]s$", ""),
    (r"(^|_)iops$", r"\1rate"),
    (r"_io$", "_I/O"),
    (r"^tps$", "transactions_per_second"),
    (r"_", " "),
)
_UNITS = {"us": "µs"}
_SPEEDS = re.compile(r"(n|u|µ|m)?s|min|h|IOPS|.*/s(ec)?")


class Work(Protocol):
    @property
    def workload(self) -> str: ...
    @property
    def variant(self) -> str: ...


class Figure(Work, Protocol):
    """One metric of one job."""

    @property
    def metric(self) -> str: ...
    @property
    def unit(self) -> str: ...
    @property
    def better(self) -> Direction: ...


def job(of: Work) -> str:
    """Such as "Kernel build"."""
    known = _JOBS.get((of.workload, of.variant)) or _JOBS.get((of.workload, None))
    return known or f"{of.workload} {of.variant}".strip()


def job_id(of: Work) -> str:
    """As the export and the tools' own output have it, such as "kernel-build (targets)"."""
    return f"{of.workload} ({of.variant})" if of.variant else of.workload


def title(of: Figure) -> str:
    """Of a job's main figure, such as "Build time (s)"."""
    name = _TITLES.get((of.workload, of.metric)) or job(of)
    counted = of.metric.removesuffix("_per_second")
    return _with_unit(name, f"{counted}/s" if counted != of.metric else of.unit)


def metric(of: Figure) -> str:
    """Such as "User time (s)"."""
    name = of.metric
    for pattern, spelt in _SPELLING:
        name = re.sub(pattern, spelt, name)
    unit = "" if name.endswith("per second") else of.unit
    return _with_unit(name[:1].upper() + name[1:], unit)


def direction(of: Figure) -> str:
    return f"{of.better} is better"


def is_speed(of: Figure) -> bool:
    """Whether "slower" and "faster" make sense of it."""
    return bool(_SPEEDS.fullmatch(of.unit))


def whose(info: RunInfo, host: Host) -> str:
    """Goes before a line about one host of several."""
    return f"{host.name}: " if len(info.hosts) > 1 else ""


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({_UNITS.get(unit, unit)})" if unit else name
