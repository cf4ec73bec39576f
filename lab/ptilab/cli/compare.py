"""`ptilab compare --before F... --after F...`"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from ptilab.errors import InputError
from ptilab.model import Direction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Reads fio, wrk, wrk2, time, redis-benchmark, pgbench, hyperfine's JSON, a column of "
        "numbers, and the folders of `ptilab measure` and `ptilab run`."
    )
    for side in ("before", "after"):
        parser.add_argument(
            f"--{side}",
            nargs="+",
            action="extend",
            required=True,
            metavar="FILE",
            help=f"outputs or run folders from {side} the change; globs, and - for standard input",
        )
    parser.add_argument(
        "--better",
        choices=[each.value for each in Direction],
        help="which way a plain column of numbers is better (default: by its heading, else lower)",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the contrasts as JSON")
    form.add_argument("--markdown", action="store_true", help="print the contrasts as Markdown")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a report to FILE")


def main(args: argparse.Namespace) -> int:
    from ptilab.compare import comparison, sides
    from ptilab.text import plain

    if [*args.before, *args.after].count(sides.STANDARD_INPUT) > 1:
        raise InputError("standard input can be read only once", "save one side to a file")
    better = Direction(args.better) if args.better else None
    before, after = (
        sides.load("before", args.before, better),
        sides.load("after", args.after, better),
    )
    sheet = comparison.compare(before, after)
    if args.html:
        comparison.write_page(sheet, args.html, [*before.sources, *after.sources])
        print(f"wrote {plain(str(args.html))}", file=sys.stderr)
    for warning in sheet.warnings:
        print(f"warning: {plain(warning)}", file=sys.stderr)
    if args.json or args.markdown:
        shown = sheet.json() if args.json else sheet.markdown()
    else:
        # A saved result keeps its warnings; a terminal has just shown them.
        shown = (replace(sheet, warnings=()) if sys.stdout.isatty() else sheet).terminal()
    # On Windows a redirected result is in a code page, which may lack a job name's letters.
    encoding = sys.stdout.encoding or "utf-8"
    print(shown.rstrip("\n").encode(encoding, errors="replace").decode(encoding))
    return 0
