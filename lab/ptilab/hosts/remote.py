"""One host's part of a run, as the machine that the lab was started from drives it."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ptilab.errors import LabError, MachineError, StoreError
from ptilab.hosts import rebooting, session
from ptilab.hosts.messages import Done, Found, ImageKeys, Measure, Open, Stored
from ptilab.hosts.session import Session
from ptilab.hosts.ssh import Link
from ptilab.model import BootRecord, Status
from ptilab.plan import host_pti
from ptilab.plan.order import Boot
from ptilab.run import one_time_boot, progress, resume
from ptilab.run.schedule import Assignment, Outcome
from ptilab.store import folder
from ptilab.store.folder import RunFolder
from ptilab.text import plain


@dataclass(frozen=True)
class Errand:
    """All that a worker is told."""

    link: Link
    results: str
    image: ImageKeys
    uri: str
    reboots: bool


class RemoteRunner:
    def __init__(self, errand: Errand, run: RunFolder) -> None:
        self.folder, self.plan = run, run.info.plan
        self.began = run.info.host_named(errand.link.name)
        self._errand = errand
        self._probes = list(run.load(host=self.began.name).probes)
        self._connection = contextlib.ExitStack()
        self._talk: Session | None = None
        self._half: tuple[int, bool] | None = None  # the round and PTI state last booted for
        self._lost = False

    def run(self, wanted: Sequence[Assignment]) -> list[Outcome]:
        """Have the host make the first boot, with its partners. Each record is stored at once."""
        first = wanted[0].boot
        if self._lost:
            return [Outcome(first, f"{self.began.name} is lost")]
        state = host_pti.needed(first.configuration, self.began)
        half = [e for e in wanted if host_pti.needed(e.boot.configuration, self.began) == state]
        records: dict[Boot, BootRecord | None] = dict.fromkeys(each.boot for each in half)
        try:
            talk = self._ready_for(first)
            done = talk.ask(Measure(tuple(half)), Done, lambda one: self._store(records, one))
            outcomes = [
                Outcome(e.boot, plain(e.needless), records[e.boot], plain(e.fix), e.failed_workload)
                for e in done.outcomes
                if e.boot in records and (e.needless or records[e.boot])
            ]
            if first not in (each.boot for each in outcomes):
                raise MachineError("it did not make the boot", "run `ptilab prepare` on it")
        except StoreError:
            raise
        except LabError as error:
            return self._lose(records, error)
        return outcomes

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

    def _store(self, records: dict[Boot, BootRecord | None], stored: Stored) -> None:
        """A host speaks for itself alone, and for the boots that it was asked to make."""
        record = replace(stored.record, host=self.began.name)
        if record.round == 0:
            self._probes.append(record)
        elif (boot := Boot.of(record)) in records:
            records[boot] = record
        else:
            raise MachineError("it sent the record of another boot", "run `ptilab prepare` on it")
        self.folder.set_aside(record)
        self.folder.save(record, console=stored.console, domain_xml=stored.domain_xml)

    def _lose(self, records: dict[Boot, BootRecord | None], error: LabError) -> list[Outcome]:
        """The other hosts go on, and `--resume` gives this one its missing boots."""
        self._lost = True
        self.close()
        # The loss must fail some test, even if it came after the last record.
        boot = next((each for each in records if not records[each]), next(iter(records)))
        name, cause = self.began.name, f"{self.began.name} was lost: {error.cause}"
        failed = BootRecord(
            boot.index,
            boot.round,
            boot.configuration,
            name,
            Status.FAILED,
            folder.now(),
            reason=cause,
        )
        self._store(records, Stored(failed, b"", ""))
        return [Outcome(each, "", record, error.fix) for each, record in records.items() if record]
