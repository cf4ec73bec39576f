"""What KVM can offer a guest, worked out from the flags that the host's kernel lists.

Linux merges some flags, hides the immunity flags, and lists many that no guest can have. Where
this is in doubt, a flag is left out: a model with one too many does not start. So are the flags
for which QEMU 7.2 has no name.
"""

import functools
from collections.abc import Collection, Iterator, Set

from ptilab.x86 import models
from ptilab.x86.flaws import Vendor
from ptilab.x86.protection import Listing, State, state

_EMULATED = {"arat", "tsc-deadline", "x2apic"}  # by KVM, on any host
# QEMU 7.2 has these flags, but none of its models has them.
_IN_NO_OLD_MODEL = (
    "amx-bf16 amx-int8 amx-tile avx-vnni avx512-fp16 avx512-vp2intersect md-clear serialize "
    "tsx-ctrl tsx-ldtrk virt-ssbd xfd"
)
# Linux sets these itself, from either vendor's flags.
_NOT_AS_LISTED = {"ibpb", "ibrs", "ssbd", "stibp", "arch-capabilities", "virt-ssbd"}
_KEPT_BY_KVM = {"core-capability", "split-lock-detect"}
# Of the main protective flags, those whose lack the kernel's list can show.
VISIBLE = ("spec-ctrl", "ibpb", "ssbd", "virt-ssbd", "md-clear")
_IMPLIED = {"amx-tile": "xfd", "svm": "svme-addr-chk"}


def offered(
    vendor: Vendor, linux_flags: Collection[str], bugs: Collection[str], listing: Listing
) -> frozenset[str]:
    listed = set(map(models.flag_name, linux_flags))
    flags = (listed & for_guests()) - _NOT_AS_LISTED | _EMULATED
    flags |= {hidden for shown, hidden in _IMPLIED.items() if shown in listed}
    flags |= set(_controls(vendor, listed))
    if vendor is Vendor.INTEL and (immunity := set(_immunity(listed, bugs, listing))):
        flags |= {"arch-capabilities", *immunity}
    return frozenset(flags)


@functools.cache
def for_guests() -> frozenset[str]:
    """The flags that KVM passes on where the CPU has them."""
    old = (model.flags for model in models.named().values() if not model.qemu)
    return frozenset(_IN_NO_OLD_MODEL.split()).union(*old) - _KEPT_BY_KVM


def _controls(vendor: Vendor, listed: Set[str]) -> Iterator[str]:
    """The controls over speculation, as `kvm_set_cpu_caps` derives them."""
    if {"ibrs", "ibpb"} <= listed:
        yield "spec-ctrl"
    yield from listed & {"stibp"}
    if vendor is Vendor.INTEL:
        yield from listed & {"ssbd"}
        return
    yield from listed & {"ibpb", "ibrs"}
    if "stibp" in listed:
        yield "amd-stibp"
    if "ssbd" in listed:
        yield "virt-ssbd"
        if "clwb" in listed:  # from Zen 2 on; earlier CPUs have a control that KVM must emulate
            yield from ("amd-ssbd", "ssbd")


def _immunity(listed: Set[str], bugs: Collection[str], listing: Listing) -> Iterator[str]:
    """KVM gives a guest these flags where the host's own kernel finds no such flaw."""

    def is_spared(name: str, bug: str, kernel_knows: bool) -> bool:
        if name in listing:
            return state(name, listing[name]) is State.NOT_AFFECTED
        return kernel_knows and "spectre_v1" in bugs and bug not in bugs

    if is_spared("meltdown", "cpu_meltdown", "cpu_insecure" not in bugs):
        yield from ("rdctl-no", "skip-l1dfl-vmentry")
    if is_spared("mds", "mds", "md-clear" in listed):  # that flag's name came with the flaw
        yield "mds-no"
    if is_spared("itlb_multihit", "itlb_multihit", False):
        yield "pschange-mc-no"
    if "rtm" in listed and is_spared("tsx_async_abort", "taa", False):
        yield "taa-no"
    if "ibrs-enhanced" in listed:
        yield "ibrs-all"
        if "TSX disabled" in listing.get("tsx_async_abort", ""):
            yield "tsx-ctrl"
