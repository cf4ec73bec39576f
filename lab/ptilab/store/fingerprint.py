"""What two hosts, or two plans, must share before their rounds may count as one series."""

from collections.abc import Mapping
from dataclasses import fields

from ptilab.model import Host, Plan

Terms = Mapping[str, object]

PTI_TERMS = ("PTI", "meltdown")


def of_plan(plan: Plan) -> dict[str, object]:
    terms = {each.name: getattr(plan, each.name) for each in fields(plan)}
    return terms | {
        "configurations": ", ".join(each.label for each in plan.configurations),
        "workloads": ", ".join(plan.workloads),
        "vCPUs": max((each.vcpus for each in plan.configurations), default=0),
        "memory": max((each.memory_mib for each in plan.configurations), default=0),
    }


def of_host(host: Host) -> dict[str, object]:
    facts = host.facts
    return {
        "accelerator": host.accelerator,
        "CPU": facts.cpu_name,
        "CPU count": facts.cpus,
        "kernel": facts.kernel,
        "virtual": facts.virtual,
        "PTI": facts.pti,
        "PCID": facts.pcid,
        "clocksource": facts.clocksource,
        # itlb_multihit follows whether a guest happens to be running.
        **{name: state for name, state in facts.vulnerabilities.items() if name != "itlb_multihit"},
        **host.software,
    }


def changed_software(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names of what differs. An image has two hashes, and to share either one is enough."""
    return [name for name in now if not {*now[name].split()} & {*then.get(name, "").split()}]


def differences(then: Terms, now: Terms) -> list[tuple[str, str, str]]:
    """The name of each term that differs, and its two values."""
    return [
        (name, _short(then.get(name)), _short(now.get(name)))
        for name in dict.fromkeys([*then, *now])
        if then.get(name) != now.get(name)
    ]


def _short(value: object) -> str:
    text = " ".join(str(value).split())
    return text if len(text) <= 120 else text[:117] + "..."
