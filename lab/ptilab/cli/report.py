"""`ptilab report DIR`."""

import argparse
import sys
from dataclasses import asdict, replace
from pathlib import Path

from ptilab import text
from ptilab.analysis import gate
from ptilab.cli import judging
from ptilab.report.publish import Report
from ptilab.store.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a run folder, finished or not")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print every contrast as JSON")
    form.add_argument("--markdown", action="store_true", help="print Markdown, for a ticket")
    judging.add_arguments(parser, default_margin="the run's own")


def main(args: argparse.Namespace) -> int:
    run = RunFolder.open(args.folder).load()
    plan = run.info.plan
    asked = judging.Judging.of(args, plan.margin, plan.max_slowdown)
    # A run's own gate is shown again, but only one that is asked for here sets the exit code.
    gating = args.max_slowdown is not None or args.must_settle
    plan = replace(plan, **asdict(asked)) if gating else replace(plan, margin=asked.margin)
    report = Report.of(replace(run, info=replace(run.info, plan=plan)))
    judged = gate.of_run(report.analysis) if gating else None
    # The verdicts go first, so that a folder that cannot be written to still gives them.
    if args.json or args.markdown:
        print(report.json() if args.json else report.markdown())
        ending = sys.stderr
        if judged:
            print(judged.warning or judged.summary, file=ending)
    else:
        print(report.terminal(), end="\n\n")
        ending = sys.stdout
    print(text.plain(f"Report: {report.write_page(args.folder)}"), file=ending)
    return 1 if judged and judged.failed else 0
