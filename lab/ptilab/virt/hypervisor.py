"""Starts guests, and leaves nothing of them behind."""

import contextlib
import json
import os
import socket
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ptilab import paths, process
from ptilab.errors import MachineError
from ptilab.model import Accelerator, CpuModel
from ptilab.virt import connection, cpu_map, domain, leftovers, locks
from ptilab.virt.agent import AgentMachine
from ptilab.virt.console import Console
from ptilab.virt.domain import Disk, GuestSpec
from ptilab.virt.image.disks import make_overlay
from ptilab.virt.pinning import Pinning

BOOT_DEADLINE_SECONDS = 180.0

_DOCTOR = "run `ptilab doctor`"


class Guest(AgentMachine):
    """A guest that has been started. Its first command waits until it has booted."""

    def __init__(
        self,
        handle: Any,  # noqa: ANN401 (a libvirt.virDomain)
        cpu: CpuModel,
        agent: socket.socket,
        serial: socket.socket,
        started: float,
    ) -> None:
        super().__init__(agent, "the guest")
        self._handle = handle
        self._started = started
        self.serial = serial  # the console's input
        self.console = Console(serial)
        self.live_xml: str = handle.XMLDesc()
        dropped = set(domain.hidden_features(self.live_xml)) - set(cpu.disabled)
        if cpu.enabled and cpu.name not in cpu_map.models():
            # libvirt reports on named models only, so ask QEMU itself.
            first_cpu = self.qmp("query-cpus-fast")[0]["qom-path"]
            lacking = self.qmp("qom-get", path=first_cpu, property="unavailable-features")
            dropped.update(cpu_map.features().get(name, name) for name in lacking)
        self.dropped_features = tuple(sorted(dropped))

    def wait_until_ready(self, deadline: float = BOOT_DEADLINE_SECONDS) -> float:
        """Seconds from the start to the first command's answer."""
        self.script(":", timeout=deadline)
        return time.monotonic() - self._started

    def pin(self, pinning: Pinning) -> None:
        """A guest boots on any of the lab's CPUs, so that several can boot at once."""
        libvirt = connection.library()
        try:
            for vcpu, cpu in enumerate(pinning.vcpus):
                mask = (*[False] * cpu, True)
                self._handle.pinVcpuFlags(vcpu, mask, libvirt.VIR_DOMAIN_AFFECT_LIVE)
            self.live_xml = self._handle.XMLDesc()
        except libvirt.libvirtError as error:
            raise MachineError(f"the guest could not be pinned: {error}", _DOCTOR) from error

    def stop(self) -> None:
        """End QEMU now. Its files go when the block of `Hypervisor.start` ends."""
        leftovers.end_guest(self._handle.UUIDString())

    def qmp(self, command: str, **arguments: object) -> Any:  # noqa: ANN401
        """Ask QEMU's monitor."""
        import libvirt_qemu

        request = json.dumps({"execute": command, "arguments": arguments})
        return json.loads(libvirt_qemu.qemuMonitorCommand(self._handle, request, 0))["return"]


@dataclass(frozen=True)
class Hypervisor:
    accelerator: Accelerator
    uri: str

    def versions(self) -> dict[str, str]:
        link = connection.connect(self.uri)
        numbers = {"qemu": link.getVersion(), "libvirt": link.getLibVersion()}
        return {name: f"{n // 10**6}.{n // 1000 % 1000}.{n % 1000}" for name, n in numbers.items()}

    @contextlib.contextmanager
    def start(self, spec: GuestSpec) -> Iterator[Guest]:
        libvirt = connection.library()
        link = connection.connect(self.uri)
        domain.template(spec.cpu, self.accelerator)  # once a model, and no part of a boot's time
        connection.remove_logs()
        started = time.monotonic()
        identity = str(uuid.uuid4())
        handle = guest = None
        cleanup = contextlib.ExitStack()
        try:
            sockets = leftovers.guest_dir(identity)
            disks = tuple(cleanup.enter_context(_throwaway(disk, identity)) for disk in spec.disks)
            # QEMU connects to the lab's sockets, so the console is heard from its first byte.
            agent = cleanup.enter_context(_listener(sockets / "agent.sock"))
            serial = cleanup.enter_context(_listener(sockets / "console.sock"))
            xml = self._xml(replace(spec, disks=disks), identity, sockets)
            try:
                # Transient and under a new UUID, so no other domain can be touched.
                handle = link.createXML(xml, 0)
                lines = [cleanup.enter_context(each.accept()[0]) for each in (agent, serial)]
                guest = Guest(handle, spec.cpu, lines[0], lines[1], started)
            except libvirt.libvirtError as error:
                raise MachineError(
                    f"libvirt could not start {spec.cpu}: {' '.join(str(error).split())}",
                    "run `ptilab doctor`, or choose another CPU model",
                ) from error
            yield guest
        finally:
            with process.uninterrupted(), cleanup:
                # libvirt would poll until init has reaped QEMU, which can take two seconds. So the
                # lab ends it, and the embedded driver clears up meanwhile. A daemon is asked.
                if handle and self.uri != connection.EMBED:
                    with contextlib.suppress(libvirt.libvirtError):  # it may have ended by itself
                        handle.destroy()
                leftovers.end_guest(identity)
                if guest:
                    guest.console.finish()

    def _xml(self, spec: GuestSpec, identity: str, sockets: Path) -> str:
        root = domain.render(
            spec, self.accelerator, name=f"ptilab-{identity[:8]}", uuid=identity, sockets=sockets
        )
        if self.uri == connection.SYSTEM:
            self._run_as_this_user(root)
        return ElementTree.tostring(root, encoding="unicode")

    def _run_as_this_user(self, root: ElementTree.Element) -> None:
        """The system daemon would otherwise hand the user's private cache to its own account."""
        label = ElementTree.SubElement(root, "seclabel", type="static", model="dac", relabel="no")
        ElementTree.SubElement(label, "label").text = f"+{os.getuid()}:+{os.getgid()}"
        host = ElementTree.fromstring(connection.connect(self.uri).getCapabilities())
        for model in host.findall("host/secmodel/model"):
            # Their policies keep QEMU out of home folders, where the images are.
            if model.text in ("apparmor", "selinux"):
                ElementTree.SubElement(root, "seclabel", type="none", model=model.text)


@contextlib.contextmanager
def opened(accelerator: Accelerator, uri: str = connection.EMBED) -> Iterator[Hypervisor]:
    """Take the host for this lab alone, clear of what a killed one left."""
    connection.connect(uri)
    with locks.whole_host():
        leftovers.clear()
        paths.cache_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        leftovers.scratch_dir().mkdir(mode=0o700)
        try:
            yield Hypervisor(accelerator, uri)
        finally:
            with process.uninterrupted():
                leftovers.clear()


@contextlib.contextmanager
def _throwaway(disk: Disk, identity: str) -> Iterator[Disk]:
    if not disk.overlay:
        yield disk
        return
    overlay = leftovers.scratch_dir() / f"{disk.serial}-{identity[:8]}.qcow2"
    try:
        make_overlay(disk.path, disk.format, overlay)
        yield Disk(overlay, disk.serial, format="qcow2", cache="unsafe")
    finally:
        overlay.unlink(missing_ok=True)


@contextlib.contextmanager
def _listener(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(1)
        listener.settimeout(30)
        yield listener
