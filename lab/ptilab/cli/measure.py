"""`ptilab measure [--workload NAME] [-- CMD]`"""

import argparse
import shlex
import sys
from pathlib import Path

from ptilab import process
from ptilab.model import Profile

_MAX_REPEATS = 1000


def _repeats(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= _MAX_REPEATS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {_MAX_REPEATS}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Run it before and after the change, then give both folders to `ptilab compare`."
    )
    parser.add_argument(
        "--workload",
        action="append",
        default=[],
        metavar="NAME",
        help="repeatable or comma-separated (default: all that this machine has the programs for)",
    )
    parser.add_argument(
        "--repeats", type=_repeats, default=5, metavar="N", help="runs of each (default: 5)"
    )
    parser.add_argument(
        "--profile",
        choices=[each.value for each in Profile],
        default=Profile.QUICK.value,
        help="how long the workloads run (default: quick)",
    )
    parser.add_argument(
        "--results", type=Path, metavar="DIR", help="a new folder (default: dated, under results/)"
    )
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="-- CMD", help="your own command, to time"
    )


def main(args: argparse.Namespace) -> int:
    from ptilab.measure.session import Request, measure
    from ptilab.store.folder import dated_path
    from ptilab.text import plain

    def say(line: str) -> None:
        print(plain(line), file=sys.stderr)

    command = tuple(args.command[1:] if args.command[:1] == ["--"] else args.command)
    workloads = tuple(name.strip() for given in args.workload for name in given.split(","))
    options = [f"--repeats={args.repeats}", f"--profile={args.profile}"]
    options += [f"--workload={name}" for name in workloads]
    request = Request(
        results=args.results or dated_path(),
        repeats=args.repeats,
        profile=Profile(args.profile),
        workloads=workloads,
        command=command,
        invocation=("ptilab", "measure", *options, *(("--", *command) if command else ())),
    )
    process.treat_signals_as_ctrl_c()
    outcome = measure(request, say)
    for warning in outcome.warnings():
        say(f"warning: {warning}")
    for line in outcome.lines():
        print(plain(line))
    folder = plain(shlex.quote(str(request.results)))
    print(f"stored in {folder}; next: ptilab compare --before FOLDER --after FOLDER")
    return 1 if outcome.failed else 0
