"""The layers that make one image, and the machines that run on it."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ptilab.machine import Machine
from ptilab.model import CpuModel
from ptilab.virt import sandbox
from ptilab.virt.domain import Disk, GuestSpec
from ptilab.virt.hypervisor import Hypervisor
from ptilab.virt.image import cache, kernel, kernel_tree, package_sets
from ptilab.virt.image.cache import Layer

# Where things are, in a guest and in the host's sandbox alike.
MEMORY_DIR = "/work"
SCRATCH_DISK = "/run/scratch"
PROBES_DIR = "/opt/ptilab/bin"
EXTRAS_DIR = "/run/extras"
NVME_DISK = "/dev/nvme0n1"  # in guests alone


@dataclass(frozen=True)
class Image:
    root: Layer
    kernel: Layer
    initramfs: Layer
    kernel_tree: Layer | None
    extras: Mapping[str, Layer] = field(default_factory=dict)  # each a folder of EXTRAS_DIR
    # The kernels that a plan names, each with its initramfs, by `Configuration.kernel_name`.
    other_kernels: Mapping[str, tuple[Layer, Layer]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, hypervisor: Hypervisor, *, packages: Iterable[str] = (), with_kernel_tree: bool = False
    ) -> Self:
        """Names the layers and builds nothing; `cache.missing(image.layers)` says what to build."""
        root_layer = package_sets.root_with(packages, hypervisor)
        kernel_layer = kernel.packaged()
        tree = kernel_tree.prepared(root_layer) if with_kernel_tree else None
        return cls(root_layer, kernel_layer, kernel.initramfs(kernel_layer), tree)

    @property
    def layers(self) -> list[Layer]:
        usual = (self.kernel, self.initramfs, self.root, self.kernel_tree)
        return [*filter(None, usual), *self.extras.values()]

    @property
    def every_layer(self) -> list[Layer]:
        """Other kernels first, so that a wrong one is refused before the root is provisioned."""
        return [*(layer for pair in self.other_kernels.values() for layer in pair), *self.layers]

    def contents(self) -> dict[str, str]:
        """Names what is measured. The initramfs only starts it, and follows from the kernel."""
        measured = (layer for layer in self.layers if layer is not self.initramfs)
        return {f"image {layer.kind}": cache.identity(layer) for layer in measured}

    def guest_spec(self, cpu: CpuModel, cmdline: str, scratch: Path | None = None) -> GuestSpec:
        disks = [
            Disk(self.root.path / "root.img", "root", overlay=True),
            Disk(self.kernel.path / "modules.img", "modules", readonly=True),
        ]
        if self.kernel_tree:
            disks.append(Disk(self.kernel_tree.path / "tree.img", "kernel-tree", readonly=True))
        for name, layer in self.extras.items():
            disks.append(Disk(layer.path / "tree.img", f"extras-{name}", readonly=True))
        if scratch:
            disks.append(Disk(scratch, "scratch", cache="none"))
        return GuestSpec(
            cpu=cpu,
            kernel=self.kernel.path / "vmlinuz",
            initramfs=self.initramfs.path / "initramfs",
            cmdline=cmdline,
            disks=tuple(disks),
        )

    def on_host(
        self,
        cpus: Sequence[int] = (),
        scratch: Path | None = None,
        *,
        memory_nodes: Sequence[int] = (),
        memory_mib: int | None = None,
    ) -> contextlib.AbstractContextManager[Machine]:
        trees = {f"{EXTRAS_DIR}/{name}": layer for name, layer in self.extras.items()}
        if self.kernel_tree:
            trees[kernel_tree.MOUNT_POINT] = self.kernel_tree
        return sandbox.opened(
            self.root.path / "tree",
            read_only={place: layer.path / "tree" for place, layer in trees.items()},
            writable={SCRATCH_DISK: scratch} if scratch else {},
            cpus=cpus,
            memory_nodes=memory_nodes,
            memory_mib=memory_mib,
        )
