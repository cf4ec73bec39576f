"""A seccomp filter around every process of the workloads."""

from collections.abc import Iterator, Sequence

from ptilab.machine import DEFAULT_TIMEOUT, Machine
from ptilab.plan.factors.base import Booted, Factor, shown_switch
from ptilab.process import Completed
from ptilab.virt.image.stack import PROBES_DIR


class _Filtered(Machine):
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def run(
        self, argv: Sequence[str], *, stdin: bytes = b"", timeout: float = DEFAULT_TIMEOUT
    ) -> Completed:
        wrapped = [f"{PROBES_DIR}/seccomp-exec", *argv]
        return self._machine.run(wrapped, stdin=stdin, timeout=timeout)


class Seccomp(Factor):
    key = "seccomp"
    accepts = bool

    def apply(self, value: bool, guest: Machine) -> Machine:
        return _Filtered(guest) if value else guest

    def check(self, value: bool, guest: Booted) -> Iterator[str]:
        on = b"\nSeccomp:\t2\n" in guest.machine.get("/proc/self/status")
        return shown_switch("The seccomp filter", on, value)
