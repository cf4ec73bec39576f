"""System call auditing, with no rules."""

import re
from collections.abc import Iterator

from ptilab.machine import Machine
from ptilab.plan.factors.base import Booted, Factor, require, shown_switch


class Audit(Factor):
    key = "audit"
    accepts = bool
    owns = ("audit=",)

    def packages(self, value: bool) -> list[str]:
        return ["auditd"]

    def arguments(self, value: bool) -> list[str]:
        return [f"audit={int(value)}"]

    def apply(self, value: bool, guest: Machine) -> Machine:
        if value:  # a distribution's `never,task` rule would switch auditing off again
            require(guest, ["auditctl", "-D"], "auditing")
        return guest

    def check(self, value: bool, guest: Booted) -> Iterator[str]:
        status = guest.machine.run(["auditctl", "-s"]).text
        on = bool(re.search(r"^enabled [12]$", status, re.MULTILINE))
        return shown_switch("Syscall auditing", on, value)
