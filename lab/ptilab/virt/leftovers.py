"""Clears up after a lab that was killed. libvirt cannot: the embedded driver dies with the lab."""

import contextlib
import os
import select
import shutil
import signal
from pathlib import Path

from ptilab import paths

_GUEST = "guest-"


def scratch_dir() -> Path:
    """Overlays and fio's disk: in the cache, because /tmp is often memory."""
    return paths.cache_dir() / "scratch"


def guest_dir(uuid: str) -> Path:
    """For a guest's sockets. Made before the guest starts, it also notes that there may be one."""
    path = paths.runtime_dir() / f"{_GUEST}{uuid}"
    path.mkdir(mode=0o700)
    return path


def end_guest(uuid: str) -> None:
    """End the QEMU that was started with this UUID, and no other process."""
    mark = f"\0-uuid\0{uuid}\0".encode()
    for cmdline in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if mark in cmdline.read_bytes():
                _kill(int(cmdline.parent.name))
    shutil.rmtree(paths.runtime_dir() / f"{_GUEST}{uuid}", ignore_errors=True)


def _kill(pid: int) -> None:
    handle = os.pidfd_open(pid)
    try:
        for ending in (signal.SIGTERM, signal.SIGKILL):  # the first lets it close its disks
            signal.pidfd_send_signal(handle, ending)
            if select.select([handle], [], [], 10)[0]:
                return
    finally:
        os.close(handle)


def clear() -> None:
    """Only with the host's lock held: what is here then belongs to no living lab."""
    for noted in paths.runtime_dir().glob(f"{_GUEST}*"):
        end_guest(noted.name.removeprefix(_GUEST))
    shutil.rmtree(scratch_dir(), ignore_errors=True)
    for root in paths.runtime_dir().glob("virt-*"):
        if not Path("/proc", root.name.removeprefix("virt-")).exists():
            shutil.rmtree(root, ignore_errors=True)
