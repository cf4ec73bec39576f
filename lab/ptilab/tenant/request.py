"""What to ask of whoever sets the guest's CPU model: the smallest change that helps.

A guest keeps its model and gains flags, so it loses no instruction and no host that it runs on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ptilab.model import CpuModel
from ptilab.tenant.assessment import GENERIC_NAMES, Assessment
from ptilab.tenant.beside import expected_in
from ptilab.tenant.evidence import Topic
from ptilab.tenant.machines import Description
from ptilab.text import unique
from ptilab.x86 import models, settings
from ptilab.x86.flaws import FLAWS, Vendor, row
from ptilab.x86.protection import State
from ptilab.x86.remedies import Who
from ptilab.x86.settings import Platform

PRESENT_MODEL = "MODEL"
# Any host with microcode from 2019 on has those of its vendor, and every hypervisor can name them.
_COMMON = ("pcid", "invpcid", "spec-ctrl", "ibpb", "ssbd", "virt-ssbd", "md-clear")
# Hypervisors add these to any model, or Linux does.
_UNASKED = frozenset({"x2apic", "lahf_lm", "sep", "vme", "ht", "cmp_legacy", "3dnowprefetch"})
# Intel's immunity flags are bits of a register that the guest reads only if it sees this flag.
_IMMUNITY_REGISTER = "arch-capabilities"


@dataclass(frozen=True, slots=True)
class Request:
    """For hosts of one vendor."""

    vendor: Vendor
    cpu: CpuModel  # the whole setting
    added: tuple[str, ...]
    optional: tuple[str, ...]  # of use too, but many hosts or hypervisors lack them


def wants_pcid(machine: Description) -> bool:
    """Whether a CPU model could make its PTI cheaper."""
    lacking = False in (machine.flag(Topic.PCID), machine.flag(Topic.INVPCID))
    return lacking and not (
        machine.flag(Topic.NEEDS_PTI) is False
        or machine.name(Topic.PCID_OFF_BY)
        or machine.flag(Topic.XEN_PV)
        or (machine.model and is_passthrough(machine.model))
    )


def is_passthrough(cpu: CpuModel) -> bool:
    """Whether it gives all that the host has, so that no flag is left to ask for."""
    return cpu.name.lower() in models.HOST_MODELS and not cpu.disabled


def is_configuration(machine: Description) -> bool:
    """Whether the input holds nothing that the guest itself has shown."""
    return machine.only_asked(Topic.VIRTUAL) and not (machine.flaws or machine.cpu)


def requests(found: Assessment) -> list[Request]:
    """None if no CPU model would help, and two if the host's vendor is not known."""
    machine = found.machine
    if machine.flag(Topic.VIRTUAL) is False or machine.is_host:
        return []
    vendors = [found.situation.vendor] if found.situation.vendor else list(Vendor)
    return [request for vendor in vendors if (request := _request(found, vendor))]


def _request(found: Assessment, vendor: Vendor) -> Request | None:
    machine = found.machine
    present = _present_model(machine)
    if found.beside.hidden:
        return Request(vendor, CpuModel(models.HOST_MODEL), (), ())
    of_vendor = {flag for flaw in FLAWS for flag in flaw.protective.get(vendor, ())}
    closing = [flag for remedy in found.open.values() for flag in remedy.flags if flag in of_vendor]
    immunity = list(_immunity(found, vendor))
    pcid = list(_pcid(machine)) if vendor is Vendor.INTEL else []
    basic = list(missing_protection(found, vendor).values())
    if not (closing or immunity or pcid or (basic and is_configuration(machine))):
        return None
    wanted = unique([*pcid, *closing, *basic])
    sure = sorted((flag for flag in wanted if flag in _COMMON), key=_COMMON.index)
    sure = [flag for flag in sure if flag != "invpcid" or _can_have_invpcid(machine, present)]
    added = unique([*sure, *immunity])
    if not added and is_configuration(machine):
        return None
    added = added or wanted
    kept = tuple(flag for flag in present.disabled if flag not in added)
    cpu = CpuModel(present.name, unique([*present.enabled, *added]), kept)
    return Request(vendor, cpu, added, tuple(flag for flag in wanted if flag not in added))


def _can_have_invpcid(machine: Description, present: CpuModel) -> bool:
    # It came with AVX2. On Proxmox it takes a custom model, which only Windows is worth.
    easy = machine.platform != Platform.PROXMOX or bool(machine.flag(Topic.WINDOWS))
    return easy and "avx2" in _flags_of(present) | machine.words(Topic.FLAGS)


