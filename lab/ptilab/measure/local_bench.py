"""A bench on this machine, with its own programs and with scratch space that is then removed."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from ptilab import paths, process
from ptilab.machine import LocalMachine
from ptilab.model import Profile
from ptilab.workloads import scratch
from ptilab.workloads.base import Bench

_MEMORY = Path("/dev/shm")
_FREE_GIB = 2
_PREFIX = ".ptilab-scratch-"

Warn = Callable[[str], None]


@contextlib.contextmanager
def prepared(
    beside: Path, profile: Profile, *, disk: bool, emulated: bool, warn: Warn
) -> Iterator[Bench]:
    """The scratch disk lies in `beside`, so the user picks the storage that fio measures."""
    with contextlib.ExitStack() as stack:

        def temporary(parent: Path | None) -> Path:
            folder = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent)
            return Path(stack.enter_context(folder)).resolve()

        in_memory = os.access(_MEMORY, os.W_OK)
        if not in_memory:
            warn(f"{_MEMORY} is not writable, so the in-memory jobs use the temporary folder")
        work = temporary(beside)
        yield Bench(
            machine=LocalMachine(),
            profile=profile,
            emulated=emulated,
            cpus=len(os.sched_getaffinity(0)),
            memory_dir=str(temporary(_MEMORY if in_memory else None)),
            scratch_disk=_disk(work, profile, warn) if disk else None,
            probes_dir=_probes(work, warn),
        )


def _disk(folder: Path, profile: Profile, warn: Warn) -> str | None:
    if shutil.disk_usage(folder).free < _FREE_GIB * 2**30:
        # A tenant's machine may be serving: never come near filling its disk.
        why = f"has under {_FREE_GIB} GiB free"
    elif path := scratch.create(folder, profile):
        return str(path)
    else:
        why = scratch.why_unfit(folder)
    warn(f"fio's disk job is left out: the results folder {why}")
    return None


def _probes(folder: Path, warn: Warn) -> str | None:
    if process.which("cc") is None:
        warn("there is no C compiler (cc), so workloads that need the lab's probes are skipped")
        return None
    for source in sorted((paths.shipped("images") / "probes").glob("*.c")):
        done = process.run(["cc", "-O2", "-o", folder / source.stem, source])
        if done.returncode:
            warn(f"the probe {source.name} does not compile here: {done.last_words()}")
            return None
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        warn("the results folder is mounted noexec, so the lab's probes cannot run")
        return None
    return str(folder)
