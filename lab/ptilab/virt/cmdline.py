"""A measured guest's kernel command line."""

from collections.abc import Sequence

from ptilab.model import Accelerator, PtiMode

_ALWAYS = (
    "console=ttyS0",
    "panic=-1",  # reboot at once, which libvirt turns into the end of the domain
    "oops=panic",  # a kernel that has oopsed measures nothing worth keeping
    "no_timer_check",  # a busy host can make that check panic
    "cryptomgr.notests",  # the ciphers' self-tests take a sixth of an emulated boot
)
# An emulated guest that loses its CPU for a moment would give up the TSC for the HPET, and
# every clock read would turn into a system call in that one boot.
_EMULATED = ("tsc=reliable",)


def build(accelerator: Accelerator, pti: PtiMode, extra: Sequence[str] = ()) -> str:
    if pti is PtiMode.ENABLED:
        raise ValueError("the kernel takes off, auto or on")
    emulated = _EMULATED if accelerator is Accelerator.TCG else ()
    return " ".join([*_ALWAYS, *emulated, f"pti={pti}", *extra])
