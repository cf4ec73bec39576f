"""What the commands that boot single guests share."""

import argparse
import contextlib

from ptilab import process
from ptilab.plan import options
from ptilab.run import launcher


def add_accel(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--accel", metavar="NAME", default="auto", help="auto (default), kvm, tcg")


def opened(accel: str = "auto") -> contextlib.AbstractContextManager[launcher.Launcher]:
    wanted = options.wanted_accelerator(accel)
    process.treat_signals_as_ctrl_c()
    return launcher.opened(wanted)
