"""iptables or nftables, loaded but with no rules."""

import re
from collections.abc import Iterator
from typing import Annotated

from ptilab.errors import UnavailableError
from ptilab.machine import Machine
from ptilab.model import Firewall
from ptilab.plan import values
from ptilab.plan.factors.base import Booted, Factor, mismatch, require

_TABLES = ("filter", "mangle", "nat", "raw")


class LoadedFirewall(Factor):
    key = "firewall"
    accepts = Annotated[str, values.one_of("firewall", Firewall)]

    def stored(self, given: str) -> Firewall:
        return Firewall(given)

    def word(self, value: Firewall) -> str:
        return "nofirewall" if value is Firewall.NONE else str(value)

    def packages(self, value: Firewall) -> list[str]:
        return [] if value is Firewall.NONE else [str(value)]

    def apply(self, value: Firewall, guest: Machine) -> Machine:
        if value is Firewall.IPTABLES:
            # A table hooks into the packets' path only once something has asked for it.
            for table in _TABLES:
                require(guest, ["iptables-legacy", "-t", table, "-S"], f"iptables' {table} table")
        if value is Firewall.NFTABLES:
            require(guest, ["nft", "list", "ruleset"], "nftables")
        return guest

    def check(self, value: Firewall, guest: Booted) -> Iterator[str]:
        machine = guest.machine
        tables = sorted(machine.run(["cat", "/proc/net/ip_tables_names"]).text.split())
        loaded = f"iptables' tables {', '.join(tables)}" if tables else ""
        rules = ""
        if value is Firewall.IPTABLES:
            if not set(_TABLES) <= set(tables):
                raise mismatch(f"the guest has {loaded or 'no iptables'}, not all four")
            saved = machine.check(["iptables-legacy-save"]).text
            rules = "".join(re.findall(r"^-A.*", saved, re.MULTILINE))
        elif value is Firewall.NFTABLES:
            rules = machine.check(["nft", "list", "ruleset"]).text
        elif machine.run(["grep", "-q", "^nf_tables ", "/proc/modules"]).returncode == 0:
            loaded = loaded or "nftables"
        if rules.strip() or (loaded and value is not Firewall.IPTABLES):
            raise UnavailableError(
                f"the guest has a firewall of its own ({loaded or 'rules'}), so it is not {value}",
                "remove it from the image, or leave `firewall` out",
            )
        if value is Firewall.NONE:
            yield "It had neither iptables nor nftables loaded."
        else:
            yield f"It had {loaded or 'nftables'}, with no rules."
