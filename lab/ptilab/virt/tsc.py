"""Keeps the time stamp counter (TSC) on offer as a guest's clocksource.

With two or more CPUs that are not Intel's, Linux marks the TSC unstable unless they promise that
it is invariant. QEMU hides that promise, `invtsc`, even from host-passthrough.
"""

from dataclasses import dataclass, replace

from ptilab.model import Accelerator, Configuration, CpuModel, MachineFacts

_FLAG = "invtsc"


@dataclass(frozen=True)
class Remedy:
    cpu: CpuModel
    arguments: tuple[str, ...] = ()  # for the guest's kernel
    note: str = ""


def keep_usable(
    cpu: CpuModel, asked: Configuration, accelerator: Accelerator, host: MachineFacts
) -> Remedy:
    """Only for guests that name their clocksource, as the flag changes Linux's default one.

    It does not matter which they name, so that a contrast of two differs in nothing else.
    """
    named = asked.clocksource or any(word.startswith("clocksource=") for word in asked.kernel_args)
    doubted = accelerator is Accelerator.KVM and host.vendor != "GenuineIntel" and asked.vcpus > 1
    if not (named and doubted) or _FLAG in cpu.enabled + cpu.disabled:
        return Remedy(cpu)
    why = "or Linux would refuse the TSC as a clocksource on this CPU with several vCPUs."
    if "nonstop_tsc" in host.flags:  # Linux's name for invtsc
        note = f"Guests that name a clocksource got the CPU flag {_FLAG}, {why}"
        return Remedy(replace(cpu, enabled=(*cpu.enabled, _FLAG)), note=note)
    if asked.image:  # its own boot loader holds its kernel's arguments
        return Remedy(cpu)
    note = f"This host has no {_FLAG} to pass on. Guests that name a clocksource got tsc=reliable, "
    return Remedy(cpu, ("tsc=reliable",), note + why)
