"""What some workloads need beyond Debian's packages. Each is a disk that is made without a boot."""

from collections.abc import Sequence
from pathlib import Path

from ptilab import process
from ptilab.virt import sandbox
from ptilab.virt.image import cache, disks
from ptilab.virt.image.cache import Layer
from ptilab.workloads import mongodb, prepared
from ptilab.workloads.base import FILES, Workload

MONGODB = "mongodb=8.0"

_OUTPUT = "/run/output"


def layers(root: Layer, workloads: Sequence[Workload]) -> dict[str, Layer]:
    """By the name of their folder in `Bench.extras_dir`. Each holds `tree/` and `tree.img`."""
    found = {}
    if names := sorted({name for each in workloads for name in each.prepares}):
        found[prepared.LAYER] = _prepared(root, names)
    if any(each.needs_mongodb for each in workloads):
        activity, server = "Fetching MongoDB from conda-forge", "tree/bin/mongod"
        layer = Layer("mongodb", activity, (MONGODB,), _fetch_mongodb, versions=(server,))
        # Without it the workload is skipped, and says what to install.
        if process.which("micromamba") or not cache.missing([layer]):
            found[mongodb.LAYER] = layer
    return found


def _prepared(root: Layer, names: Sequence[str]) -> Layer:
    def build(folder: Path) -> None:
        tree = folder / "tree"
        tree.mkdir()
        with sandbox.opened(root.path / "tree", writable={_OUTPUT: tree}) as machine:
            for name in names:
                prepared.make(machine, name, _OUTPUT)
        disks.make_ext4(tree, folder / "tree.img")

    sources = (prepared.HEADER, *(FILES / name for name in names))
    return Layer("prepared", "Preparing the workloads' programs and data", (root, *sources), build)


def _fetch_mongodb(folder: Path) -> None:
    tree, downloads = folder / "tree", folder / "downloads"
    create = ["micromamba", "create", "--yes", "--quiet", "--always-copy", f"--prefix={tree}"]
    process.check(
        [*create, "--override-channels", "--channel=conda-forge", MONGODB],
        # micromamba lists each environment in the home folder, and this one is none of the user's.
        env={"CONDA_PKGS_DIRS": str(downloads), "MAMBA_REGISTER_ENVS": "false"},
        fix="check the network and micromamba's settings, or leave out the workload mongodb",
    )
    cache.remove(downloads)
    (tree / "bin/mongos").unlink(missing_ok=True)
    disks.make_ext4(tree, folder / "tree.img")
