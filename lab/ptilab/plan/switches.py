"""What a plan varies in a guest besides its CPU and PTI: how each is set, and how it is checked."""

import re
from collections.abc import Iterator, Sequence

from ptilab.errors import LabError, UnavailableError
from ptilab.machine import DEFAULT_TIMEOUT, Machine
from ptilab.model import Accelerator, Configuration, Firewall, MachineFacts
from ptilab.process import Completed
from ptilab.virt.image.stack import PROBES_DIR

ALL = "all"
# Four flaws share one mitigation, the clearing of CPU buffers, which runs while any wants it.
_BUFFER_CLEARING = ("tsx_async_abort=off", "mmio_stale_data=off", "reg_file_data_sampling=off")
# Each with its file in /sys/devices/system/cpu/vulnerabilities, and its kernel arguments.
MITIGATIONS = {
    "spectre-v1": ("spectre_v1", ("nospectre_v1",)),
    "spectre-v2": ("spectre_v2", ("nospectre_v2",)),
    "mds": ("mds", ("mds=off", *_BUFFER_CLEARING)),
    "taa": ("tsx_async_abort", _BUFFER_CLEARING),
}
CLOCKSOURCES = ("tsc", "kvm-clock", "hpet", "acpi_pm")

_CLOCKS = "/sys/devices/system/clocksource/clocksource0"
_IPTABLES = ("filter", "mangle", "nat", "raw")
_FIX = "the guest's console log, beside its record, may say why"


def arguments(asked: Configuration) -> tuple[str, ...]:
    words = [] if asked.audit is None else [f"audit={int(asked.audit)}"]
    for name in asked.mitigations_off:
        words += ["mitigations=off"] if name == ALL else MITIGATIONS[name][1]
    return (*dict.fromkeys(words), *asked.kernel_args)


def packages(asked: Configuration) -> Iterator[str]:
    if asked.audit is not None:
        yield "auditd"
    if asked.firewall in (Firewall.IPTABLES, Firewall.NFTABLES):
        yield str(asked.firewall)


def why_impossible(asked: Configuration, accelerator: Accelerator) -> str:
    """Known without a boot."""
    if asked.clocksource == "kvm-clock" and accelerator is Accelerator.TCG:
        return "kvm-clock is KVM's own, and these guests are emulated"
    return ""


