"""Single guests outside any run: checked like a run's, but stored nowhere."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ptilab.machine import DEFAULT_TIMEOUT, Machine
from ptilab.model import Accelerator, BootRecord, Configuration, Host, Plan, PtiMode, Status
from ptilab.process import Completed
from ptilab.run import prepare, progress
from ptilab.run.machines import Machines
from ptilab.run.visit import Visit
from ptilab.store.folder import now
from ptilab.virt import accelerator, connection, cpus, hypervisor, leftovers
from ptilab.virt.hypervisor import Hypervisor
from ptilab.virt.image import cache
from ptilab.virt.image.stack import Image
from ptilab.workloads import scratch

_MEMORY_MIB = 2048


class CheckedGuest(Machine):
    """What the `ptilab_guest` fixture gives: commands, files and facts, and no more."""

    def __init__(self, visit: Visit) -> None:
        assert visit.guest is not None
        assert visit.record.facts is not None
        self._guest = visit.guest
        self.facts = visit.record.facts
        self.emulated = visit.record.accelerator is Accelerator.TCG

    def run(
        self, argv: Sequence[str], *, stdin: bytes = b"", timeout: float = DEFAULT_TIMEOUT
    ) -> Completed:
        if isinstance(argv, str):
            raise TypeError(f'give a list of words, such as ["sh", "-c", {argv!r}]')
        return self._guest.run(argv, stdin=stdin, timeout=timeout)


@dataclass(frozen=True)
class Launcher:
    host: Host
    machines: Machines

    @contextlib.contextmanager
    def guest(
        self, cpu_model: str, pti: PtiMode, *, kernel_args: Sequence[str] = (), vcpus: int = 1
    ) -> Iterator[Visit]:
        """A booted guest, found to be what was asked for. One at a time."""
        cpu = cpus.parse(cpu_model)
        asked = Configuration(
            f"{cpu}-pti-{pti}",
            str(cpu),
            cpu=cpu,
            pti=pti,
            vcpus=vcpus,
            memory_mib=_MEMORY_MIB,
            kernel_args=tuple(kernel_args),
        )
        visit = Visit(BootRecord(0, 0, asked, self.host.name, Status.OK, now()))
        with self.machines.guest(visit, pti):
            visit.check_state()
            yield visit


@contextlib.contextmanager
def opened(
    wanted: Accelerator | None = None,
    *,
    uri: str = connection.EMBED,
    packages: Sequence[str] = (),
    with_kernel_tree: bool = False,
    with_scratch_disk: bool = False,
) -> Iterator[Launcher]:
    """Check the host, take it for this process alone, and build the image if it is not cached."""
    chosen = accelerator.choose(wanted).accelerator
    image = Image.of(Hypervisor(chosen, uri), packages=packages, with_kernel_tree=with_kernel_tree)
    host = prepare.examined_host(wanted, image, _MEMORY_MIB)
    plan = Plan(configurations=(), workloads=(), rounds=1)
    with hypervisor.opened(chosen, uri) as running:
        progress.build(cache.missing(image.layers))
        disk = scratch.create(leftovers.scratch_dir(), plan.profile) if with_scratch_disk else None
        yield Launcher(host, Machines(running, image, plan, host.facts, disk))
