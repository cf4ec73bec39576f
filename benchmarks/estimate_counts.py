"""Holds `ptilab estimate` against counted page walks: `python -m benchmarks.estimate_counts HALF`.

The estimate cannot see how many pages are looked up again for each entry into the kernel, so it
takes that number from the time between entries. Here a counted guest gives the entries and the
walks of each workload, and the host gives the time for the same programs.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from benchmarks.estimate import HALVES, SCRIPT, install
from ptilab.counting.counters import UNFAVOURABLE, USUAL
from ptilab.counting.prediction import Range
from ptilab.estimate import refill
from ptilab.estimate.prediction import ON_HARDWARE
from ptilab.model import PageWalks, PtiMode
from ptilab.run import counting, lab
from ptilab.teach import instruments
from ptilab.virt.image.stack import MEMORY_DIR

WORKLOADS = {
    "fitted": (*HALVES["fitted"], "small-writes", "sort", "checksums", "shell-loop"),
    "held-back": HALVES["held-back"],
}
HOST_RUNS = 15  # the fastest counts, as other work on the host only adds time


@dataclass(frozen=True)
class Counted:
    entries: float
    walks: PageWalks
    unfavourable_walks: PageWalks
    host_seconds: float


def script(*arguments: str) -> list[str]:
    return ["env", "-C", MEMORY_DIR, "bash", SCRIPT.name, *arguments]


def count(names: tuple[str, ...]) -> dict[str, Counted]:
    """Starting the script is taken off both the counts and the times."""
    names = ("nothing", *names)
    readings, seconds = {}, {}
    with lab.opened(packages=instruments.PACKAGES) as opened:
        with opened.image.on_host() as host:
            install(host, MEMORY_DIR)
            for name in names:
                runs = (int(host.check(script("time", name)).text) for _ in range(HOST_RUNS))
                seconds[name] = min(runs) / 1e6
        with counting.guest(opened, lab.single("kvm64", PtiMode.AUTO)) as guest:
            install(guest.boot.machine, MEMORY_DIR)
            for name in names:
                guest.boot.machine.check(script(name))  # fills the page cache
                _, readings[name] = guest.count(script(name))
    results = {}
    for name in names[1:]:
        own = readings[name].since(readings["nothing"])
        results[name] = Counted(
            own.events["kernel_entries"],
            own.walks[USUAL],
            own.walks[UNFAVOURABLE],
            seconds[name] - seconds["nothing"],
        )
    return results


def print_table(results: dict[str, Counted]) -> None:
    """The counted pages span the usual TLB and the unfavourable one. Both must be inside."""
    page = refill.measure(emulated=False)
    print("| Workload | ns between entries | Pages: estimated | Counted | Inside |")
    print("|---|---:|---:|---:|---|")
    for name, counted in results.items():
        between = 1e9 * counted.host_seconds / counted.entries
        low, high = ON_HARDWARE.pages(Range(between, between), page)
        least, most = Range.spanning(
            (walks.no_pcid - walks.no_pti_no_pcid) / counted.entries
            for walks in (counted.walks, counted.unfavourable_walks)
        )
        inside = "yes" if low <= least and most <= high else "no"
        print(
            f"| {name} | {between:,.0f} | {low:.0f} to {high:.0f} | {least:.0f} to {most:.0f} "
            f"| {inside} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=WORKLOADS, help="which workloads")
    parser.add_argument("--keep", type=Path, help="a JSON file of the counts, to read or to write")
    args = parser.parse_args()
    stored = TypeAdapter(dict[str, Counted])
    if args.keep and args.keep.exists():
        results = stored.validate_json(args.keep.read_bytes())
    else:
        results = count(WORKLOADS[args.half])
        if args.keep:
            args.keep.write_bytes(stored.dump_json(results))
    print_table(results)


if __name__ == "__main__":
    main()