def _pcid(machine: Description) -> Iterator[str]:
    if wants_pcid(machine):
        yield from (t.lower() for t in (Topic.PCID, Topic.INVPCID) if not machine.flag(t))


def _immunity(found: Assessment, vendor: Vendor) -> Iterator[str]:
    names = list(found.beside.needless)
    machine = found.machine
    if looks_immune(found) and not (machine.model and is_passthrough(machine.model)):
        names.append("meltdown")
    flags = [flag for name in names for flag in row(name).immunity.get(vendor, ())]
    if flags and vendor is Vendor.INTEL:
        yield _IMMUNITY_REGISTER
    yield from flags


def looks_immune(found: Assessment) -> bool:
    """Whether the guest runs PTI on a CPU that seems too new for Meltdown, with no host to ask."""
    machine = found.machine
    runs_pti = machine.flag(Topic.NEEDS_PTI) is not False
    return bool(machine.flag(Topic.IMMUNE_HOST)) and runs_pti and not found.beside.host


def missing_protection(found: Assessment, vendor: Vendor) -> dict[str, str]:
    """The flaws for which the guest is known to lack a common protective flag, with that flag."""
    machine = found.machine
    spared = [*found.having(State.NOT_AFFECTED), *found.beside.needless]
    first = {f.name: f.protective[vendor][0] for f in FLAWS if vendor in f.protective}
    useful = {name: flag for name, flag in first.items() if flag in _COMMON and name not in spared}
    if machine.cpu is None:
        expected = expected_in(machine, vendor) or ()
        has = _flags_of(_present_model(machine))
        return {name: flag for name, flag in useful.items() if name in expected and flag not in has}
    # A CPU that is old enough for Meltdown has every flaw that needs no list and no feature.
    old = machine.flag(Topic.NEEDS_PTI)
    return {
        name: flag
        for name, flag in useful.items()
        if found.situation.shows(flag) is False
        and (
            name in machine.flaws
            or (row(name).bug or name) in machine.bugs
            or (old and not row(name).listed and not row(name).only_with)
        )
    }


def _flags_of(cpu: CpuModel) -> frozenset[str]:
    return models.flags_of(cpu) or frozenset(cpu.enabled)


def _present_model(machine: Description) -> CpuModel:
    if machine.model and models.is_known(machine.model.name):
        return machine.model
    name = machine.name(Topic.CPU_NAME) or ""
    generic = next((model for said, model in GENERIC_NAMES.items() if name.startswith(said)), "")
    if not generic:
        return CpuModel(PRESENT_MODEL)
    shown = set(map(models.flag_name, machine.words(Topic.FLAGS)))
    for level, flags in models.LEVELS.items() if generic == "qemu64" else ():
        if not shown.issuperset(flags.split()):
            break
        generic = level  # Proxmox's levels bear qemu64's name
    if machine.name(Topic.VENDOR) != Vendor.AMD and "ibrs" in shown:
        shown = shown - {"ibrs", "ibpb", "stibp"} | {"spec-ctrl"}  # Linux shows it as those three
    in_models = frozenset().union(*(each.flags for each in models.named().values()))
    extra = shown & (in_models | set(_COMMON)) - _flags_of(CpuModel(generic)) - _UNASKED
    # Any more would make the setting a guess, which could take instructions away.
    exact = settings.PROXMOX_FLAGS.issuperset(extra)
    return CpuModel(generic, tuple(sorted(extra))) if exact else CpuModel(PRESENT_MODEL)


def needs_host(found: Assessment) -> bool:
    return any(remedy.who is Who.MICROCODE for remedy in found.open.values())


def setting_lines(platform: Platform | None, cpu: CpuModel) -> list[str]:
    """Where the input names no platform, for each that it may be."""
    if platform:
        return list(settings.setting(platform, cpu))
    platforms: Sequence[Platform] = settings.CONFIGURABLE
    if cpu.name == PRESENT_MODEL:
        platforms = [Platform.QEMU]
    elif cpu.name in models.LEVELS:
        platforms = [Platform.PROXMOX, Platform.QEMU]
    return [
        f"{'' if at else each:<11}{line}"
        for each in platforms
        for at, line in enumerate(settings.setting(each, cpu))
    ]
