"""One boot of a guest, or one turn of the host, and the record that it leaves."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ptilab import facts
from ptilab.errors import LabError, UnavailableError
from ptilab.model import BootRecord, MachineFacts, Status
from ptilab.plan.order import Boot
from ptilab.store.folder import RunFolder, now
from ptilab.virt import console
from ptilab.virt.hypervisor import Guest
from ptilab.workloads import explain
from ptilab.workloads.base import Bench, Workload

_PANIC = re.compile(rb"Kernel panic - [^\r\n]*")


@dataclass
class Visit:
    """A running machine. What is learnt and measured gathers in `record`."""

    record: BootRecord
    guest: Guest | None = None
    bench: Bench | None = None
    # Raises unless the machine is what its configuration asks for.
    expect: Callable[[MachineFacts], None] = lambda _facts: None

    def note(self, sentence: str) -> None:
        if sentence:
            self.record = replace(self.record, notes=(*self.record.notes, sentence))

    def check_state(self) -> None:
        """Ask the machine itself what it is, and fail unless that is what was asked for."""
        assert self.bench is not None
        observed = facts.observe(self.bench.machine)
        self.record = replace(self.record, facts=observed)
        self.expect(observed)

    def measure(self, workload: Workload) -> None:
        assert self.bench is not None
        try:
            for measurement in workload.run(self.bench):
                self.record = replace(
                    self.record, measurements=(*self.record.measurements, measurement)
                )
        except UnavailableError as error:
            skipped = {**self.record.skipped_workloads, workload.name: error.cause}
            self.record = replace(self.record, skipped_workloads=skipped)
        except LabError as error:
            raise LabError(f"{workload.name} failed: {error.cause}", error.fix) from error

    def explain(self, workload: Workload) -> None:
        """The workload once more, untimed, under perf."""
        assert self.bench is not None
        if any(each.workload == workload.name for each in self.record.measurements):
            seen = tuple(explain.run(workload, self.bench, self.note))
            self.record = replace(self.record, explanations=(*self.record.explanations, *seen))


class BootError(LabError):
    """A failed boot, whose record is stored. Its text ends with the guest's last words."""

    console_tail = ""

    def __str__(self) -> str:
        heading = "\n\nThe end of the guest's console:\n" if self.console_tail else ""
        return super().__str__() + heading + self.console_tail


@contextlib.contextmanager
def recorded(folder: RunFolder, boot: Boot, beneath: MachineFacts) -> Iterator[Visit]:
    """Store the visit however it ends, unless it is interrupted: then it never happened."""
    started = time.monotonic()
    host = folder.info.host.name
    record = BootRecord(boot.index, boot.round, boot.configuration, host, Status.OK, now())
    record = replace(record, host_pti=beneath.pti, host_boot_id=beneath.boot_id)
    visit = Visit(replace(record, host_emulated=beneath.emulated))

    def save(status: Status, reason: str = "") -> bytes:
        seconds = round(time.monotonic() - started, 3)
        visit.record = replace(visit.record, status=status, reason=reason, seconds=seconds)
        said = visit.guest.console.content if visit.guest else b""
        xml = visit.guest.live_xml if visit.guest else ""
        folder.set_aside(visit.record)
        folder.save(visit.record, console=said, domain_xml=xml)
        return said

    try:
        yield visit
    except UnavailableError as error:
        save(Status.SKIPPED, error.cause)
        raise
    except BootError as error:  # of the untimed boot that this one depends on
        save(Status.FAILED, error.cause)
        raise
    except LabError as error:
        cause = error.cause
        # Its stack trace pushes this line out of the console's tail.
        if visit.guest and (panic := _PANIC.search(visit.guest.console.content)):
            cause += f" ({console.tail(panic[0])})"
        failure = BootError(cause, error.fix)
        failure.console_tail = console.tail(save(Status.FAILED, cause))
        raise failure from error
    save(Status.OK)
