"""`ptilab doctor`."""

import argparse
import shutil
import sys

from ptilab.doctor import checks, render
from ptilab.model import Accelerator
from ptilab.virt import connection, topology
from ptilab.virt.hypervisor import Hypervisor
from ptilab.virt.image import cache
from ptilab.virt.image.stack import Image


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accel",
        choices=["auto", "kvm", "tcg"],
        default="auto",
        help="check for a run with this accelerator (default: auto)",
    )
    parser.add_argument("--cpus", metavar="LIST", help="check for a run on these host CPUs")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> int:
    wanted = None if args.accel == "auto" else Accelerator(args.accel)
    cpus = () if args.cpus is None else topology.parse(args.cpus)
    diagnosis = checks.examine(wanted, image_cached=_default_image_is_cached(), cpus=cpus)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    print(render.as_json(diagnosis) if args.json else render.as_text(diagnosis, width))
    return 1 if diagnosis.errors else 0


def _default_image_is_cached() -> bool:
    # The hypervisor would only build a layer; it has no part in a layer's name.
    try:
        image = Image.of(Hypervisor(Accelerator.TCG, connection.EMBED), with_kernel_tree=True)
    except OSError:  # a cache that cannot be read, which the check of the disk reports
        return False
    return not cache.missing(image.layers)
