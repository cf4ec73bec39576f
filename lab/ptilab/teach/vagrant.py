"""What the Vagrantfile is told, so that it chooses CPUs and kernel arguments as the lab does."""

import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from ptilab.model import Accelerator, MachineFacts, PtiMode
from ptilab.teach import box
from ptilab.virt import cmdline, cpus
from ptilab.virt.image import cache
from ptilab.virt.image.cache import Layer
from ptilab.x86.settings import LIBVIRT_MODES

_SUFFIXES = {PtiMode.OFF: "nopti", PtiMode.ON: "pti"}
_PORTS = range(20000, 30000)  # below those that Linux hands to outgoing connections


@dataclass(frozen=True)
class VagrantMachine:
    name: str
    cpu_mode: str
    cpu_model: str | None
    features: dict[str, str]  # libvirt's policy for each
    cmdline: str
    port: int  # on the host's loopback
    note: str


@dataclass(frozen=True)
class Description:
    box: str
    folder: str
    built: bool
    driver: str
    machines: tuple[VagrantMachine, ...]


def describe(layer: Layer, accelerator: Accelerator, host: MachineFacts) -> Description:
    return Description(
        box=box.name(layer),
        folder=str(layer.path),
        built=not cache.missing([layer]),
        driver="kvm" if accelerator is Accelerator.KVM else "qemu",
        machines=tuple(machines(accelerator, host)),
    )


def machines(accelerator: Accelerator, host: MachineFacts) -> Iterator[VagrantMachine]:
    for declared in cpus.declared():
        cpu, note = cpus.adapt(cpus.parse(declared.name), accelerator, host)
        mode = LIBVIRT_MODES.get(cpu.name, "custom")
        features = dict.fromkeys(cpu.enabled, "require") | dict.fromkeys(cpu.disabled, "disable")
        if features and mode != "custom":
            continue  # vagrant-libvirt takes flags only on a named model
        for pti, suffix in _SUFFIXES.items():
            name = f"{declared.name}-{suffix}"
            yield VagrantMachine(
                name=name,
                cpu_mode=mode,
                cpu_model=cpu.name if mode == "custom" else None,
                features=features,
                cmdline=cmdline.build(accelerator, pti, [f"machine={name}"]),
                # By name, so that a new file in domains/ moves no running machine's port.
                port=_PORTS[zlib.crc32(f"{os.getuid()} {name}".encode()) % len(_PORTS)],
                note=note,
            )
