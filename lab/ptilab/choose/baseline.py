"""The named CPU model, with flags, that gives guests all that some hosts have in common."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from ptilab.choose.hosts import Host
from ptilab.model import CpuModel
from ptilab.x86 import models
from ptilab.x86.models import NamedModel

_TSX = frozenset({"hle", "rtm"})
# Flags that are not added to a model, even where every host offers them.
_NOT_ADDED = (
    # Nested virtualization is a decision of its own, and its flags differ with each host kernel.
    "vmx svm npt nrip-save svme-addr-chk lbrv tsc-scale vmcb-clean flushbyasid pause-filter "
    "pfthreshold decodeassists avic v-vmsave-vmload vgif vnmi "
    # These stop live migration, or tie a guest to one host's counters or power management.
    "invtsc pdcm ds dtes64 arch-lbr intel-pt intel-pt-lip perfctr_core perfmon-v2 monitor waitpkg "
    # QEMU sets these by itself, or current guests have no use for them.
    "hypervisor x2apic osxsave ospke ht cmp_legacy topoext acpi ss vme mpx tsc_adjust"
)
_NOT_ADDED_FAMILIES = ("vmx-", "sgx")
# QEMU's Cascadelake-Server-noTSX has these, but libvirt would not check that a host does.
_NAMED_ANYWAY = {"arch-capabilities", "rdctl-no", "mds-no", "ibrs-all", "skip-l1dfl-vmentry"}
# Either QEMU, libvirt 9 or Proxmox lacks these models.
_NOT_EVERYWHERE = ("cpu64", "Icelake-Client", "Denverton", "Snowridge", "KnightsMill")


def common_model(hosts: Sequence[Host]) -> CpuModel:
    common = frozenset.intersection(*(host.flags for host in hosts))
    # Where TSX has a flaw, updates of microcode and kernel turn it off, and guests that have it
    # then fail to start or migrate. It stays where nothing else would show a guest that flaw.
    shows_taa = "mds-no" in common and any(not h.flags & {"taa-no", "tsx-ctrl"} for h in hosts)
    if "taa-no" not in common and not shows_taa:
        common -= _TSX
    vendors = {host.vendor for host in hosts}
    vendor = vendors.pop() if len(vendors) == 1 else ""
    candidates = list(_candidates(vendor, min(host.qemu for host in hosts)))
    # Linux finds AMD's flaws by the family, so the model keeps the oldest host's where it can.
    oldest = min(host.family for host in hosts)
    family = max((each.family for each in candidates if each.family <= oldest), default=None)
    model = models.closest(common, (each for each in candidates if family in (None, each.family)))
    flags = common - (_not_added(common) - model.flags)
    return models.expressed(flags, replace(model, flags=model.flags - (_NAMED_ANYWAY & flags)))


def _candidates(vendor: str, qemu: float) -> Iterable[NamedModel]:
    for name, model in models.named().items():
        has_plain_name = name == model.base or name in models.LEVELS
        is_known = model.qemu <= qemu and not name.startswith(_NOT_EVERYWHERE)
        if model.vendor == vendor and "lm" in model.flags and has_plain_name and is_known:
            yield model


def _not_added(flags: Set[str]) -> set[str]:
    named = _NOT_ADDED.split()
    return {flag for flag in flags if flag in named or flag.startswith(_NOT_ADDED_FAMILIES)}
