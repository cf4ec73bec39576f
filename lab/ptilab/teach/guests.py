"""The lesson's figures, from live guests. Each step boots its own, one at a time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ptilab import paths
from ptilab.errors import CommandError
from ptilab.machine import Machine
from ptilab.model import Host, MachineFacts, PtiMode
from ptilab.run.boot import RunningBoot
from ptilab.run.lab import Lab
from ptilab.teach import tlb
from ptilab.teach.figures import CPU_MODEL, Calls, Loads, ModelBoot, Pair, State
from ptilab.virt.hypervisor import Guest
from ptilab.virt.image.stack import MEMORY_DIR
from ptilab.workloads import catalog

T = TypeVar("T")

_LOOP = f"{MEMORY_DIR}/loop"
# Jobs of images/demo/loop.c, as CALLS:PAGES:STEPS.
_BARE_CALL = "1:0:0"
_COMPUTE = "0:0:100000"
_STEPS = (0, 1_000, 10_000, 100_000, 1_000_000)
_PAGES = (0, 16, 64, 256)


@dataclass(frozen=True)
class Timing:
    turns: int
    ns: float


def compile_loop(machine: Machine) -> bytes:
    source = (paths.shipped("images") / "demo/loop.c").read_bytes()
    machine.check(["cc", "-O2", "-x", "c", "-o", _LOOP, "-"], stdin=source)
    return machine.get(_LOOP)


def time_loop(machine: Machine, seconds: float, jobs: Sequence[str]) -> list[Timing]:
    output = machine.check([_LOOP, str(seconds), *jobs]).text
    found = re.findall(r"^turns=(\d+) ns=(\d+\.\d+)$", output, re.MULTILINE)
    if len(found) != len(jobs):
        raise CommandError(f"the lesson's loop printed {output[:200]!r}", "run the lesson again")
    return [Timing(int(turns), float(ns)) for turns, ns in found]


class Guests:
    """A `figures.Source`. `doing` is told what takes the time."""

    def __init__(self, lab: Lab, doing: Callable[[str], None]) -> None:
        self._lab = lab
        self._doing = doing
        self._repeats: list[Pair[float]] = []
        # With the image's compiler but at the host's speed.
        with lab.image.on_host() as sandbox:
            self._program = compile_loop(sandbox)

    @property
    def host(self) -> Host:
        return self._lab.host

    def states(self) -> Pair[State]:
        def read(boot: RunningBoot, _compute_ns: float) -> State:
            log = _guest(boot).check(["dmesg", "--notime"]).text.splitlines()
            return State(_facts(boot), tuple(line for line in log if "tables isolation" in line))

        return self._pair("reading the kernel's log", read)

    def calls(self) -> Pair[Calls]:
        def count(boot: RunningBoot, _compute_ns: float) -> Calls:
            guest = _guest(boot)
            accelerator = self._lab.hypervisor.accelerator
            (timing,), events = tlb.counted(
                guest, accelerator, lambda: time_loop(guest, 2, [_BARE_CALL])
            )
            return Calls(timing.ns, timing.turns, events)

        return self._pair("timing getppid", count)

    def loads(self) -> Pair[Loads]:
        def sweep(boot: RunningBoot, compute_ns: float) -> Loads:
            jobs = [f"1:0:{steps}" for steps in _STEPS] + [f"1:{pages}:0" for pages in _PAGES]
            times = [timing.ns for timing in time_loop(_guest(boot), 0.6, jobs)]
            boot.measure(catalog.named("fio"))
            metrics = boot.record.measurements[0].metrics
            return Loads(
                by_work=tuple(times[: len(_STEPS)]),
                by_pages=dict(zip(_PAGES, times[len(_STEPS) :], strict=True)),
                fio_iops=next(each.value for each in metrics if each.name == "read_iops"),
                compute_ns=compute_ns,
            )

        return self._pair("running the loops, then fio", sweep)

    def model(self, name: str) -> ModelBoot:
        self._doing(f"booting {name} with pti=on")
        with self._lab.guest(name, PtiMode.ON) as boot:
            (timing,) = time_loop(self._equipped(boot), 1, [_BARE_CALL])
            return ModelBoot(name, _facts(boot), timing.ns)

    def repeats(self) -> tuple[Pair[float], ...]:
        return tuple(self._repeats)

    def _pair(self, activity: str, measure: Callable[[RunningBoot, float], T]) -> Pair[T]:
        """Every guest also times the compute loop, so that the last step has repeats to show."""
        computed, results = [], []
        for pti in (PtiMode.OFF, PtiMode.ON):
            self._doing(f"booting {CPU_MODEL} with pti={pti}")
            with self._lab.guest(CPU_MODEL, pti) as boot:
                self._doing(f"pti={pti}: {activity}")
                (timing,) = time_loop(self._equipped(boot), 0.6, [_COMPUTE])
                computed.append(timing.ns)
                results.append(measure(boot, timing.ns))
        self._repeats.append(Pair(*computed))
        return Pair(*results)

    def _equipped(self, boot: RunningBoot) -> Guest:
        guest = _guest(boot)
        guest.check(["install", "/dev/stdin", _LOOP], stdin=self._program)
        return guest


def _guest(boot: RunningBoot) -> Guest:
    assert boot.guest is not None
    return boot.guest


def _facts(boot: RunningBoot) -> MachineFacts:
    assert boot.record.facts is not None
    return boot.record.facts
