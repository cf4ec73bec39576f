"""Runs the lab as its users do, and looks for what it left."""

import contextlib
import signal
import subprocess
import sys
from pathlib import Path

from ptilab import paths

TOP = Path(__file__).parents[2]
PYTEST_LAB = [sys.executable, "-m", "pytest", str(TOP / "lab"), "-p", "no:cacheprovider"]
PTILAB = [sys.executable, "-m", "ptilab"]


def run(argv, **options):
    return subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)


def started(argv):
    return subprocess.Popen(
        argv,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def our_qemus():
    """The ids of the QEMU processes that talk to this user's lab."""
    mark = f"path={paths.runtime_dir()}/guest-".encode()
    found = []
    for cmdline in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if mark in cmdline.read_bytes():
                found.append(int(cmdline.parent.name))
    return found


def overlays():
    return sorted(paths.cache_dir().glob("scratch/*"))
