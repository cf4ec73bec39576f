"""From a request to a lab that is ready for its first boot."""

import contextlib
import logging
from collections.abc import Iterator

from ptilab import __version__
from ptilab.doctor.checks import examine
from ptilab.model import Accelerator, Host, Plan, RunInfo
from ptilab.run import one_time_boot, progress, resume, supplies
from ptilab.run.lab import Lab
from ptilab.run.machines import Machines
from ptilab.run.request import Request
from ptilab.store.folder import RunFolder, now
from ptilab.virt import hypervisor, leftovers
from ptilab.virt.hypervisor import Hypervisor
from ptilab.virt.image import cache
from ptilab.virt.image.stack import Image
from ptilab.workloads import scratch

log = logging.getLogger(__name__)


@contextlib.contextmanager
def opened(request: Request) -> Iterator[Lab]:
    plan, asked, resumed = request.plan, request.asked, request.asked.resumed
    image = supplies.image_of(plan, Hypervisor(request.accelerator, asked.uri))
    memory = max(each.memory_mib for each in plan.configurations)
    host = examined_host(asked.wanted, image, memory)
    if resumed:
        resume.refuse_changed_host(resumed.info.host, host, plan)
    elif plan.varies_host:
        one_time_boot.refuse_unfit(host.facts)

    with hypervisor.opened(request.accelerator, asked.uri) as running:
        progress.build(cache.missing(supplies.layers(plan, image, running)))
        software = running.versions() | supplies.contents(plan.configurations, image)
        if resumed:
            resume.refuse_changed_software(resumed.info, software)
        ready = machines(running, image, plan, host)
        info = RunInfo(plan, request.seed, host, now(), request.command, __version__, software)
        yield Lab(resumed or RunFolder.create(request.results, info), ready)


def machines(running: Hypervisor, image: Image, plan: Plan, host: Host) -> Machines:
    """With the scratch disks that the plan's workloads need."""
    workloads = supplies.workloads_of(plan)
    disk = nvme = None
    if any(each.needs_nvme_disk for each in workloads):
        nvme = scratch.create(leftovers.scratch_dir(), plan.profile, "nvme.raw")
    if any(each.needs_scratch_disk for each in workloads):
        disk = scratch.create(leftovers.scratch_dir(), plan.profile)
        if disk is None:
            log.warning("warning: the cache has no direct I/O, so fio's disk job is left out")
    return Machines(running, image, plan, host.facts, disk, nvme)


def examined_host(wanted: Accelerator | None, image: Image, memory_mib: int) -> Host:
    """`ptilab doctor`'s checks: refuse what cannot work, and say what will be noisy."""
    cached = not cache.missing(image.layers)
    diagnosis = examine(wanted, image_cached=cached, guest_memory_mib=memory_mib)
    diagnosis.refuse_errors()
    host = diagnosis.host
    how = "on KVM" if host.accelerator is Accelerator.KVM else "under emulation (TCG)"
    progress.say(f"Guests run {how}: {host.accelerator_reason}")
    for finding in diagnosis.warnings:
        if finding.topic != "accelerator":
            progress.say(f"warning: {finding.message}")
    return host
