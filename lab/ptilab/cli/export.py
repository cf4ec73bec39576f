"""`ptilab export DIR`."""

import argparse
import sys
from pathlib import Path

from ptilab import text
from ptilab.model import Status
from ptilab.report import export
from ptilab.store.folder import RunFolder

_WRITERS = {"csv": export.write_csv, "json": export.write_json}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder, finished or not")
    parser.add_argument("--format", choices=_WRITERS, default="csv", help="default: csv")


def main(args: argparse.Namespace) -> int:
    run = RunFolder.open(args.folder).load()
    failed = [
        f"{boot.configuration.label} failed in round {boot.round}"
        for boot in run.records
        if boot.status is Status.FAILED
    ]
    for line in (*run.left_out, *failed):
        print(f"left out: {text.plain(line)}", file=sys.stderr)
    _WRITERS[args.format](run, sys.stdout)
    return 0
