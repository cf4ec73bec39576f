"""What the guests of one host give up under a CPU model, as Linux would judge that model."""

from collections.abc import Set
from dataclasses import dataclass

from ptilab.choose.hosts import Host
from ptilab.model import CpuModel
from ptilab.x86 import instructions, models
from ptilab.x86.affected import affected
from ptilab.x86.flaws import BY_NAME, Flaw, Vendor


@dataclass(frozen=True, slots=True)
class Drawbacks:
    """Flaws go by their sysfs names."""

    needless: tuple[str, ...]  # mitigated at a cost, although the host does not have them
    slower: tuple[str, ...]  # flags of the host's that would make a mitigation cheaper
    hidden: tuple[str, ...]  # the host has them, and the guest takes itself for unaffected
    unprotected: tuple[str, ...]  # the guest sees them, but lacks the flag to mitigate all of each
    lost: tuple[str, ...]  # instruction sets

    @property
    def weight(self) -> int:
        """For comparing two models. Needless PTI and clearing slow every system call."""
        heavy = {"meltdown", "mds"}.intersection(self.needless)
        major = set(instructions.MAJOR).intersection(self.lost)
        flaws = len(self.needless) + len(self.hidden) + len(self.unprotected)
        return flaws + len(heavy) + 2 * len(major) + 2 * ("pcid" in self.slower)


def of(cpu: CpuModel, host: Host) -> Drawbacks:
    model, flags, vendor = models.named()[cpu.name], models.flags_of(cpu), host.maker
    assert flags is not None
    believed = affected(host.vendor, model.family, model.model, flags)
    # The host mitigates the others for its guests, whatever they believe.
    seen = [BY_NAME[name] for name in believed if not BY_NAME[name].host_decides]
    real = [flaw for flaw in seen if flaw.name in host.flaws]
    costly = [flaw for flaw in seen if flaw.costs and _runs(flaw, vendor, flags, believed)]
    cheaper = [flag for flaw in real for flag in flaw.cheaper.get(vendor, ())]
    return Drawbacks(
        needless=tuple(flaw.name for flaw in costly if flaw not in real),
        slower=tuple(dict.fromkeys(flag for flag in cheaper if flag in host.flags - flags)),
        hidden=tuple(name for name in host.flaws if _is_hidden(BY_NAME[name], believed)),
        unprotected=tuple(flaw.name for flaw in real if missing_flag(flaw, vendor, flags)),
        lost=tuple(instructions.lost(host.flags, flags)),
    )


def missing_flag(flaw: Flaw, vendor: Vendor, flags: Set[str]) -> str:
    """The main protective flag, if the guest has nothing that does its job."""
    main = next(iter(flaw.protective.get(vendor, ())), "")
    return "" if flags & {main, *_STAND_INS.get(main, ())} else main


# Linux takes either vendor's flag for the same control.
_STAND_INS = {
    "ibpb": ("spec-ctrl",),
    "ssbd": ("amd-ssbd",),
    "virt-ssbd": ("amd-ssbd", "ssbd"),
}


def _runs(flaw: Flaw, vendor: Vendor, flags: Set[str], believed: list[str]) -> bool:
    """Whether believing in this flaw adds work to what the guest's kernel does anyway."""
    match flaw.name:
        case "spec_store_bypass":  # only in processes that ask for it
            return False
        case "retbleed" if vendor is Vendor.INTEL:  # enhanced IBRS is on for Spectre v2
            return "spec-ctrl" in flags and "ibrs-all" not in flags
        case "bhi":  # retpolines cover it
            return "ibrs-all" in flags or ("retbleed" in believed and "spec-ctrl" in flags)
        case "tsx_async_abort":
            return "rtm" in flags
        case "reg_file_data_sampling":
            return "rfds-clear" in flags
    return True


def _is_hidden(flaw: Flaw, believed: list[str]) -> bool:
    # The clearing of CPU buffers against MDS covers TAA too.
    covered = flaw.name == "tsx_async_abort" and "mds" in believed
    return not (flaw.name in believed or flaw.host_decides or covered)
