"""What may be wrong with the cache when a guest or a workload fails.

A guest only sees the effect: an I/O error, a panic, a program that crashes.
"""

import shutil
from collections.abc import Iterable

from ptilab import paths
from ptilab.errors import LabError
from ptilab.virt.image import cache
from ptilab.virt.image.cache import Layer

_FULL_BELOW_BYTES = 16 * 2**20


def in_cache(layers: Iterable[Layer]) -> LabError | None:
    """Ask before the guest's overlay is removed, which frees its space. It takes some seconds."""
    folder = paths.cache_dir()
    if shutil.disk_usage(folder).free < _FULL_BELOW_BYTES:
        return LabError(
            f"the disk that holds {folder} is full, so a guest cannot write",
            "free some space there, or set XDG_CACHE_HOME to a folder elsewhere",
        )
    if damaged := [layer.key for layer in layers if not cache.verify(layer)]:
        return LabError(
            f"the cached image is damaged: {', '.join(damaged)} in {cache.directory()}",
            "run again or add --resume, which rebuilds it; `ptilab clean` removes every image",
        )
    return None
