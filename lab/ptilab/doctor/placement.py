"""Where the measured work would run, and whether the host's turn can be held to a guest's size."""

from collections.abc import Iterator

from ptilab.doctor import programs
from ptilab.doctor.system import System
from ptilab.model import Finding, Severity
from ptilab.virt import memory
from ptilab.virt.pinning import Pinning
from ptilab.virt.topology import written


def cpus(system: System, pins: Pinning) -> Iterator[Finding]:
    other_cpus = "name other CPUs with --cpus, or ask for fewer with --vcpus"
    faults = [(note.rstrip(".").replace("The", "the", 1), other_cpus) for note in pins.notes]
    if pins.why_unbalanced:
        faults.append((f"the host's turn is left out: {pins.why_unbalanced}", other_cpus))
    if pins.memory_nodes and not memory.bound(pins.memory_nodes):
        unbound = "without numactl, the host's turn may take memory from another NUMA node"
        faults.append((unbound, programs.how_to_install(system, [programs.NUMACTL])))
    for message, fix in faults:
        yield Finding("placement", Severity.WARNING, message, fix)
    if not faults:
        where = f"measured work runs on CPU {written(pins.vcpus)}"
        node = f", with memory of NUMA node {written(pins.memory_nodes)}"
        yield Finding("placement", Severity.OK, where + (node if pins.memory_nodes else ""))


def memory_limit() -> Finding:
    if why := memory.why_unlimited():
        return Finding(
            "limit",
            Severity.NOTE,
            f"the host's turn cannot be held to a guest's memory, as {why}",
            "run the lab from a login session on a host with systemd and cgroup v2",
        )
    return Finding("limit", Severity.OK, "the host's turn gets a guest's memory limit")
