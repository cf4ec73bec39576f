"""Prints the validation table of docs/validation.md: `python -m benchmarks.estimate held-back`.

Two guests, with PTI off and on, take turns: first at the probes that calibrate the estimate, then
at other work. `ptilab estimate` counts that work in the guest with PTI off, and its prediction is
set beside the measured slowdown.
"""

import argparse
import io
import json
import statistics
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

import ptilab
from ptilab import paths
from ptilab.counting.prediction import Range
from ptilab.estimate import costs
from ptilab.estimate.activity import Activity, Means
from ptilab.estimate.prediction import predict
from ptilab.estimate.refill import Refill
from ptilab.machine import Machine
from ptilab.model import Plan, PtiMode, Run, RunInfo
from ptilab.run import lab
from ptilab.teach import instruments
from ptilab.workloads import catalog, turns

SCRIPT = Path(__file__).with_name("estimate_workloads.sh")
HALVES = {
    "fitted": ("dd", "fio", "find", "gcc", "fork-exec", "gzip"),
    "held-back": ("pipe", "tar", "grep", "python", "make", "perl"),
}
TURNS = 4
PLAN = Plan(configurations=(), workloads=(costs.CALIBRATION,), rounds=1, in_turns=True)


@dataclass(frozen=True)
class Trial:
    """One workload in one pair of boots."""

    activity: Activity
    refill: Refill
    slowdown: float


@dataclass(frozen=True)
class Round:
    calibration: Run
    trials: dict[str, Trial]


def install(machine: Machine, folder: str = ".") -> None:
    """Copy ptilab and the workloads into `folder`, and prepare the workloads there."""
    package = Path(ptilab.__file__).parent
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in package.rglob("*.py"):
            tar.add(path, path.relative_to(package.parent))
        tar.add(SCRIPT, SCRIPT.name)
        tar.add(paths.shipped("images") / "probes/getppid.c", "getppid.c")
    machine.check(["tar", "x", "--no-same-owner", "-C", folder], stdin=archive.getvalue())
    machine.check(["env", "-C", folder, "bash", SCRIPT.name, "prepare"])


def timing(guest: Machine, name: str, into: list[int]) -> Iterator[None]:
    guest.check(["bash", SCRIPT.name, name], timeout=60)  # fills the page cache
    for _ in range(TURNS):
        yield
        into.append(int(guest.check(["bash", SCRIPT.name, "time", name], timeout=60).text))


def counted(guest: Machine, name: str) -> tuple[Activity, Refill]:
    """The guest lacks pydantic and cannot read a run folder, so its counts are priced out here."""
    command = ["python3", "-m", "ptilab", "estimate", "--json", "--", "bash", SCRIPT.name, name]
    said = json.loads(guest.check(command, timeout=120).text)
    plain = ("faults", "context_switches", "interrupts", "seconds", "cpu_seconds")
    activity = Activity(
        Range(*said["syscalls"]),
        **{key: said[key] for key in plain},
        starts=said["program_starts"],
        counted_by=Means(said["counted_by"]),
        finite=True,
    )
    return activity, Refill(said["refill"]["ns_per_page"], said["refill"]["source"])


def one_round(opened: lab.Lab, names: tuple[str, ...]) -> Round:
    with opened.guests([lab.single("kvm64", pti) for pti in (PtiMode.OFF, PtiMode.ON)]) as pair:
        for boot in pair:
            install(boot.machine)
        turns.take(boot.measuring(catalog.named(costs.CALIBRATION)) for boot in pair)
        for boot in pair:
            if boot.error:
                raise boot.error
        trials = {}
        for name in names:
            off, on = [], []
            turns.take([timing(pair[0].machine, name, off), timing(pair[1].machine, name, on)])
            ratio = statistics.median(new / old for old, new in zip(off, on, strict=True))
            trials[name] = Trial(*counted(pair[0].machine, name), ratio - 1)
            print(f"{name}: {ratio - 1:+.0%}", file=sys.stderr)
        records = tuple(replace(boot.finished(), round=1) for boot in pair)
        return Round(Run(RunInfo(PLAN, 0, opened.host, "", (), ""), records), trials)


def print_table(rounds: list[Round]) -> None:
    """Each round is priced by its own calibration, and the table has the rounds' medians."""
    prices = [
        costs.measured([each.calibration], "the round", emulated_here=True) for each in rounds
    ]
    for each in prices:
        print(each.without_pcid)
    print(
        "\n| Workload | System calls | Faults | Predicted | Ends apart "
        "| Measured (each round) | Inside |\n|---|---:|---:|---:|---:|---:|---|"
    )
    for name in rounds[0].trials:
        trials = [each.trials[name] for each in rounds]
        ranges = (
            predict(each.activity, its, each.refill, pti=False, pcid=False).without_pcid.slowdown
            for each, its in zip(trials, prices, strict=True)
        )
        low, high = map(statistics.median, zip(*ranges, strict=True))
        slowdown = statistics.median(each.slowdown for each in trials)
        each_round = ", ".join(f"{each.slowdown:.0%}" for each in trials)
        activity = trials[0].activity
        print(
            f"| {name} | {activity.syscalls.high:,.0f} | {activity.faults:,} "
            f"| {low:.0%} to {high:.0%} | {high / low:.1f}x | {slowdown:.0%} ({each_round}) "
            f"| {'yes' if low <= slowdown <= high else 'no'} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=HALVES, help="which six workloads")
    parser.add_argument("--rounds", type=int, default=3, help="pairs of boots")
    parser.add_argument("--keep", type=Path, help="a JSON file of rounds, to read and to add to")
    args = parser.parse_args()
    stored = TypeAdapter(list[Round])
    kept = args.keep and args.keep.exists()
    rounds = stored.validate_json(args.keep.read_bytes()) if kept else []
    if len(rounds) < args.rounds:
        with lab.opened(PLAN, packages=instruments.PACKAGES) as opened:
            while len(rounds) < args.rounds:
                rounds.append(one_round(opened, HALVES[args.half]))
                if args.keep:
                    args.keep.write_bytes(stored.dump_json(rounds))
    print_table(rounds)


if __name__ == "__main__":
    main()
