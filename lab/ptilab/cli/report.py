"""`ptilab report DIR`."""

import argparse
import sys
from pathlib import Path

from ptilab import text
from ptilab.report.publish import Report
from ptilab.store.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder, finished or not")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print every contrast as JSON")
    form.add_argument("--markdown", action="store_true", help="print Markdown, for a ticket")


def main(args: argparse.Namespace) -> int:
    report = Report.of(RunFolder.open(args.folder).load())
    # The verdicts go first, so that a folder that cannot be written to still gives them.
    if args.json or args.markdown:
        print(report.json() if args.json else report.markdown())
        ending = sys.stderr
    else:
        print(report.terminal(), end="\n\n")
        ending = sys.stdout
    print(text.plain(f"Report: {report.write_page(args.folder)}"), file=ending)
    return 0
