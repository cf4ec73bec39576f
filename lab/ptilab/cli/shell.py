"""`ptilab shell`."""

import argparse
import re
import sys

from ptilab.cli import launching
from ptilab.model import PtiMode
from ptilab.plan import options
from ptilab.run.progress import say
from ptilab.teach import shell
from ptilab.teach.figures import CPU_MODEL
from ptilab.text import yes
from ptilab.virt import cpus
from ptilab.virt.image.stack import PROBES_DIR

_SCRIPT_SECONDS = 24 * 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cpu-model",
        metavar="MODEL",
        default=CPU_MODEL,
        help="a libvirt CPU model or `host`, with flags after colons (default: %(default)s)",
    )
    parser.add_argument("--pti", metavar="MODE", default="on", help="off, auto or on (default)")
    launching.add_accel(parser)
    parser.epilog = "Where standard input is not a terminal, the guest runs it as a bash script."


def main(args: argparse.Namespace) -> int:
    cpu = cpus.parse(args.cpu_model)
    pti = PtiMode(options.choice("--pti", args.pti, [PtiMode.OFF, PtiMode.AUTO, PtiMode.ON]))
    with launching.opened(args.accel) as lab:
        say(f"Booting {cpu} with pti={pti} ...")
        with lab.guest(args.cpu_model, pti) as visit:
            guest, record = visit.guest, visit.record
            assert guest
            assert record.facts
            if record.cpu and record.cpu != cpu:
                say(f"On this host {cpu} runs as {record.cpu}.")
            lost = " (this host cannot give it)" if "pcid" in record.dropped_features else ""
            facts = record.facts
            say(f"The guest shows PTI: {yes(facts.pti)}, PCID: {yes(facts.pcid)}{lost}.")
            if not sys.stdin.isatty():
                guest.put("/run/script", sys.stdin.buffer.read())
                bash = f"cd; PATH=$PATH:{PROBES_DIR} exec bash /run/script"
                done = guest.run(["sh", "-c", bash], timeout=_SCRIPT_SECONDS)
                sys.stdout.buffer.write(done.stdout)
                sys.stderr.buffer.write(done.stderr)
                return done.returncode
            say("It has no network. `exit` or Ctrl-] removes it, with all that you changed.")
            name = re.sub(r"\W+", "-", f"{cpu.name}-{'pti' if facts.pti else 'nopti'}")
            shell.attach(guest, name, sys.stdin.fileno(), sys.stdout.fileno())
    say("The guest is removed.")
    return 0
