"""Brings up the machine that a configuration describes: a guest, or the host's sandbox."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ptilab.machine import Machine
from ptilab.model import Accelerator, MachineFacts, Plan, PtiMode
from ptilab.plan import switches
from ptilab.run import progress, state, supplies
from ptilab.run.visit import Visit
from ptilab.virt import cmdline, cpus, pinning
from ptilab.virt.domain import Disk
from ptilab.virt.hypervisor import BOOT_DEADLINE_SECONDS, Hypervisor
from ptilab.virt.image import cache, cloud, kernel, kernel_tree, stack
from ptilab.virt.image.stack import Image
from ptilab.workloads.base import Bench


@dataclass(frozen=True)
class Machines:
    hypervisor: Hypervisor
    image: Image
    plan: Plan
    host_facts: MachineFacts
    scratch: Path | None
    nvme: Path | None = None  # the file behind the guests' emulated NVMe drive

    @contextlib.contextmanager
    def guest(self, visit: Visit, pti: PtiMode) -> Iterator[None]:
        asked = visit.record.configuration
        assert asked.cpu is not None
        accelerator = self.hypervisor.accelerator
        cpu, substitution = cpus.adapt(asked.cpu, accelerator, self.host_facts)
        pins = pinning.choose(asked.vcpus)
        visit.record = replace(
            visit.record, accelerator=accelerator, cpu=cpu, pti_argument=pti, pinned_cpus=pins.vcpus
        )
        visit.note(substitution)
        if not pins.others:
            visit.note("The host has no CPU to spare, so QEMU's own threads shared the vCPUs'.")
        image = supplies.with_kernel(self.image, asked)
        arguments = cmdline.build(accelerator, pti, switches.arguments(asked))
        spec = replace(
            image.guest_spec(cpu, arguments, self.scratch),
            vcpus=asked.vcpus,
            memory_mib=asked.memory_mib,
            pinning=pins,
        )
        if self.nvme:
            spec = replace(
                spec, disks=(*spec.disks, Disk(self.nvme, "nvme", cache="none", nvme=True))
            )
        deadline = BOOT_DEADLINE_SECONDS
        if asked.image:
            overlay = supplies.cloud_image(asked, pti, self.hypervisor)
            progress.build(cache.missing([overlay]))
            spec, deadline = cloud.booting(overlay, spec), cloud.BOOT_DEADLINE_SECONDS[accelerator]

        def expect(facts: MachineFacts) -> None:
            assert visit.bench is not None
            if not asked.image:
                state.check_kernel(facts, kernel.release(image.kernel))
            state.check_size(facts, asked.vcpus)
            state.check_memory(facts, asked.memory_mib)
            state.check_flags(facts, cpu, visit.record.dropped_features, accelerator)
            state.check_pti(facts, pti)
            for shown in switches.check(visit.bench.machine, asked, facts):
                visit.note(shown)

        with self.hypervisor.start(spec) as guest:
            visit.guest, visit.expect = guest, expect
            visit.record = replace(visit.record, dropped_features=guest.dropped_features)
            ready = guest.wait_until_ready(deadline)
            visit.record = replace(visit.record, ready_seconds=round(ready, 3))
            bench = self._bench(switches.apply(guest, asked), asked.vcpus)
            drive = stack.NVME_DISK if self.nvme else None
            visit.bench = replace(bench, guest=True, nvme_disk=drive)
            yield

    @contextlib.contextmanager
    def host(self, visit: Visit) -> Iterator[None]:
        pins = pinning.choose(visit.record.configuration.vcpus)
        forced = PtiMode.ON if "pti=on" in self.host_facts.cmdline.split() else None
        visit.record = replace(visit.record, pinned_cpus=pins.vcpus, pti_argument=forced)
        with self.image.on_host(pins.vcpus, self.scratch) as machine:
            visit.bench = self._bench(machine, len(pins.vcpus))
            yield

    def _bench(self, machine: Machine, cpu_count: int) -> Bench:
        return Bench(
            machine=machine,
            profile=self.plan.profile,
            emulated=self.hypervisor.accelerator is Accelerator.TCG,
            cpus=cpu_count,
            memory_dir=stack.MEMORY_DIR,
            scratch_disk=stack.SCRATCH_DISK if self.scratch else None,
            probes_dir=stack.PROBES_DIR,
            kernel_tree=kernel_tree.MOUNT_POINT if self.image.kernel_tree else None,
            kernel_config=self.plan.kernel_config,
            extras_dir=stack.EXTRAS_DIR,
        )
