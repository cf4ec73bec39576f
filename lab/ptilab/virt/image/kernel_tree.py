"""Linux's source, prepared for kernel-build. A disk of its own, so other work does without."""

from pathlib import Path

from ptilab import paths
from ptilab.virt import sandbox
from ptilab.virt.image import cache, debian, disks
from ptilab.virt.image.cache import Layer

PACKAGE = "linux-source-6.1"
MOUNT_POINT = "/usr/src/ptilab"

_PREPARE = paths.shipped("images") / "build/prepare-kernel-tree.sh"


def prepared(root: Layer) -> Layer:
    """`tree/` with `source/` and `objects/` for the host, and the same as `tree.img`."""

    def build(folder: Path) -> None:
        work, tree = folder / "work", folder / "tree"
        work.mkdir()
        debian.download([PACKAGE], work)
        debian.unpack(next(work.glob("*.deb")), work)
        disks.untar(work / f"usr/src/{PACKAGE}.tar.xz", tree, "--use-compress-program=xz -T0")
        (tree / PACKAGE).rename(tree / "source")
        cache.remove(work)
        with sandbox.opened(root.path / "tree", writable={MOUNT_POINT: tree}) as machine:
            machine.check(["sh", "-c", _PREPARE.read_text()], timeout=1800)
        disks.make_ext4(tree, folder / "tree.img")

    inputs = (debian.SUITE, PACKAGE, _PREPARE, debian.bootstrap().key)
    versions = ("tree/source/Makefile",)
    return Layer("kernel-tree", "Preparing Linux's source", inputs, build, (root,), versions)
