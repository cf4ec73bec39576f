"""Gathers the findings, in the order that they are shown."""

import platform
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ptilab import paths
from ptilab.doctor import cpu, noise, placement, room, trials
from ptilab.doctor.system import System
from ptilab.errors import InputError
from ptilab.model import Accelerator, Finding, Host, Severity
from ptilab.virt import connection, pinning
from ptilab.virt.accelerator import choose


@dataclass(frozen=True, slots=True)
class Diagnosis:
    host: Host
    accelerator: Accelerator

    @property
    def guest_pcid_possible(self) -> bool:
        return self.accelerator is Accelerator.KVM and self.host.facts.pcid

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings with which the lab cannot run."""
        return self._with(Severity.ERROR)

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return self._with(Severity.WARNING)

    def refuse_errors(self) -> None:
        if self.errors:
            raise InputError(
                "; ".join(finding.message.rstrip(".") for finding in self.errors),
                "; ".join(finding.fix.rstrip(".") for finding in self.errors),
            )

    def _with(self, severity: Severity) -> tuple[Finding, ...]:
        return tuple(each for each in self.host.findings if each.severity is severity)


def examine(
    wanted: Accelerator | None = None,
    *,
    image_cached: bool = False,
    host_turn: bool = True,
    guest_memory_mib: int = 2048,
    vcpus: int | None = None,
    cpus: Collection[int] = (),
    uri: str = connection.EMBED,
    root: Path = Path("/"),
) -> Diagnosis:
    """Raises `InputError` where the host is not Linux, or lacks the `wanted` KVM or `cpus`."""
    system = System(root)
    facts = system.facts()
    choice = choose(wanted, root)
    pins = pinning.choose(
        vcpus or pinning.usual_vcpus(choice.accelerator, len(cpus)), sysfs=root / "sys", named=cpus
    )
    findings = (
        *cpu.architecture(facts),
        cpu.accelerator(choice),
        cpu.virtual(facts),
        cpu.pcid(facts, choice),
        cpu.meltdown(facts),
        *trials.examine(
            system, choice.accelerator, uri, image_cached=image_cached, host_turn=host_turn
        ),
        room.disk(paths.cache_dir(), image_cached=image_cached),
        *room.direct_reads(paths.cache_dir()),
        room.memory(system, guest_memory_mib, pins.memory_nodes),
        placement.memory_limit(),
        *placement.cpus(system, pins),
        *noise.examine(system, facts),
    )
    host = Host(platform.node(), facts, choice.accelerator, choice.reason, findings)
    return Diagnosis(host, choice.accelerator)
