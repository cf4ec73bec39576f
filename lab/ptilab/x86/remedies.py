"""Who can close an open flaw or make a mitigation cheaper, and how."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from ptilab.text import listed, sentence
from ptilab.x86 import protection
from ptilab.x86.flaws import ALL_OFF, FLAWS, Flaw, Vendor, row
from ptilab.x86.protection import OPEN, Listing, State, state

# Linux's name for each helpful flag that /proc/cpuinfo shows. It shows none of the others.
_IN_CPUINFO = {
    **{flag: flag for flag in ("pcid", "invpcid", "ibpb", "ibrs", "stibp", "ssbd")},
    **dict.fromkeys(("amd-ssbd", "virt-ssbd"), "ssbd"),
    **dict.fromkeys(("ibrs-all", "auto-ibrs"), "ibrs_enhanced"),
    "spec-ctrl": "ibrs",
    "amd-stibp": "stibp",
    "md-clear": "md_clear",
    "flush-l1d": "flush_l1d",
}
_OWNERS_HINTS = (
    (r"^Mitigation.*SMT vulnerable", "boot with nosmt, which turns off each core's second thread"),
    ("unprivileged eBPF", "set the sysctl kernel.unprivileged_bpf_disabled to 1"),
    ("vulnerable module", "rebuild the kernel module that was built without retpolines"),
)


class Who(StrEnum):
    OWNER = "you"
    MODEL = "provider's CPU model"
    MICROCODE = "host's microcode"
    HOST = "host"
    NOBODY = "nobody"


@dataclass(frozen=True, slots=True)
class Remedy:
    who: Who
    how: str
    flags: tuple[str, ...] = ()  # for the CPU model to gain

    def __str__(self) -> str:
        return sentence(self.how if self.who is Who.NOBODY else f"{self.who}: {self.how}")


_NEWER_HOST = Remedy(Who.HOST, "a newer one may avoid it")


@dataclass(frozen=True, slots=True)
class Situation:
    """What is known of a machine. Whatever is empty or None is not known."""

    listing: Listing
    vendor: Vendor | None = None
    guest: bool | None = None
    flags: frozenset[str] = frozenset()  # as /proc/cpuinfo shows them
    arguments: frozenset[str] = frozenset()
    passthrough: bool = False
    host: Listing = field(default_factory=dict)

    def shows(self, flag: str) -> bool | None:
        """For a flag in QEMU's spelling."""
        return _IN_CPUINFO[flag] in self.flags if self.flags and flag in _IN_CPUINFO else None

    def may_lack(self, flags: Iterable[str]) -> tuple[str, ...]:
        return tuple(flag for flag in flags if not self.shows(flag))


def vendor_behind(listing: Listing) -> Vendor | None:
    """Most flaws affect the CPUs of one vendor only."""
    vendors = {
        row(name).vendors
        for name, text in listing.items()
        if len(row(name).vendors) == 1 and state(name, text) is not State.NOT_AFFECTED
    }
    return vendors.pop()[0] if len(vendors) == 1 else None


def to_close(name: str, machine: Situation) -> Remedy:
    """For a flaw that is exposed, or only partly mitigated."""
    flaw, texts = row(name), protection.with_parts(machine.listing)
    text = texts[name]
    if state(name, text) is State.PARTLY:
        for part in (each for each in FLAWS if each.part_of == name and each.name in texts):
            if state(part.name, texts[part.name]) in OPEN:
                remedy = to_close(part.name, machine)
                return Remedy(remedy.who, f"for {part.title}, {remedy.how}", remedy.flags)
    if flaw.hosts_only and machine.guest:
        return Remedy(Who.NOBODY, "it matters only if this guest runs guests of its own")
    others = (each.arguments[0] for each in FLAWS if name in each.also_changes)
    off = [word for word in (ALL_OFF, *flaw.arguments[:1], *others) if word in machine.arguments]
    if off and not protection.is_on(name, text):
        return Remedy(Who.OWNER, f"boot without {off[0]}")
    if not flaw.arguments or _lacks_support(flaw, text, machine):
        return _support(flaw, machine)
    hints = (how for pattern, how in _OWNERS_HINTS if re.search(pattern, text))
    default = f"remove {flaw.arguments[0]} or {ALL_OFF}, or update the kernel"
    if machine.arguments:
        default = "update the kernel, or remove any argument that turns this off"
    return Remedy(Who.OWNER, next(hints, default))


def _lacks_support(flaw: Flaw, text: str, machine: Situation) -> bool:
    if "no microcode" in text.lower():
        return True
    needed = {v for v in flaw.needs_flag if machine.vendor in (v, None)}
    if not needed or text != "Vulnerable":
        return False
    shown = [machine.shows(flaw.protective[vendor][0]) for vendor in needed]
    if None not in shown:
        return not any(shown)
    # Retpolines need no flag, so where even they are off, somebody has turned all of it off.
    return protection.is_on("spectre_v2", machine.listing.get("spectre_v2", "Mitigation: any"))


def _support(flaw: Flaw, machine: Situation) -> Remedy:
    if machine.guest is False:
        return Remedy(Who.OWNER, "update the CPU's microcode")
    vendors = [machine.vendor] if machine.vendor else flaw.vendors
    wanted = machine.may_lack(flag for v in vendors for flag in flaw.protective.get(v, ()))
    host_lacks = "no microcode" in machine.host.get(flaw.name, "").lower()
    if host_lacks or machine.passthrough or not wanted:
        return Remedy(Who.MICROCODE, "it needs an update, and perhaps the hypervisor too")
    on_metal = "" if machine.guest else " (on bare metal, update the microcode)"
    joint = "and" if machine.vendor or len(vendors) == 1 else "or"
    return Remedy(Who.MODEL, f"add {listed(wanted, joint)}{on_metal}", wanted)


def to_lighten(name: str, machine: Situation) -> Remedy:
    """For a mitigation with a notable cost."""
    flaw = row(name)
    if flaw.gentler:
        return Remedy(Who.OWNER, f"with {flaw.gentler}, only programs that ask for it pay")
    if machine.guest is False:
        return Remedy(Who.NOBODY, "only a newer CPU avoids it")
    if machine.passthrough:
        return _NEWER_HOST
    vendor = machine.vendor or flaw.vendors[0]
    immunity = flaw.immunity.get(vendor, ())
    on_host = state(name, protection.with_parts(machine.host).get(name, ""))
    if on_host is State.NOT_AFFECTED and immunity:
        return Remedy(Who.MODEL, f"add {listed(immunity)}, as the host is not affected", immunity)
    if on_host is State.NOT_AFFECTED:
        return Remedy(Who.MODEL, "use one of the host's generation, which is not affected")
    known = machine.vendor or len(flaw.vendors) == 1
    cheaper = machine.may_lack(flaw.cheaper.get(vendor, ())[:1]) if known else ()
    guest = "" if machine.guest else "in a guest, "
    if cheaper:
        return Remedy(Who.MODEL, f"{guest}{cheaper[0]} makes it cheaper")
    if immunity and on_host is State.UNKNOWN:
        return Remedy(Who.MODEL, f"{guest}if the host is immune, add {listed(immunity)}")
    return _NEWER_HOST
