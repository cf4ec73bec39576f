"""The root file system: Debian, provisioned by cloud-init in one real boot."""

import shutil
import uuid
from pathlib import Path

from ptilab import paths
from ptilab.errors import LabError
from ptilab.model import CpuModel, PtiMode
from ptilab.virt import cmdline, console
from ptilab.virt.domain import Disk, GuestSpec
from ptilab.virt.hypervisor import Hypervisor
from ptilab.virt.image import cache, disks, kernel
from ptilab.virt.image.cache import Layer

PROOF = "etc/ptilab-provisioned"

_IMAGES = paths.shipped("images")
_CLOUD_INIT = _IMAGES / "cloud-init"
_MOUNT_POINTS = ("work", "usr/lib/modules", "usr/src/ptilab")


def provisioned(debian: Layer, hypervisor: Hypervisor) -> Layer:
    """`root.img` for guests, and the same files in `tree/` for the host."""
    probes = sorted((_IMAGES / "probes").glob("*.[ch]"))
    boot_kernel = kernel.packaged()
    initramfs = kernel.initramfs(boot_kernel)

    def build(folder: Path) -> None:
        tree, image, seed = folder / "tree", folder / "root.img", folder / "seed"
        disks.untar(debian.path / "root.tar", tree, "--exclude=./dev/*")
        for name in (*_MOUNT_POINTS, "opt/ptilab/probes"):
            (tree / name).mkdir(parents=True, exist_ok=True)
        for probe in probes:
            shutil.copy(probe, tree / "opt/ptilab/probes")
        shutil.copy(_CLOUD_INIT / "cloud.cfg", tree / "etc/cloud")
        (tree / "etc/resolv.conf").unlink(missing_ok=True)  # mmdebstrap copied the host's
        disks.make_ext4(tree, image, spare_mib=512)
        cache.remove(tree)

        instance = f"ptilab-{uuid.uuid4()}"
        seed.mkdir()
        shutil.copy(_CLOUD_INIT / "user-data", seed)
        (seed / "meta-data").write_text(f"instance-id: {instance}\n")
        disks.make_seed(seed, folder / "seed.iso")
        spec = GuestSpec(
            cpu=CpuModel("kvm64"),  # the plainest model, so nothing made here needs more
            kernel=boot_kernel.path / "vmlinuz",
            initramfs=initramfs.path / "initramfs",
            cmdline=cmdline.build(hypervisor.accelerator, PtiMode.OFF, ["network-config=disabled"]),
            disks=(
                Disk(image, "root"),
                Disk(boot_kernel.path / "modules.img", "modules", readonly=True),
                Disk(folder / "seed.iso", "seed", readonly=True),
            ),
        )
        said = _boot_cloud_init(hypervisor, spec)
        (folder / "cloud-init.log").write_text(said)

        disks.dump_ext4(image, tree)
        proof = tree / PROOF
        if not proof.is_file() or proof.read_text().strip() != instance:
            raise LabError(
                f"cloud-init did not run all of its user data:\n{console.tail(said.encode(), 15)}",
                f"check {_CLOUD_INIT / 'user-data'} and the probes that it compiles",
            )

    inputs: tuple[Layer | Path, ...] = (
        debian,
        boot_kernel,
        *sorted(_CLOUD_INIT.iterdir()),
        *probes,
    )
    installed = ("tree/var/lib/dpkg/status",)
    return Layer("root", "Provisioning with cloud-init", inputs, build, (initramfs,), installed)


def _boot_cloud_init(hypervisor: Hypervisor, spec: GuestSpec) -> str:
    with hypervisor.start(spec) as guest:
        try:
            guest.wait_until_ready()
            done = guest.run(["sh", "-c", (_CLOUD_INIT / "provision.sh").read_text()], timeout=900)
            guest.check(["mount", "-o", "remount,ro", "/"])
        except LabError as error:
            last = console.tail(guest.console.content, 15)
            raise LabError(f"provisioning failed: {error.cause}\n{last}", error.fix) from error
    return done.text + done.error_text
