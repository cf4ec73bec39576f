"""What to do about a machine's state, and what to ask its provider for."""

from collections.abc import Iterator
from dataclasses import dataclass

from ptilab.model import HOST_PASSTHROUGH, CpuModel
from ptilab.tenant.evidence import PcidOffBy, Platform, Topic
from ptilab.tenant.state import State
from ptilab.x86 import settings
from ptilab.x86.models import traits_of

_SYSTEM = "/sys/devices/system"
_PASTE = (
    "grep -m2 -E '^(flags|bugs)' /proc/cpuinfo",
    f"grep -H . {_SYSTEM}/cpu/vulnerabilities/meltdown",
    f"grep -H . {_SYSTEM}/clocksource/*/current_clocksource",
)
_OFF_BY = {
    PcidOffBy.ARGUMENT: "This kernel's own command line hides PCID or INVPCID. Remove nopcid and "
    "noinvpcid from it, reboot and check again before you ask the provider for anything.",
    PcidOffBy.MICROCODE: "Linux itself turns PCID off on Alder Lake and Raptor Lake with old "
    "microcode. Those CPUs need no PTI; new microcode and a current kernel bring PCID back.",
    PcidOffBy.HOST: "The configuration asks for it, but QEMU could not give it. The guest needs "
    "KVM on a host that has the feature: Westmere or later for PCID, Haswell for INVPCID.",
}


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: str
    lines: tuple[str, ...] = ()  # to be copied as they are, so never wrapped
    quote: str = ""  # prose to be copied


def advise(state: State) -> list[Paragraph]:
    if state.flag(Topic.X86) is False:
        return [
            Paragraph(
                "This is not an x86 machine. PCID and INVPCID are x86 features, so there is no "
                "vCPU flag to ask for, and ptilab's advice does not apply."
            )
        ]
    return [*_isolation(state), *_clock(state), *_open_questions(state)]


def _isolation(state: State) -> Iterator[Paragraph]:
    pti, needs = state.flag(Topic.PTI), state.flag(Topic.NEEDS_PTI)
    if state.flag(Topic.XEN_PV):
        yield Paragraph(
            "A Xen PV guest never gets PTI: only the hypervisor can protect it from Meltdown. "
            "Ask the provider to move it to HVM or PVH, with PCID and INVPCID."
        )
    elif needs is False and pti:
        yield Paragraph(
            "PTI is on although this CPU is immune to Meltdown, so it was forced. You need not "
            "pay for it: remove pti=on from the kernel's command line, unless you want its "
            "hardening of kernel address randomization."
        )
    elif needs is False:
        cpu = "the CPU asked for" if state.only_asked(Topic.NEEDS_PTI) else "this CPU"
        yield Paragraph(
            f"PTI is no reason to put off an upgrade: {cpu} is immune to Meltdown, so Linux "
            "leaves PTI off and there is nothing to ask the provider for."
        )
        if state.name(Topic.PCID_OFF_BY) == PcidOffBy.MICROCODE:
            yield Paragraph(_OFF_BY[PcidOffBy.MICROCODE])
    else:
        if pti is False:
            unless = "" if needs else ", unless its CPU is immune"
            yield Paragraph(
                f"With PTI off this machine is open to Meltdown{unless}: any program on it can "
                "read the kernel's memory. Upgrade the kernel, or remove the argument that turns "
                "PTI off."
            )
        yield from _cost(state)


def _cost(state: State) -> Iterator[Paragraph]:
    pcid, invpcid = state.flag(Topic.PCID), state.flag(Topic.INVPCID)
    if pcid is None:
        yield Paragraph(
            "The input cannot tell whether this machine has PCID, which decides what PTI costs."
        )
        return
    if not pcid:
        yield Paragraph(
            "Without PCID, PTI is at its most expensive: every system call, fault and interrupt "
            "flushes the TLB. Work that enters the kernel often suffers most."
        )
    elif invpcid is False:
        yield Paragraph(
            "PCID without INVPCID: kernel entries keep the TLB, which is most of the gain. But "
            "to drop one page from a program's TLB entries Linux must drop them all, so work "
            "that maps and unmaps memory often pays more. INVPCID takes a Haswell or later host."
        )
    elif invpcid:
        yield Paragraph("With PCID and INVPCID, PTI is as cheap as it gets on this CPU.")
    else:
        yield Paragraph("With PCID, kernel entries keep the TLB, which is most of the gain.")

    lacking = not pcid or invpcid is False
    if lacking and (off_by := state.name(Topic.PCID_OFF_BY)):
        yield Paragraph(_OFF_BY[PcidOffBy(off_by)])
    elif state.flag(Topic.VIRTUAL) is False:
        if lacking:
            yield Paragraph("This is not a guest, so no vCPU setting helps: only a newer CPU does.")
    elif _has_host_cpu(state):
        if lacking:
            yield Paragraph(
                "The configuration passes the host's CPU through, so either the host lacks the "
                "flag, or the guest has had no full stop and start since. If a stop and start "
                "does not bring it, ask for a newer host."
            )
    else:
        yield from _request(state, lacking)
    yield Paragraph("`ptilab estimate -- COMMAND` predicts what PTI costs your own workload.")
    if not pcid and state.flag(Topic.PTI) is not False:
        yield Paragraph(
            "Booting with nopti removes the cost and the protection with it: any program on the "
            "machine can then read the kernel's memory, keys and passwords included (Meltdown)."
        )


