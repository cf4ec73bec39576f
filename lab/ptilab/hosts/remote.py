"""One host's part of a run, as the machine that the lab was started from drives it."""

import contextlib
from dataclasses import dataclass, replace

from ptilab.errors import LabError, MachineError, StoreError, UnavailableError
from ptilab.hosts import rebooting, session
from ptilab.hosts.messages import Done, Found, ImageKeys, Measure, Open, Stored
from ptilab.hosts.session import Session
from ptilab.hosts.ssh import Link
from ptilab.model import BootRecord, Status
from ptilab.plan import host_pti
from ptilab.plan.order import Boot
from ptilab.run import one_time_boot, progress, resume
from ptilab.run.schedule import Schedule
from ptilab.store import folder
from ptilab.store.folder import RunFolder


@dataclass(frozen=True)
class Errand:
    """All that a worker is told."""

    link: Link
    results: str
    image: ImageKeys
    uri: str
    reboots: bool


class RemoteLab:
    def __init__(self, errand: Errand, run: RunFolder) -> None:
        self.folder, self.plan = run, run.info.plan
        self.began = run.info.host_named(errand.link.name)
        self.schedule = Schedule(run, self.began.name)
        self.latest: BootRecord | None = None
        self._errand = errand
        self._probes = list(self.schedule.probes)
        self._connection = contextlib.ExitStack()
        self._talk: Session | None = None
        self._half: tuple[int, bool] | None = None  # the round and PTI state last booted for
        self._lost = False

    def why_needless(self, boot: Boot) -> str:
        return f"{self.began.name} is lost" if self._lost else self.schedule.why_needless(boot)

    def run(self, boot: Boot) -> None:
        """Have the host make this boot. Its record is stored here the moment that it ends."""
        self.latest = None
        try:
            talk = self._ready_for(boot)
        except LabError as error:
            raise self._lose(boot, error) from error
        try:
            done = talk.ask(Measure(boot), Done, lambda stored: self._store(boot, stored))
        except MachineError as error:
            raise self._lose(boot, error) from error
        if done.needless:
            raise UnavailableError(done.needless, "nothing is amiss")

    def close(self) -> None:
        self._talk = None
        self._connection.close()

    def _ready_for(self, boot: Boot) -> Session:
        link, pti = self._errand.link, host_pti.needed(boot.configuration, self.began)
        # The host's boot is the replicate too, so each half of each round gets a fresh one.
        if self._errand.reboots and self._half != (boot.round, pti):
            progress.say(f"  {link.name}: rebooting with PTI {'on' if pti else 'off'}")
            before = rebooting.observed(link).boot_id
            talk = self._talk or self._connection.enter_context(session.opened(link))
            rebooting.ask(talk, one_time_boot.cmdline(self.began.facts, pti))
            self.close()
            after = rebooting.observed(link, unless_boot=before)
            if after.pti != pti:
                raise MachineError(
                    f"it came up with PTI {'on' if after.pti else 'off'}, from {after.cmdline!r}",
                    "check that its kernel is built with page-table isolation",
                )
            self._half = (boot.round, pti)
        if self._talk is None:
            self._talk = self._connection.enter_context(session.opened(link))
            errand, info = self._errand, replace(self.folder.info, host=self.began, hosts=())
            request = Open(info, errand.image, errand.uri, tuple(self._probes), errand.reboots)
            found = self._talk.ask(request, Found).host
            resume.refuse_changed_host(self.began, replace(found, name=link.name), self.plan)
        return self._talk

    def _store(self, boot: Boot, stored: Stored) -> None:
        """A host speaks for itself alone, and for the boot that it was asked to make."""
        record = replace(stored.record, host=self.began.name)
        if record.round == 0:
            self._probes.append(record)
        elif Boot(record.index, record.round, record.configuration) == boot:
            self.latest = record
        else:
            raise MachineError("it sent the record of another boot", "run `ptilab prepare` on it")
        self.folder.set_aside(record)
        self.folder.save(record, console=stored.console, domain_xml=stored.domain_xml)

    def _lose(self, boot: Boot, error: LabError) -> LabError:
        """The other hosts go on, and `--resume` gives this one its missing boots."""
        self._lost = True
        self.close()
        cause = f"{self.began.name} was lost: {error.cause}"
        if self.latest is None:
            name, asked = self.began.name, boot.configuration
            record = BootRecord(boot.index, boot.round, asked, name, Status.FAILED, folder.now())
            with contextlib.suppress(StoreError):
                self._store(boot, Stored(replace(record, reason=cause), b"", ""))
        return MachineError(cause, error.fix)
