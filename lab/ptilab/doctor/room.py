"""Free disk and memory."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ptilab.doctor.system import System
from ptilab.model import Finding, Severity
from ptilab.virt.topology import written
from ptilab.workloads import scratch

_CACHE_GB = 6  # every image and the scratch disk
_SMALLEST_IMAGE_GB = 1  # below this, no image can be built
_SCRATCH_GB = 2  # with the image built: the scratch disk, and what a guest writes
_QEMU_MIB = 512  # QEMU and the lab themselves, beside the guest's memory
# A node has no MemAvailable of its own.
_RECLAIMABLE = re.compile(r" (?:MemFree|Active\(file\)|Inactive\(file\)|SReclaimable):\s*(\d+)")
_MOVE = "or set XDG_CACHE_HOME to a folder elsewhere"


def _nearest(cache: Path) -> Path:
    """The cache may not exist yet, and asking must not create it."""
    return next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))  # noqa: PTH110


def disk(cache: Path, *, image_cached: bool) -> Finding:
    nearest = _nearest(cache)
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        return Finding(
            "disk",
            Severity.ERROR,
            f"cannot write to the cache {cache}",
            f"make {nearest} a folder that you may write to, {_MOVE}",
        )
    free = shutil.disk_usage(nearest).free / 1e9
    wanted = _SCRATCH_GB if image_cached else _CACHE_GB
    message = f"{free:.1f} GB free for {cache}"
    if free >= wanted:
        return Finding("disk", Severity.OK, message)
    hopeless = free < _SMALLEST_IMAGE_GB and not image_cached
    return Finding(
        "disk",
        Severity.ERROR if hopeless else Severity.WARNING,
        f"only {message}; the lab takes about {wanted} GB",
        f"free some space there, {_MOVE}",
    )


def direct_reads(cache: Path) -> Iterator[Finding]:
    with contextlib.suppress(OSError):  # a full or closed folder, which `disk` reports
        if why := scratch.why_unfit(_nearest(cache)):
            yield Finding(
                "scratch",
                Severity.WARNING,
                f"the cache {why}, so fio's disk job is left out",
                "set XDG_CACHE_HOME to a folder on a disk, with a file system such as ext4 or XFS",
            )


def available_mib(system: System | None = None, nodes: Sequence[int] = ()) -> int:
    """With `nodes`, for work whose memory is bound to those NUMA nodes."""
    system = system or System(Path("/"))
    meminfo = system.read("proc/meminfo")

    def mib(key: str) -> int:
        found = re.search(rf"^{key}:\s*(\d+)", meminfo, re.MULTILINE)
        return int(found[1]) // 1024 if found else 0

    available = mib("MemAvailable") or mib("MemFree")
    # In a container /proc/meminfo speaks of the whole machine.
    limit = system.read("sys/fs/cgroup/memory.max")
    if limit.isdecimal():
        available = min(available, int(limit) // 2**20)
    if nodes:
        of_nodes = "\n".join(system.read(f"sys/devices/system/node/node{n}/meminfo") for n in nodes)
        available = min(available, sum(map(int, _RECLAIMABLE.findall(of_nodes))) // 1024)
    return available


def memory(system: System, guest_mib: int, nodes: Sequence[int]) -> Finding:
    available = available_mib(system, nodes)
    where = f" on NUMA node {written(nodes)}" if nodes else ""
    message = f"{available} MiB available{where}, for guests of {guest_mib} MiB each"
    if available >= guest_mib + _QEMU_MIB:
        return Finding("memory", Severity.OK, message)
    # A guest's memory is taken only as it is touched, so a shortage may pass unnoticed.
    return Finding(
        "memory",
        Severity.WARNING,
        f"only {message}; swapping would spoil the timings",
        f"close other programs or add memory, until {guest_mib + _QEMU_MIB} MiB are available",
    )