def _has_host_cpu(state: State) -> bool:
    hidden = any(
        state.only_asked(topic) and not state.flag(topic) for topic in (Topic.PCID, Topic.INVPCID)
    )
    return state.name(Topic.MODEL) in ("host", HOST_PASSTHROUGH) and not hidden


def _request(state: State, lacking: bool) -> Iterator[Paragraph]:
    immune = state.flag(Topic.IMMUNE_HOST)
    if immune:
        yield Paragraph(
            f"The host looks immune to Meltdown ({state.clues[Topic.IMMUNE_HOST].why}), but the "
            "guest is not told. The best request is a CPU model that shows rdctl-no: Linux then "
            "needs no PTI at all."
        )
        wanted, wish = settings.IMMUNE, "a CPU model that shows rdctl-no, pcid and invpcid"
    elif lacking:
        wanted = _model_with_pcid(state)
        wish = "a CPU model that shows pcid and, if the host has it, invpcid"
    else:
        yield Paragraph(
            "One gain may be left: if the host is immune to Meltdown (AMD, or Intel from Cascade "
            f"Lake on), ask for host-passthrough, {settings.IMMUNE.name} or an EPYC model, with "
            "which Linux needs no PTI at all. That takes a full stop and start, and "
            "host-passthrough limits live migration to identical hosts."
        )
        return

    platform = Platform(name) if (name := state.name(Topic.PLATFORM)) else None
    if platform in settings.ELSEWHERE:
        yield Paragraph(settings.ELSEWHERE[platform])
        example = ""
    else:
        yield from _settings((platform,) if platform else settings.CONFIGURABLE, wanted)
        named = wanted.name + (" with +pcid" if "pcid" in wanted.enabled else "")
        example = f", such as {named}" + ("" if wanted == settings.HOST else " or host-passthrough")
    if not immune:
        yield Paragraph(
            "If the host is immune to Meltdown (AMD, or Intel from Cascade Lake on), the better "
            f"request is a model that needs no PTI at all: {settings.IMMUNE.name} or another "
            "that shows rdctl-no, an EPYC model, or host-passthrough."
        )
    better = "" if immune else " If the host is immune, I would prefer a model that shows rdctl-no."
    yield Paragraph(
        "The change takes a full stop and start of the guest; a reboot from inside is not enough. "
        "A request to send your provider:",
        quote="My virtual machine's CPU model makes the kernel's Meltdown protection (PTI) cost "
        f"more than it needs to. Could you give it {wish}{example}?{better} I can arrange the "
        "stop and start.",
    )


def _model_with_pcid(state: State) -> CpuModel:
    """The smallest change: a guest keeps its model wherever that model can have PCID."""
    model = state.name(Topic.MODEL) or ""
    traits = traits_of(model)
    if traits and traits.pcid:
        return CpuModel(model, ("pcid", "invpcid"))
    if model.lower().startswith("host"):
        return settings.HOST
    older = traits and model.lower().startswith(("westmere", "sandybridge", "ivybridge"))
    if older and not state.flag(Topic.PCID):  # its host may well lack INVPCID
        return CpuModel(model, ("pcid",))
    return settings.WITH_PCID


def _settings(platforms: tuple[Platform, ...], wanted: CpuModel) -> Iterator[Paragraph]:
    lines = []
    for platform in platforms:
        lines.append(f"{platform} ({settings.WHERE[platform]}):")
        lines += [f"  {line}" for line in settings.setting(platform, wanted)]
    yield Paragraph(
        "The setting to ask for (any later model with the same flags does as well):", tuple(lines)
    )
    if wanted != settings.HOST:
        yield Paragraph(
            "Or host-passthrough, which gives all that the host has but limits live migration to "
            "identical hosts:",
            tuple(f"{each}: {settings.setting(each, settings.HOST)[0]}" for each in platforms),
        )


def _clock(state: State) -> Iterator[Paragraph]:
    clock = state.name(Topic.CLOCKSOURCE)
    if state.clock_is_syscall:
        yield Paragraph(
            f"With the clocksource {clock}, every clock read is a system call, and pays for PTI "
            "where that is on. Switch to tsc or kvm-clock if this lists one, or ask the provider "
            "for kvm-clock or an invariant TSC:",
            (f"cat {_SYSTEM}/clocksource/*/available_clocksource",),
        )
    elif clock and state.clock_is_syscall is None:
        yield Paragraph(
            f"Reads of {clock} stay out of the kernel only while the host's TSC is stable. They "
            "are system calls if this prints a clock_gettime line:",
            ("strace -e trace=clock_gettime date",),
        )


def _open_questions(state: State) -> Iterator[Paragraph]:
    topics = (Topic.PCID, Topic.INVPCID, Topic.PTI, Topic.NEEDS_PTI)
    asked = any(map(state.only_asked, topics))
    open_topics = {
        topic for topic in topics if state.flag(topic) is None or state.only_asked(topic)
    }
    wanted = (
        bool(open_topics - {Topic.NEEDS_PTI}),
        bool(open_topics & {Topic.PTI, Topic.NEEDS_PTI}),
        state.name(Topic.CLOCKSOURCE) is None,
    )
    if any(wanted):
        caveat = "A configuration shows what was asked for, never what the guest has. "
        yield Paragraph(
            f"{caveat if asked else ''}To settle what is open, run this on the machine itself "
            "and give ptilab the output:",
            tuple(command for command, needed in zip(_PASTE, wanted, strict=True) if needed),
        )
