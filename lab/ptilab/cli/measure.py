"""`ptilab measure [--workload NAME] [-- CMD]`"""

import argparse
import functools
import shlex
import sys
from pathlib import Path

from ptilab import process
from ptilab.model import Profile, Status

_MAX_RUNS = 1000


def _runs(text: str, least: int) -> int:
    if not text.isdecimal() or not least <= int(text) <= _MAX_RUNS:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {_MAX_RUNS}")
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
        help="what to run; repeatable or comma-separated (default: all that can run here)",
    )
    parser.add_argument(
        "--repeats",
        type=functools.partial(_runs, least=1),
        default=5,
        metavar="N",
        help="how many times to run each workload or command (default: 5)",
    )
    parser.add_argument(
        "--warmup",
        type=functools.partial(_runs, least=0),
        default=0,
        metavar="N",
        help="first run each this many times without recording it, to fill caches (default: 0)",
    )
    parser.add_argument(
        "--prepare",
        default="",
        metavar="COMMAND",
        help="a shell command to run, untimed, before every run, such as 'make clean'",
    )
    parser.add_argument(
        "--profile",
        choices=[each.value for each in Profile],
        default=Profile.QUICK.value,
        help="how long the workloads run (default: quick)",
    )
    parser.add_argument(
        "--results",
        type=Path,
        metavar="DIR",
        help="a new folder for the results (default: a dated one in results/)",
    )
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="-- CMD", help="your own command, to time"
    )


def main(args: argparse.Namespace) -> int:
    from ptilab.measure import summary
    from ptilab.measure.session import Request, measure
    from ptilab.store.folder import dated_path
    from ptilab.text import plain

    def say(line: str) -> None:
        print(plain(line), file=sys.stderr)

    command = tuple(args.command[1:] if args.command[:1] == ["--"] else args.command)
    workloads = tuple(name.strip() for given in args.workload for name in given.split(","))
    options = [f"--repeats={args.repeats}", f"--profile={args.profile}"]
    options += [f"--workload={name}" for name in workloads]
    options += [f"--warmup={args.warmup}"] if args.warmup else []
    options += [f"--prepare={args.prepare}"] if args.prepare else []
    request = Request(
        results=args.results or dated_path(),
        repeats=args.repeats,
        warmup=args.warmup,
        prepare=args.prepare,
        profile=Profile(args.profile),
        workloads=workloads,
        command=command,
        invocation=("ptilab", "measure", *options, *(("--", *command) if command else ())),
    )
    process.treat_signals_as_ctrl_c()
    record = measure(request, say)
    for warning in summary.warnings(record):
        say(f"warning: {warning}")
    for line in summary.lines(record):
        print(plain(line))
    folder = plain(shlex.quote(str(request.results)))
    print(f"stored in {folder}; next: ptilab compare --before FOLDER --after FOLDER")
    return 1 if record.status is Status.FAILED else 0
