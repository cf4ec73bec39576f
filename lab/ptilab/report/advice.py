"""The vCPU setting to use, from what the host and its guests showed."""

from collections.abc import Sequence

from ptilab import text
from ptilab.analysis.contrasts import Contrast
from ptilab.analysis.subjects import Subject
from ptilab.analysis.verdicts import Verdict
from ptilab.model import MachineFacts

_MIGRATION = "host-passthrough ties live migration to hosts like this one."


def setting(
    guests: Sequence[Subject], host: MachineFacts | None, benefits: Sequence[Contrast]
) -> str:
    if any(guest.emulated for guest in guests):
        return (
            "No advice can be drawn from emulated timings. Repeat the run on hardware with KVM; "
            "`ptilab doctor` tells whether a host has it."
        )
    models = [guest for guest in guests if guest.configuration.twin_of is None]
    if host is not None and host.vulnerabilities.get("meltdown") == "Not affected":
        return _on_an_immune_host(models, host)
    if any(guest.facts.pcid for guest in models):
        return _with_pcid(models, benefits)
    if host is None or host.pcid:
        return (
            "None of these CPU models showed PCID. Try one that has it, such as Haswell or "
            f"host-passthrough (--cpu-model=host). {_MIGRATION}"
        )
    remedy = (
        "It is itself a virtual machine: ask its provider for a CPU model with PCID."
        if host.virtual
        else "Run `ptilab check` on it to learn why."
    )
    return f"No vCPU setting can add PCID, because the host shows none. {remedy}"


def _on_an_immune_host(models: Sequence[Subject], host: MachineFacts) -> str:
    opening = "This host's kernel reports a CPU immune to Meltdown, so its guests need no PTI."
    knowing = [guest for guest in models if not guest.facts.meltdown]
    misled = text.listed(guest.name for guest in models if guest.facts.meltdown)
    if not misled:
        return f"{opening} Every CPU model here tells its guest so: leave pti=auto, the default."
    choice = text.listed((guest.name for guest in knowing), "or") or "host-passthrough"
    named = "shows rdctl-no" if host.vendor == "GenuineIntel" else "matches the host's CPU"
    advice = (
        f"{opening} On {misled} a guest cannot tell, and turns PTI on for nothing. "
        f"Use or ask for {choice}, or another model that {named}."
    )
    passthrough = not knowing or any(guest.passthrough for guest in knowing)
    return f"{advice} {_MIGRATION}" if passthrough else advice


def _with_pcid(models: Sequence[Subject], benefits: Sequence[Contrast]) -> str:
    having = [guest for guest in models if guest.facts.pcid]
    lacking = text.listed((guest.name for guest in models if not guest.facts.pcid), "or")
    sentences = [
        "Keep PTI on, and use or ask for a CPU model that shows PCID: "
        + text.listed((guest.name for guest in having), "or")
        + (f", not {lacking}." if lacking else ".")
    ]
    verdicts = {contrast.verdict for contrast in benefits}
    if Verdict.WORSE in verdicts:
        sentences.append("But some work lost more with PCID than without: measure your own first.")
    elif verdicts == {Verdict.SAME}:
        sentences.append("These workloads gain little from it, so there is no hurry.")
    elif Verdict.BETTER not in verdicts:
        sentences.append("That rests on how PCID works: this run has not shown the gain.")
    if any(guest.passthrough for guest in having):
        sentences.append(_MIGRATION)
    return " ".join(sentences)
