"""Prints the validation table of docs/estimate.md: `python -m benchmarks.estimate`.

Calibrates on the syscall probe, runs `ptilab estimate` on other work in a guest with PTI off, and
then times that work with PTI off and on.
"""

import argparse
import io
import json
import statistics
import sys
import tarfile
from collections import defaultdict
from pathlib import Path

import ptilab
from ptilab import paths
from ptilab.machine import Machine
from ptilab.model import BootRecord, PtiMode
from ptilab.run.lab import opened
from ptilab.tenant.estimate import costs
from ptilab.tenant.estimate.activity import Activity, Means, Range
from ptilab.tenant.estimate.prediction import predict
from ptilab.workloads import syscall

SCRIPT = Path(__file__).with_name("estimate_workloads.sh")
WORKLOADS = ("dd", "fio", "find", "gcc", "fork-exec", "gzip")


def install(guest: Machine) -> None:
    package = Path(ptilab.__file__).parent
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in package.rglob("*.py"):
            tar.add(path, path.relative_to(package.parent))
        tar.add(SCRIPT, SCRIPT.name)
        tar.add(paths.shipped("images") / "probes/getppid.c", "getppid.c")
    guest.check(["tar", "x"], stdin=archive.getvalue())
    guest.check(["bash", SCRIPT.name, "prepare"])


def seconds_of(guest: Machine, name: str) -> float:
    """The best of three: the first fills the page cache, and a busy host only ever adds time."""
    command = ["bash", SCRIPT.name, "time", name]
    return min(int(guest.check(command, timeout=60).text) for _ in range(3)) / 1e6


def activity_of(guest: Machine, name: str) -> Activity:
    """The guest lacks pydantic and cannot read a run folder, so its counts are priced out here."""
    command = ["python3", "-m", "ptilab", "estimate", "--json", "--", "bash", SCRIPT.name, name]
    said = json.loads(guest.check(command, timeout=60).text)
    plain = ("faults", "context_switches", "interrupts", "seconds", "cpu_seconds")
    return Activity(
        Range(*said["syscalls"]),
        **{key: said[key] for key in plain},
        counted_by=Means(said["counted_by"]),
        finite=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="boots with PTI off, and with it on")
    rounds = parser.parse_args().rounds
    records, activities, times = [], defaultdict(list), defaultdict(list)
    with opened() as lab:
        for number in range(rounds):
            for pti in (PtiMode.OFF, PtiMode.ON)[:: -1 if number % 2 else 1]:
                with lab.guest("kvm64", pti) as boot:
                    install(boot.guest)
                    boot.measure(syscall.WORKLOAD)
                    records.append(boot.record)
                    for name in WORKLOADS:
                        times[name, pti].append(seconds_of(boot.guest, name))
                        print(f"{name}, pti={pti}: {times[name, pti][-1]:.2f} s", file=sys.stderr)
                        if pti is PtiMode.OFF:
                            activities[name].append(activity_of(boot.guest, name))
    print_table(records, activities, times)


def print_table(
    records: list[BootRecord],
    activities: dict[str, list[Activity]],
    times: dict[tuple[str, PtiMode], list[float]],
) -> None:
    prices = costs.measured(records, "these boots", emulated_here=True)
    print(f"{prices.without_pcid.nanoseconds:,.0f} ns an entry, {prices.without_pcid.source}\n")
    print("| Workload | System calls | Faults | Predicted | Measured (each round) | Inside |")
    print("|---|---:|---:|---:|---:|---|")
    for name, counted in activities.items():
        activity = sorted(counted, key=lambda each: each.seconds)[(len(counted) - 1) // 2]
        low, high = predict(activity, prices, pti=False, pcid=False).without_pcid.slowdown
        pairs = zip(times[name, PtiMode.OFF], times[name, PtiMode.ON], strict=True)
        ratios = [on / off for off, on in pairs]
        slowdown = statistics.median(ratios) - 1
        each = ", ".join(f"{ratio - 1:.0%}" for ratio in ratios)
        inside = "yes" if low <= slowdown <= high else "no"
        print(
            f"| {name} | {activity.syscalls.high:,.0f} | {activity.faults:,} "
            f"| {low:.0%} to {high:.0%} | {slowdown:.0%} ({each}) | {inside} |"
        )


if __name__ == "__main__":
    main()
