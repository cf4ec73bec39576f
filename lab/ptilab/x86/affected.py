"""Which flaws Linux expects in a CPU, worked out from what the CPU shows and without a boot."""

from collections.abc import Collection

from ptilab.x86.flaws import FLAWS, Flaw, Vendor

_INTEL_LISTS_FAMILY = 6


def affected(
    vendor: str, family: int, model: int, flags: Collection[str], *, guest: bool = True
) -> list[str]:
    """The names of the flaws, with BHI, but without those that concern only a host.

    `vendor` is the host's, which a guest takes under KVM whatever its model. `flags` are in
    QEMU's spelling, and must hold the immunity flags, which /proc/cpuinfo does not show.
    """
    maker = Vendor.of(vendor)
    if maker is None:
        return []
    intel_number = model if family == _INTEL_LISTS_FAMILY else None
    number = intel_number if maker is Vendor.INTEL else family
    return [
        flaw.name
        for flaw in FLAWS
        if maker in flaw.vendors
        and not flaw.hosts_only
        and not _is_immune(flaw, maker, number, flags)
        and ((guest and flaw.in_any_guest) or _is_suspect(flaw, maker, number, flags))
    ]


def _is_immune(flaw: Flaw, vendor: Vendor, number: int | None, flags: Collection[str]) -> bool:
    immunity = flaw.immunity.get(vendor, ())
    return (
        bool(immunity and all(flag in flags for flag in immunity))
        or any(flag in flags for flag in flaw.ruled_out_by)
        or number in flaw.spared.get(vendor, ())
    )


def _is_suspect(flaw: Flaw, vendor: Vendor, number: int | None, flags: Collection[str]) -> bool:
    if any(flag in flags for flag in flaw.revealing.get(vendor, ())):
        return True
    if flaw.listed and number not in flaw.listed.get(vendor, ()):
        return False
    return not flaw.only_with or any(flag in flags for flag in flaw.only_with)
