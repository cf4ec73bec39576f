"""The guest's kernel, its modules and the initramfs."""

import shutil
from pathlib import Path

from ptilab import paths
from ptilab.errors import InputError
from ptilab.virt.image import debian, disks
from ptilab.virt.image.cache import Layer, remove

DEFAULT = "linux-image-cloud-amd64"

_GUEST = paths.shipped("images") / "guest"
# What it takes to reach the disks and the agent's port, where the kernel has them as modules.
_BOOT_MODULES = ("virtio_pci", "virtio_blk", "virtio_console", "crc32c_generic", "ext4", "nvme")


def packaged(package: str = DEFAULT) -> Layer:
    """`vmlinuz`, its `release`, `modules/` as a tree and as `modules.img`, and `busybox`."""

    def build(folder: Path) -> None:
        work = folder / "work"
        work.mkdir()
        with debian.naming_unknown([package] if package != DEFAULT else []):
            debian.download([package, "busybox-static"], work)
        for deb in list(work.glob("*.deb")):
            debian.unpack(deb, work)
        (work / "bin/busybox").rename(folder / "busybox")
        bzimage = unpacked(work, package)
        install(bzimage, bzimage.name.removeprefix("vmlinuz-"), work, folder)

    return Layer(
        "kernel", f"Fetching {package}", (debian.SUITE, package), build, versions=("vmlinuz",)
    )


def unpacked(work: Path, package: str) -> Path:
    """The bzImage among a package's files."""
    found = [path for path in work.glob("boot/vmlinuz-*") if not path.is_symlink()]
    if len(found) != 1:
        raise InputError(f"{package} holds no kernel", "name a linux-image package")
    return found[0]


def install(bzimage: Path, release: str, work: Path, folder: Path) -> None:
    """Fill a kernel's layer from the files under `work`, and remove those."""
    modules = work / "lib/modules"
    modules.parent.mkdir(exist_ok=True)
    if not modules.exists() and (work / "usr/lib/modules").is_dir():
        (work / "usr/lib/modules").rename(modules)
    (modules / release).mkdir(parents=True, exist_ok=True)  # a kernel may have everything built in
    disks.run(["depmod", "--basedir", work, release])
    shutil.copyfile(bzimage, folder / "vmlinuz")
    modules.rename(folder / "modules")
    (folder / "release").write_text(release)
    remove(work)
    disks.make_ext4(folder / "modules", folder / "modules.img")


def release(kernel: Layer) -> str:
    return (kernel.path / "release").read_text()


def initramfs(kernel: Layer) -> Layer:
    """`initramfs`, uncompressed as it is small and unpacking is slow under emulation."""
    scripts = (_GUEST / "init", _GUEST / "agent")

    def build(folder: Path) -> None:
        tree = folder / "tree"
        for name in ("bin", "dev", "proc", "sys", "run", "root", "modules"):
            (tree / name).mkdir(parents=True)
        shutil.copy(kernel.path / "busybox", tree / "bin")
        for script in scripts:
            shutil.copyfile(script, tree / script.name)
            (tree / script.name).chmod(0o755)
        for position, module in enumerate(_load_order(kernel.path / "modules" / release(kernel))):
            name = module.name.partition(".")[0]
            (tree / "modules" / f"{position:02d}-{name}.ko").write_bytes(_uncompressed(module))
        names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
        disks.run(
            ["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", folder / "initramfs"],
            stdin=names.encode(),
            cwd=tree,
        )
        remove(tree)

    return Layer("initramfs", "Making the initramfs", (kernel, *scripts, *_BOOT_MODULES), build)


def _uncompressed(module: Path) -> bytes:
    """busybox cannot load every compression that kernels ship their modules in."""
    program = {".xz": "xz", ".zst": "zstd", ".gz": "gzip"}.get(module.suffix)
    return disks.run([program, "-dc", module]).stdout if program else module.read_bytes()


def _load_order(modules: Path) -> list[Path]:
    needs: dict[str, list[str]] = {}
    for line in (modules / "modules.dep").read_text().splitlines():
        file, _, dependencies = line.partition(":")
        name = Path(file).name.partition(".")[0].replace("-", "_")
        needs[name] = [*reversed(dependencies.split()), file]
    ordered = dict.fromkeys(file for name in _BOOT_MODULES for file in needs.get(name, ()))
    return [modules / file for file in ordered]
