"""The options of `pytest lab/` and `ptilab run`: declared once, checked before anything starts."""

import argparse
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from ptilab.errors import InputError, unknown
from ptilab.model import Accelerator

_ACCEL_HELP = "how guests run: kvm, tcg (QEMU's emulator), or auto (default) for KVM if it works"


def _option(metavar: str, text: str, *, many: bool = False) -> Any:  # noqa: ANN401
    settings = {"metavar": metavar, "help": text, "action": "append" if many else "store"}
    return field(default=None, metadata=settings)


def _switch(text: str) -> Any:  # noqa: ANN401
    return field(default=None, metadata={"help": text, "action": "store_true"})


@dataclass(frozen=True)
class Options:
    """As the user typed them; None where left out."""

    plan: str | None = _option("FILE|NAME", "a TOML plan, or one that `ptilab plans` lists")
    cpu_model: list[str] | None = _option(
        "MODEL",
        "the guests' CPU model, such as Haswell, x86-64-v3, Broadwell-v4 or `host`; "
        "flags follow colons, as in Haswell:-pcid:+aes; "
        "repeatable or comma-separated (default: kvm64,Haswell,host)",
        many=True,
    )
    pti: list[str] | None = _option(
        "MODE",
        "the kernel's pti= argument: off, auto or on; repeatable or comma-separated "
        "(default: off, and auto where that turns PTI on, or else on)",
        many=True,
    )
    workload: list[str] | None = _option(
        "NAME",
        "what to run, such as nginx or fio:memory; repeatable or comma-separated "
        "(default: kernel-build,fio,syscall)",
        many=True,
    )
    profile: str | None = _option("NAME", "how long the jobs run: quick (default) or full")
    rounds: str | None = _option(
        "N", "run exactly N rounds; `auto` allows up to 100 (default: until there is an answer)"
    )
    time_budget: str | None = _option(
        "MINUTES",
        "when to stop looking for an answer (default: about 7 for each pair of guests; "
        "60 with --rounds auto)",
    )
    one_at_a_time: bool | None = _switch("run the guests one after another, and not in turns")
    control: bool | None = _switch("boot one configuration under two names, to show the noise")
    margin: str | None = _option("PCT", "the smallest change that matters, in percent (default: 2)")
    max_slowdown: str | None = _option(
        "PCT", "fail if the data show a slowdown of more than PCT percent"
    )
    must_settle: bool | None = _switch(
        "with --max-slowdown: also fail if the data cannot show that the budget is met"
    )
    vcpus: str | None = _option(
        "N", "the number of CPUs in each guest (default: 2 on KVM, 1 under emulation)"
    )
    cpus: str | None = _option(
        "LIST",
        "the host CPUs to measure on, such as 2,3 or 8-11 "
        "(default: performance cores of one NUMA node)",
    )
    memory: str | None = _option(
        "MIB", "the memory of each guest (default: 2048; 4096 for the full profile)"
    )
    kernel_config: str | None = _option("FILE", "a .config for kernel-build in the full profile")
    image: str | None = _option("FILE", "boot this qcow2 cloud image, which is never modified")
    explain: bool | None = _switch("add an untimed pass with perf: system calls and flame graphs")
    host_pti: str | None = _option(
        "MODE",
        "as-is (default) measures the host as it is booted; both measures it with PTI off and on; "
        "under-guests also runs the guests in each of those states",
    )
    host: list[str] | None = _option(
        "NAME", "run on this other host, over ssh; repeatable or comma-separated", many=True
    )
    hosts_file: str | None = _option("FILE", "a file with more hosts, one on each line")
    share_rounds: bool | None = _switch("divide the rounds among hosts that are alike")
    allow_reboot: bool | None = _switch("let the lab reboot the other hosts with PTI off and on")
    ssh_config: str | None = _option("FILE", "use this file instead of ~/.ssh/config")
    accel: str | None = _option("NAME", _ACCEL_HELP)
    connect: str | None = _option(
        "URI", "libvirt's connection: qemu:///embed (default), qemu:///session or qemu:///system"
    )
    seed: str | None = _option("N", "repeat an earlier run's order of boots")
    results: str | None = _option("DIR", "the run folder (default: a new dated one in results/)")
    resume: bool | None = _switch(
        "complete the run in --results, or else the latest in results/; "
        "with more --rounds or a longer --time-budget, extend it"
    )

    def __post_init__(self) -> None:
        for each in fields(self):
            # As an unset shell variable leaves it; the default would hide the mistake.
            if getattr(self, each.name) == "":
                raise InputError(f"{flag(each.name)} is empty", "give it a value, or leave it out")

    @classmethod
    def declare(cls, add_argument: Callable[..., object]) -> None:
        """For argparse's `add_argument` and pytest's `addoption` alike."""
        for each in fields(cls):
            add_argument(flag(each.name), dest=f"lab_{each.name}", default=None, **each.metadata)

    @classmethod
    def of(cls, parsed: argparse.Namespace) -> Self:
        return cls(**{each.name: getattr(parsed, f"lab_{each.name}") for each in fields(cls)})

    @classmethod
    def parse(cls, argv: Sequence[str]) -> Self:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        cls.declare(parser.add_argument)
        return cls.of(parser.parse_known_args(argv)[0])

    def argv(self) -> list[str]:
        words = []
        for each in fields(self):
            value = getattr(self, each.name)
            if value is True:
                words.append(flag(each.name))
            elif value is not None:
                values = value if isinstance(value, list) else [value]
                words += [f"{flag(each.name)}={one}" for one in values]
        return words

    def over(self, earlier: Self) -> Self:
        """These options, with `earlier` filling in what they leave out."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(earlier, **{name: v for name, v in given.items() if v is not None})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def listed(option: str, values: Sequence[str] | None) -> list[str]:
    """The items of a repeatable, comma-separated option, each once."""
    items = [item.strip() for value in values or () for item in value.split(",")]
    if values and not any(items):
        raise InputError(f"{option} is empty", "give it a value, or leave it out")
    return list(dict.fromkeys(filter(None, items)))


def choice(option: str, given: str, valid: Sequence[str]) -> str:
    if given.strip().lower() not in valid:
        raise unknown(f"{option} value", given, valid)
    return given.strip().lower()


def add_accel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--accel", metavar="NAME", default="auto", help=_ACCEL_HELP)


def wanted_accelerator(given: str) -> Accelerator | None:
    """None for `auto`: whichever works."""
    name = choice("--accel", given, ["auto", *Accelerator])
    return None if name == "auto" else Accelerator(name)


def whole_number(option: str, given: str, low: int, high: int, *, other: str = "") -> int:
    text = given.strip()
    if not (text.isascii() and text.isdigit() and len(text) < 20 and low <= int(text) <= high):
        raise InputError(
            f"{option} cannot be {given!r}", f"give a whole number from {low} to {high}{other}"
        )
    return int(text)


def amount(option: str, given: str, *, zero: bool = False) -> float:
    """A positive number; a percentage may keep its sign."""
    try:
        value = float(given.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or value < 0 or (value == 0 and not zero):
        raise InputError(f"{option} cannot be {given!r}", "give a positive number, such as 2.5")
    return value
