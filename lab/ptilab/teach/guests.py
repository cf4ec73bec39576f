"""The lesson's figures, live. Each step boots two guests of its own, which take turns."""

import contextlib
import statistics
from collections.abc import Callable, Iterator
from typing import TypeVar

from ptilab.model import Configuration, Host, MachineKind, Plan, PtiMode
from ptilab.run.boot import RunningBoot
from ptilab.run.lab import Lab, single
from ptilab.teach import flushes, probes
from ptilab.teach.figures import CPU_MODEL, Calls, Count, Loads, ModelBoot, Pair, State, Turns
from ptilab.workloads import catalog, tlb, turns

T = TypeVar("T")

PLAN = Plan(configurations=(), workloads=(tlb.NAME,), rounds=1, in_turns=True)

# Jobs of images/demo/loop.c, as CALLS:PAGES:STEPS.
_BARE_CALL = "1:0:0"
_COMPUTE = "0:0:100000"
_STEPS = (0, 1_000, 10_000, 100_000, 1_000_000)
_PAGES = (0, 16, 64, 256)
_TURNS = 8
_TURN_SECONDS = 0.08
_COUNTED_TURN_SECONDS = 0.25  # long, so that starting the loop adds little to the count


class Guests:
    """A `figures.Source`, on a lab that was opened for `PLAN`. `doing` is told what takes time."""

    def __init__(self, lab: Lab, doing: Callable[[str], None]) -> None:
        self._lab = lab
        self._doing = doing
        self._computed: list[Turns] = []
        self._programs = probes.compiled(lab.image)

    @property
    def host(self) -> Host:
        return self._lab.host

    def states(self) -> Pair[State]:
        def read(boot: RunningBoot) -> State:
            log = boot.machine.check(["dmesg", "--notime"]).text.splitlines()
            return State(boot.facts, tuple(line for line in log if "tables isolation" in line))

        with self._pair("reading the kernel's log") as pair:
            return Pair(*map(read, pair))

    def calls(self) -> Pair[Calls]:
        def count(boot: RunningBoot) -> Calls:
            assert boot.guest
            timing, events = flushes.counted(
                boot.guest,
                self._lab.hypervisor.accelerator,
                lambda: probes.time_loop(boot.machine, _COUNTED_TURN_SECONDS, _BARE_CALL),
            )
            return Calls(timing.ns, timing.turns, events)

        with self._pair("timing getppid") as pair:
            return Pair(*map(_total, _in_turns(pair, count)))

    def loads(self) -> Loads:
        with self._pair("running the loops, then fio") as pair:
            return Loads(
                by_work=tuple(_loop(pair, f"1:0:{steps}") for steps in _STEPS),
                by_pages={pages: _loop(pair, f"1:{pages}:0") for pages in _PAGES},
                fio=_fio(pair),
                compute=self._computed[-1],
            )

    def refill(self) -> dict[int, float]:
        self._doing("timing this machine's TLB")
        with self._lab.guests([Configuration("host", "host", MachineKind.HOST)]) as (host,):
            return tlb.measure(host.bench, "ordinary").ns_per_page

    def model(self, name: str) -> ModelBoot:
        self._doing(f"booting {name} with pti=on")
        with self._lab.guest(name, PtiMode.ON) as boot:
            probes.install(boot.machine, self._programs)
            return ModelBoot(name, boot.facts, probes.time_loop(boot.machine, 1, _BARE_CALL).ns)

    def repeats(self) -> tuple[Pair[float], ...]:
        return tuple(each.typical for each in self._computed)

    @contextlib.contextmanager
    def _pair(self, activity: str) -> Iterator[Pair[RunningBoot]]:
        """Every pair also times the compute loop, so that the last step has repeats to show."""
        self._doing(f"booting two {CPU_MODEL} guests, with pti=off and pti=on")
        asked = [single(CPU_MODEL, pti) for pti in (PtiMode.OFF, PtiMode.ON)]
        with self._lab.guests(asked) as running:
            self._doing(activity)
            pair = Pair(*running)
            for boot in pair:
                probes.install(boot.machine, self._programs)
            self._computed.append(_loop(pair, _COMPUTE))
            yield pair


def _in_turns(pair: Pair[RunningBoot], measure: Callable[[RunningBoot], T]) -> Pair[list[T]]:
    results: Pair[list[T]] = Pair([], [])

    def player(boot: RunningBoot, into: list[T]) -> Iterator[None]:
        for _ in range(_TURNS):
            into.append(measure(boot))
            yield

    turns.take(map(player, pair, results))
    return results


def _loop(pair: Pair[RunningBoot], job: str) -> Turns:
    off, on = _in_turns(pair, lambda boot: probes.time_loop(boot.machine, _TURN_SECONDS, job).ns)
    return Turns(tuple(off), tuple(on))


def _fio(pair: Pair[RunningBoot]) -> Turns:
    turns.take(boot.measuring(catalog.named("fio:memory")) for boot in pair)
    for boot in pair:
        if boot.error:
            raise boot.error
    off, on = (tuple(1e9 / iops for iops in boot.record.measurements[0].slices) for boot in pair)
    return Turns(off, on)


def _total(each_turn: list[Calls]) -> Calls:
    counts = [each.tlb for each in each_turn if each.tlb]
    # perf may count nothing in a turn, and another counter then takes its place.
    whole = len(counts) == len(each_turn) and len({each.counter for each in counts}) == 1
    return Calls(
        statistics.median(each.ns for each in each_turn),
        sum(each.calls for each in each_turn),
        Count(counts[0].counter, sum(each.events for each in counts)) if whole else None,
    )
