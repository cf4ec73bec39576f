"""Where the guest's kernel reads the time."""

from typing import Annotated

from ptilab.errors import UnavailableError
from ptilab.machine import Machine
from ptilab.model import Accelerator
from ptilab.plan import values
from ptilab.plan.factors.base import Booted, Factor, mismatch

_CLOCKS = "/sys/devices/system/clocksource/clocksource0"
# Linux refines the TSC for a second after it boots, and lists it as tsc-early meanwhile.
_WAIT = 'for _ in 1 2 3 4 5 6; do grep -q tsc-early "$1" || break; sleep 0.5; done; cat "$1"'


class Clocksource(Factor):
    key = "clocksource"
    accepts = Annotated[str, values.one_of("clocksource", ("tsc", "kvm-clock", "hpet", "acpi_pm"))]
    owns = ("clocksource=",)

    def why_impossible(self, value: str, accelerator: Accelerator) -> str:
        if value == "kvm-clock" and accelerator is Accelerator.TCG:
            return "kvm-clock is KVM's own, and these guests are emulated"
        return ""

    def apply(self, value: str, guest: Machine) -> Machine:
        listed = guest.check(["sh", "-c", _WAIT, "clocks", f"{_CLOCKS}/available_clocksource"])
        if value not in (offered := listed.text.split()):
            raise UnavailableError(
                f"the guest offers no clocksource {value}, only {', '.join(offered)}",
                "choose one of those",
            )
        guest.put(f"{_CLOCKS}/current_clocksource", value.encode())
        return guest

    def check(self, value: str, guest: Booted) -> None:
        if guest.facts.clocksource != value:
            raise mismatch(f"the guest's clock is {guest.facts.clocksource}, not {value}")
