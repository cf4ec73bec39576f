"""fio's disk: one raw file, attached to guests uncached and opened directly on the host."""

import os
from pathlib import Path

from ptilab.errors import LabError
from ptilab.model import Profile

_MIB = {Profile.QUICK: 128, Profile.FULL: 1024}


def create(folder: Path, profile: Profile, name: str = "scratch.raw") -> Path | None:
    """None where the folder's file system has no direct I/O, without which reads hit the cache."""
    path = folder / name
    try:
        with path.open("xb") as stream:
            # Real data: a merely allocated extent reads as zeros without touching the disk.
            for _ in range(_MIB[profile]):
                stream.write(os.urandom(2**20))
            stream.flush()
            os.fsync(stream.fileno())
    except OSError as error:
        path.unlink(missing_ok=True)
        raise LabError(
            f"cannot write fio's scratch file in {folder}: {error.strerror}",
            f"free {_MIB[profile]} MiB there",
        ) from error
    try:
        os.close(os.open(path, os.O_RDWR | os.O_DIRECT))
    except OSError:
        path.unlink()
        return None
    return path