class Filtered(Machine):
    """A machine whose every command, and all that it starts, runs under a seccomp filter."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def run(
        self, argv: Sequence[str], *, stdin: bytes = b"", timeout: float = DEFAULT_TIMEOUT
    ) -> Completed:
        wrapped = [f"{PROBES_DIR}/seccomp-exec", *argv]
        return self._machine.run(wrapped, stdin=stdin, timeout=timeout)


def apply(guest: Machine, asked: Configuration) -> Machine:
    """Set what is set after the boot. Returns the machine to run workloads on."""
    if asked.clocksource:
        _set_clocksource(guest, asked.clocksource)
    if asked.audit:
        # A distribution's `never,task` rule would switch auditing off again.
        _need(guest, ["auditctl", "-D"], "auditing")
    if asked.firewall is Firewall.IPTABLES:
        # A table hooks into the packets' path only once something has asked for it.
        for table in _IPTABLES:
            _need(guest, ["iptables-legacy", "-t", table, "-S"], f"iptables' {table} table")
    if asked.firewall is Firewall.NFTABLES:
        _need(guest, ["nft", "list", "ruleset"], "nftables")
    return Filtered(guest) if asked.seccomp else guest


def _need(guest: Machine, argv: Sequence[str], what: str) -> None:
    done = guest.run(argv)
    if done.returncode:
        raise UnavailableError(
            f"the guest's kernel lacks {what}: {done.last_words(1)}",
            "use a kernel that has it, with its modules",
        )


def _set_clocksource(guest: Machine, name: str) -> None:
    # Linux refines the TSC for a second after it boots, and lists it as tsc-early meanwhile.
    wait = 'for _ in 1 2 3 4 5 6; do grep -q tsc-early "$1" || break; sleep 0.5; done; cat "$1"'
    offered = guest.check(["sh", "-c", wait, "clocks", f"{_CLOCKS}/available_clocksource"]).text
    if name not in offered.split():
        raise UnavailableError(
            f"the guest offers no clocksource {name}, only {', '.join(offered.split())}",
            "choose one of those",
        )
    guest.put(f"{_CLOCKS}/current_clocksource", name.encode())


def check(machine: Machine, asked: Configuration, facts: MachineFacts) -> Iterator[str]:
    """Raise unless the guest is as asked, by its own account. Yields what it showed."""
    if lost := [word for word in arguments(asked) if word not in facts.cmdline.split()]:
        raise LabError(f"the guest's kernel was not given {' '.join(lost)}", _FIX)
    for flag in ("pcid", "invpcid"):
        if f"no{flag}" in asked.kernel_args and flag in facts.flags:
            raise LabError(f"the guest uses {flag}, though it was booted with no{flag}", _FIX)
    if asked.clocksource not in (None, facts.clocksource):
        raise LabError(f"the guest's clock is {facts.clocksource}, not {asked.clocksource}", _FIX)
    yield from _mitigations(asked.mitigations_off, facts)
    if asked.audit is not None:
        on = bool(re.search(r"^enabled [12]$", machine.run(["auditctl", "-s"]).text, re.MULTILINE))
        yield _switch("Syscall auditing", on, asked.audit)
    if asked.seccomp is not None:
        on = b"\nSeccomp:\t2\n" in machine.get("/proc/self/status")
        yield _switch("The seccomp filter", on, asked.seccomp)
    if asked.firewall:
        yield _firewall(machine, asked.firewall)


def _mitigations(off: Sequence[str], facts: MachineFacts) -> Iterator[str]:
    def active(file: str) -> bool:
        state = facts.vulnerabilities.get(file, "")
        # Without microcode the buffers are still "cleared", and the file starts "Vulnerable".
        return state.startswith("Mitigation") or "Clear CPU buffers" in state

    idle = []
    for name in MITIGATIONS if ALL in off else off:
        file = MITIGATIONS[name][0]
        state = facts.vulnerabilities.get(file, "Not affected")
        if state == "Not affected":
            idle.append(name)
        elif name == "taa" and active("mds"):
            raise UnavailableError(
                "on this CPU the mitigation of TAA is that of MDS, so it cannot go alone",
                "turn off mds, which covers both",
            )
        elif active(file):
            raise LabError(f"{name} should be unmitigated, but the guest says: {state}", _FIX)
    if idle:
        yield f"Its kernel has nothing to turn off for {', '.join(idle)} on this CPU."


def _switch(what: str, on: bool, wanted: bool) -> str:
    shown = f"{what} was {'on' if on else 'off'}"
    if on != wanted:
        raise LabError(f"{shown} in the guest, against the plan", _FIX)
    return f"{shown}."


def _firewall(machine: Machine, wanted: Firewall) -> str:
    tables = sorted(machine.run(["cat", "/proc/net/ip_tables_names"]).text.split())
    loaded = f"iptables' tables {', '.join(tables)}" if tables else ""
    rules = ""
    if wanted is Firewall.IPTABLES:
        if not set(_IPTABLES) <= set(tables):
            raise LabError(f"the guest has {loaded or 'no iptables'}, not all four", _FIX)
        saved = machine.check(["iptables-legacy-save"]).text
        rules, shown = "".join(re.findall(r"^-A.*", saved, re.MULTILINE)), f"It had {loaded}"
    elif wanted is Firewall.NFTABLES:
        rules, shown = machine.check(["nft", "list", "ruleset"]).text, "It had nftables"
    elif machine.run(["grep", "-q", "^nf_tables ", "/proc/modules"]).returncode == 0:
        loaded = loaded or "nftables"
    if rules.strip() or (loaded and wanted is not Firewall.IPTABLES):
        raise UnavailableError(
            f"the guest has a firewall of its own ({loaded or 'rules'}), so it is not {wanted}",
            "remove it from the image, or leave `firewall` out",
        )
    if wanted is Firewall.NONE:
        return "It had neither iptables nor nftables loaded."
    return f"{shown}, with no rules."
