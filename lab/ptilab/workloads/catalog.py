"""Finds the workloads: one module each."""

import functools
import importlib
import pkgutil
from collections.abc import Iterable, Mapping

from ptilab import workloads
from ptilab.errors import InputError, unknown
from ptilab.model import Plan
from ptilab.workloads import own
from ptilab.workloads.base import Workload

DEFAULT = ("kernel-build", "fio", "syscall")


@functools.cache
def known() -> Mapping[str, Workload]:
    modules = (
        importlib.import_module(f"{workloads.__name__}.{module.name}")
        for module in pkgutil.iter_modules(workloads.__path__)
    )
    return {each.WORKLOAD.name: each.WORKLOAD for each in modules if hasattr(each, "WORKLOAD")}


def named(asked: str) -> Workload:
    """A workload with its usual jobs, or with those that follow its name: `fio:memory:nvme`."""
    name, *jobs = (part.strip() for part in asked.split(":"))
    if name not in known():
        raise unknown("workload", name, known())
    workload = known()[name]
    if not jobs:
        return workload
    if workload.with_jobs is None:
        raise InputError(f"the workload {name} has no jobs to choose from", f"give {name} alone")
    for job in jobs:
        if job not in workload.jobs:
            raise unknown(f"{name} job", job, workload.jobs)
    return workload.with_jobs(tuple(dict.fromkeys(jobs)))


def chosen(asked: Iterable[str]) -> list[Workload]:
    """Each workload once: `fio:memory` and `fio:nvme` make `fio:memory:nvme`."""
    jobs: dict[str, list[str]] = {}
    for each in asked:
        workload = named(each)
        jobs.setdefault(workload.name, []).extend(workload.chosen_jobs)
    return [named(":".join([name, *its])) for name, its in jobs.items()]


def of_plan(plan: Plan) -> list[Workload]:
    """The lab's, then the plan's own."""
    theirs = {each.name: own.workload(each) for each in plan.own_workloads}
    return [*chosen(name for name in plan.workloads if name not in theirs), *theirs.values()]
