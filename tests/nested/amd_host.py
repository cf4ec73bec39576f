"""A Debian host under QEMU's emulator, whose `max` CPU has AMD-V, with ptilab's wheel installed.

Its CPUs are numbered alternately on two NUMA nodes, as on many servers with two sockets. It has no
network and no build tools: the guest image arrives in its cache, ready made.
"""

import contextlib
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from ptilab import process
from ptilab.machine import Machine
from ptilab.model import Accelerator, CpuModel, PtiMode
from ptilab.virt import cmdline, hypervisor
from ptilab.virt.domain import Disk
from ptilab.virt.image import cache, debian, disks, root
from ptilab.virt.image.cache import Layer
from ptilab.virt.image.stack import Image

PROJECT = Path(__file__).parents[2]
PACKAGES = (
    "bubblewrap",
    "libvirt-daemon-driver-qemu",
    "numactl",
    "python3-libvirt",
    "qemu-system-x86",
    "qemu-utils",
    "virtinst",
)
PYTHON = "3.11"  # Debian 12's
SITE = f"usr/local/lib/python{PYTHON}/dist-packages"
IMAGES = "root/.cache/ptilab/images"
NODES = ("0,2", "1,3")
NODE_MIB = 4096


class TwoNodes(hypervisor.Hypervisor):
    def _xml(self, *arguments):
        domain = ElementTree.fromstring(super()._xml(*arguments))
        numa = ElementTree.SubElement(domain.find("cpu"), "numa")
        for cpus in NODES:
            ElementTree.SubElement(numa, "cell", cpus=cpus, memory=str(NODE_MIB), unit="MiB")
        return ElementTree.tostring(domain, encoding="unicode")


@contextlib.contextmanager
def booted() -> Iterator[Machine]:
    with hypervisor.opened(Accelerator.TCG) as emulator:
        # The image without extra packages, which is the one that the lab inside will look for.
        _build([root.provisioned(debian.bootstrap(), emulator)])
        image = Image.of(emulator)
        disk = _root_disk(image)
        _build([*image.layers, disk])
        spec = image.guest_spec(CpuModel("max"), cmdline.build(Accelerator.TCG, PtiMode.OFF))
        root_disk = Disk(disk.path / "root.img", "root", overlay=True)
        spec = replace(spec, disks=(root_disk, *spec.disks[1:]), vcpus=4, memory_mib=2 * NODE_MIB)
        with TwoNodes(emulator.accelerator, emulator.uri).start(spec) as host:
            host.wait_until_ready()
            _install_wheel(host)
            _restore_times(host, image)
            yield host


def set_up_kvm(host: Machine) -> None:
    """The two fixes that `ptilab doctor` gives root on this host."""
    host.check(["modprobe", "kvm_amd"])
    host.check(["useradd", "--system", "--user-group", "libvirt-qemu"])


def _build(layers: list[Layer]) -> None:
    for layer in cache.missing(layers):
        cache.build(layer)


def _root_disk(image: Image) -> Layer:
    bootstrap = debian.bootstrap(PACKAGES)
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], "pytest"]

    def build(folder: Path) -> None:
        tree = folder / "tree"
        disks.untar(bootstrap.path / "root.tar", tree, "--exclude=./dev/*")
        for name in ("work", "usr/lib/modules", IMAGES):
            (tree / name).mkdir(parents=True, exist_ok=True)
        _pip_install(requirements, tree / SITE)
        process.check(["cp", "-a", *(layer.path for layer in image.layers), tree / IMAGES])
        disks.make_ext4(tree, folder / "root.img", spare_mib=3072)
        cache.remove(tree)

    inputs = (bootstrap, *image.layers, *requirements)
    return Layer("amd-host", "Making the emulated AMD host", inputs, build)


def _pip_install(arguments: list[str | Path], target: Path) -> None:
    """pip compiles each module as it installs it, which would take minutes under emulation."""
    options = ["--only-binary=:all:", f"--python-version={PYTHON}", f"--target={target}"]
    process.check([sys.executable, "-m", "pip", "install", *options, *arguments])


def _install_wheel(host: Machine) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        process.check([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", work, PROJECT])
        _pip_install(["--no-deps", *work.glob("*.whl")], work / "site")
        shutil.rmtree(work / "site/bin")  # its script names this machine's Python
        archive = process.check(["tar", "-cC", work / "site", "."]).stdout
    host.check(["tar", "-xC", f"/{SITE}"], stdin=archive)


def _restore_times(host: Machine, image: Image) -> None:
    """mke2fs keeps whole seconds, and the lab hashes a cached file whose time has changed."""
    for layer in image.layers:
        for path in filter(Path.is_file, layer.path.iterdir()):
            seconds, nanoseconds = divmod(path.stat().st_mtime_ns, 10**9)
            copy = f"/{IMAGES}/{layer.key}/{path.name}"
            host.check(["touch", f"--date=@{seconds}.{nanoseconds:09d}", copy])
