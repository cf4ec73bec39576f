"""The programs that the lesson times. `ptilab shell` has them too, to repeat each step."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ptilab import paths
from ptilab.errors import CommandError
from ptilab.machine import Machine
from ptilab.virt.image.stack import MEMORY_DIR, Image
from ptilab.workloads import prepared, tlb

# The lesson asks for them as well, so that one image serves it and the shell.
PACKAGES = ("strace", "linux-perf")

_FOLDER = "/usr/local/bin"


@dataclass(frozen=True)
class Timing:
    turns: int
    ns: float


def compiled(image: Image) -> dict[str, bytes]:
    """With the image's compiler, but at the host's speed."""
    source = (paths.shipped("images") / "demo/loop.c").read_bytes()
    with image.on_host() as sandbox:
        sandbox.check(["cc", "-O2", "-x", "c", "-o", f"{MEMORY_DIR}/loop", "-"], stdin=source)
        prepared.make(sandbox, tlb.PROGRAM, MEMORY_DIR)
        return {name: sandbox.get(f"{MEMORY_DIR}/{name}") for name in ("loop", "tlb")}


def install(guest: Machine, programs: Mapping[str, bytes]) -> None:
    for name, program in programs.items():
        guest.check(["install", "-D", "/dev/stdin", f"{_FOLDER}/{name}"], stdin=program)


def time_loop(guest: Machine, seconds: float, job: str) -> Timing:
    """`job` is CALLS:PAGES:STEPS, as images/demo/loop.c takes it."""
    output = guest.check([f"{_FOLDER}/loop", str(seconds), job]).text
    found = re.fullmatch(r"turns=(\d+) ns=(\d+\.\d+)\n", output)
    if found is None:
        raise CommandError(f"the lesson's loop printed {output[:200]!r}", "run the lesson again")
    return Timing(int(found[1]), float(found[2]))
