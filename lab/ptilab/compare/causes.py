"""What changed on a machine between two sets of boots, and whether PTI is among it."""

from collections.abc import Callable, Sequence

from ptilab.model import BootRecord, MachineFacts
from ptilab.x86 import protection

_PTI = "PTI"
# Arguments that name the kernel or its disk say nothing about how it runs.
_INCIDENTAL_ARGUMENTS = ("BOOT_IMAGE=", "root=", "initrd=", "resume=")
_PTI_ARGUMENTS = ("pti=", "nopti")


def _arguments(facts: MachineFacts) -> set[str]:
    return {word for word in facts.cmdline.split() if not word.startswith(_INCIDENTAL_ARGUMENTS)}


_ASPECTS: dict[str, Callable[[MachineFacts], str]] = {
    "kernel": lambda facts: facts.kernel,
    _PTI: lambda facts: "on" if facts.pti else "off",
    "PCID": lambda facts: "present" if facts.pcid else "absent",
    "clocksource": lambda facts: facts.clocksource or "unknown",
    "INVPCID": lambda facts: "present" if facts.invpcid else "absent",
    "CPU": lambda facts: facts.cpu_name,
    "CPU count": lambda facts: str(facts.cpus),
    "machine": lambda facts: "virtual" if facts.virtual else "bare metal",
}
_ALWAYS_LISTED = ("kernel", _PTI, "PCID", "clocksource")


def describe(before: Sequence[BootRecord], after: Sequence[BootRecord]) -> list[str]:
    """Sentences for the reader."""
    old, new = ([boot.facts for boot in side if boot.facts] for side in (before, after))
    states = {
        name: tuple(sorted(set(map(aspect, side))) for side in (old, new))
        for name, aspect in _ASPECTS.items()
    }
    states["host"] = tuple(sorted({boot.host for boot in side}) for side in (before, after))
    changed = [
        f"{name} {' or '.join(was)} -> {' or '.join(now)}"
        for name, (was, now) in states.items()
        if was != now
    ]
    changed += _other_changes(old[0], new[0])
    same = [
        f"{name} {' or '.join(states[name][0])}"
        for name in _ALWAYS_LISTED
        if states[name][0] == states[name][1]
    ]
    sentences = [f"Changed: {'; '.join(changed)}." if changed else "Nothing recorded changed."]
    if same:
        sentences.append(f"Unchanged: {'; '.join(same)}.")
    was, now = states[_PTI]
    if len(was) > 1 or len(now) > 1:
        sentences.append("One side mixes boots with and without PTI: compare like with like.")
    elif was == now:
        sentences.append(f"PTI was {was[0]} on both sides, so no change is put down to it.")
    elif len(changed) == 1:
        sentences.append(
            "PTI is the only recorded difference, so it is the likely cause of a change."
        )
    else:
        sentences.append("PTI changed along with other things, so a change need not be all PTI's.")
    if {facts.boot_id for facts in old} & {facts.boot_id for facts in new} - {""}:
        sentences.append("The machine was not rebooted between the two sides.")
    return sentences


def _flaw_change(name: str, old: MachineFacts, new: MachineFacts) -> str:
    texts = [each.vulnerabilities.get(name) for each in (old, new)]
    was, now = (protection.state(name, text) if text else "not listed" for text in texts)
    return f"{name} {was} -> {now}" if was != now else f"{name} {now} in another way"


def _other_changes(old: MachineFacts, new: MachineFacts) -> list[str]:
    changes = []
    names = sorted({*old.vulnerabilities, *new.vulnerabilities} - {"meltdown"})
    if names := [n for n in names if old.vulnerabilities.get(n) != new.vulnerabilities.get(n)]:
        states = (_flaw_change(name, old, new) for name in names)
        changes.append(f"other mitigations ({', '.join(states)})")
    was, now = _arguments(old), _arguments(new)
    words = [
        f"{'+' if word in now else '-'}{word}"
        for word in sorted(was ^ now)
        if not word.startswith(_PTI_ARGUMENTS) or old.pti == new.pti
    ]
    if words:
        changes.append(f"kernel arguments ({' '.join(words)})")
    # Kernels reserve slightly different amounts of the same memory.
    if abs(old.memory_mib - new.memory_mib) > 0.1 * old.memory_mib:
        changes.append(f"memory {old.memory_mib} MiB -> {new.memory_mib} MiB")
    return changes
