"""The options with which `report` and `compare` judge stored results."""

import argparse
from dataclasses import dataclass
from typing import Self

from ptilab.errors import InputError
from ptilab.plan.options import amount


def add_arguments(parser: argparse.ArgumentParser, default_margin: str) -> None:
    group = parser.add_argument_group("judging")
    group.add_argument(
        "--margin",
        metavar="PCT",
        help=f"the smallest change that matters, in percent (default: {default_margin})",
    )
    group.add_argument(
        "--max-slowdown",
        metavar="PCT",
        help="exit 1 where the data show a slowdown of more than PCT percent",
    )
    group.add_argument(
        "--must-settle",
        action="store_true",
        help="with --max-slowdown: also exit 1 where the data cannot show that the budget is met",
    )


@dataclass(frozen=True)
class Judging:
    margin: float  # a fraction, as is the budget
    max_slowdown: float | None
    must_settle: bool

    @classmethod
    def of(cls, args: argparse.Namespace, margin: float, max_slowdown: float | None = None) -> Self:
        """`margin` and `max_slowdown` hold where their options are not given."""
        if args.margin is not None:
            margin = amount("--margin", args.margin) / 100
        if args.max_slowdown is not None:
            max_slowdown = amount("--max-slowdown", args.max_slowdown, zero=True) / 100
        if args.must_settle and max_slowdown is None:
            raise InputError("--must-settle needs a budget", "add one, such as --max-slowdown 5")
        return cls(margin, max_slowdown, args.must_settle)
