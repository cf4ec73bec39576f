"""What the lab itself costs, as a table: `python -m benchmarks.overhead [ROW...]`."""

import argparse

from benchmarks.overhead import boots, quiet, runs

_ROWS = {
    "qemu": boots.against_bare_qemu,
    "pair": lambda: boots.against_bare_qemu(together=2),
    "virtme": boots.against_virtme,
    "by-hand": quiet.against_by_hand,
    "cpu": quiet.host_cpu,
    "idle": quiet.idle_guest,
    "share": runs.share_of_a_run,
    "growth": runs.growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(_ROWS)}")
    names = parser.parse_args().rows or list(_ROWS)
    if unknown := set(names) - set(_ROWS):
        parser.error(f"no such row: {', '.join(unknown)}")
    print("| Measure | The lab | Against | Result |\n|---|---|---|---|")
    for name in names:
        print("| " + " | ".join(_ROWS[name]()) + " |", flush=True)


main()
