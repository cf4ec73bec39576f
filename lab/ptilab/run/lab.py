"""A run under way: which boots it still needs, and how each is started and stored."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from ptilab.errors import LabError, UnavailableError
from ptilab.model import BootRecord, Configuration, MachineKind, PtiMode, Run, Status
from ptilab.plan import host_pti, switches
from ptilab.plan.order import Boot
from ptilab.run import state, supplies
from ptilab.run.machines import Machines
from ptilab.run.schedule import Schedule
from ptilab.run.visit import Visit, recorded
from ptilab.store.folder import RunFolder


class Lab:
    def __init__(self, folder: RunFolder, machines: Machines) -> None:
        self.folder = folder
        self.machines = machines
        self.plan = folder.info.plan
        self.workloads = supplies.workloads_of(self.plan)
        self.latest: BootRecord | None = None  # of the boot that ended last
        self.schedule = Schedule(folder, folder.info.host.name)
        self._probes: dict[Configuration, BootRecord | LabError] = {
            supplies.plain(record.configuration): record
            for record in self.schedule.probes
            if record.status is Status.OK
        }
        self._probe_count = max((record.index for record in self.schedule.probes), default=0)

    def results(self) -> Run:
        return self.folder.load()

    def why_needless(self, boot: Boot) -> str:
        """pytest collects every boot that the run might need; this says which it does not."""
        if reason := self.schedule.why_needless(boot):
            return reason
        needed = host_pti.needed(boot.configuration, self.folder.info.host)
        if needed != self.machines.host_facts.pti:
            return f"waits for the host to be booted with PTI {'on' if needed else 'off'}"
        if parent := boot.configuration.twin_of:
            original = next(each for each in self.plan.configurations if each.group == parent)
            try:
                facts = self.probe(original).facts
            except LabError:
                return f"{parent} itself did not boot"
            if facts is None or not facts.pcid:
                return f"{parent} shows no PCID here, so there is none to hide"
        return ""

    def probe(self, like: Configuration) -> BootRecord:
        """What a CPU model shows its guest: one untimed boot a model, which also warms caches."""
        found = self._probed(like)
        if isinstance(found, UnavailableError):
            raise found
        if isinstance(found, LabError):
            del self._probes[supplies.plain(like)]  # bad luck, maybe: the next boot tries again
            raise found
        return found

    def _probed(self, like: Configuration) -> BootRecord | LabError:
        plain = supplies.plain(like)
        if plain not in self._probes:
            self._probe_count += 1
            asked = replace(plain, label=like.group, group=like.group, pti=PtiMode.AUTO)
            asked = replace(asked, vcpus=like.vcpus, memory_mib=like.memory_mib)
            try:
                with (
                    self._recorded(Boot(self._probe_count, 0, asked)) as visit,
                    self.machines.guest(visit, PtiMode.AUTO),
                ):
                    visit.check_state()
                self._probes[plain] = visit.record
            except LabError as error:
                self._probes[plain] = error
        return self._probes[plain]

    def _recorded(self, boot: Boot) -> contextlib.AbstractContextManager[Visit]:
        return recorded(self.folder, boot, self.machines.host_facts)

    @contextlib.contextmanager
    def start(self, boot: Boot) -> Iterator[Visit]:
        """Start the boot's machine; when the block ends, remove it and store the record."""
        asked = boot.configuration
        self.latest = visit = None
        impossible = switches.why_impossible(asked, self.machines.hypervisor.accelerator)
        if asked.machine is MachineKind.GUEST and not impossible:
            self._probed(asked)  # now, so that its time is no part of this boot's
        try:
            with self._recorded(boot) as visit, contextlib.ExitStack() as running:
                if impossible:
                    raise UnavailableError(impossible, "run on a host with KVM")
                if asked.machine is MachineKind.HOST:
                    running.enter_context(self.machines.host(visit))
                else:
                    probed = self.probe(asked).facts
                    assert probed is not None
                    argument = state.pti_argument(asked.pti or PtiMode.AUTO, probed)
                    running.enter_context(self.machines.guest(visit, argument))
                yield visit
        finally:
            self.latest = visit.record if visit else None
