"""Which of one host's boots a run still needs, and which jobs in them."""

import re
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from ptilab.model import BootRecord, Run, Status
from ptilab.plan.order import Boot
from ptilab.store.folder import RunFolder

_WHOLE_BOOT = ""  # where a workload's name would stand


@dataclass(frozen=True)
class Assignment:
    """A boot to make."""

    boot: Boot
    # The workloads and variants whose questions are still open; None for all of the plan's.
    jobs: frozenset[tuple[str, str]] | None = None
    given_up: Mapping[str, str] = field(default_factory=dict)  # why, by workload

    def has(self, workload: str, job: str | None) -> bool:
        return workload not in self.given_up and (
            self.jobs is None
            or any(name == workload and job in (None, variant) for name, variant in self.jobs)
        )


@dataclass(frozen=True)
class Outcome:
    """What became of an assignment."""

    boot: Boot
    needless: str = ""  # why the boot was not made
    record: BootRecord | None = None
    fix: str = ""
    failed_workload: str = _WHOLE_BOOT


class Schedule:
    def __init__(self, folder: RunFolder, host: str) -> None:
        self._folder, self._host, self._plan = folder, host, folder.info.plan
        stored = folder.load(host=host)
        self.probes = stored.probes
        self.stopped_because = ""
        self._finished = stored.finished(host)
        self._round = 0
        self._last_begun = max((record.round for record in stored.records), default=1)
        self._open: Mapping[str, set[tuple[str, str]]] | None = None
        self._round_began = time.monotonic()
        self._clock_zero = self._round_began - sum(
            record.share_of_time for record in stored.records
        )
        self._failures: dict[tuple[str, str], str] = {}  # the last, by label and workload
        self._given_up: dict[str, dict[str, str]] = defaultdict(dict)
        self._needless: dict[str, str] = {}

    def why_needless(self, boot: Boot) -> str:
        label = boot.configuration.label
        if (boot.round, label) in self._finished:
            return "finished before the run was resumed"
        if boot.round > self._round and not self.stopped_because:
            self._begin(boot.round)
        if self.stopped_because:
            return self.stopped_because
        if label in self._needless:
            return self._needless[label]
        given_up = self._given_up[label]
        workloads = {name.partition(":")[0] for name in self._plan.workloads}
        if _WHOLE_BOOT in given_up or workloads <= given_up.keys():
            return next(iter(given_up.values()))
        return "" if self._open is None or label in self._open else "its questions are answered"

    def assignment(self, boot: Boot) -> Assignment:
        label = boot.configuration.label
        jobs = None if self._open is None else frozenset(self._open[label])
        return Assignment(boot, jobs, dict(self._given_up[label]))

    def note(self, outcome: Outcome) -> None:
        """What fails alike in two rounds would fail in the others too."""
        label, record = outcome.boot.configuration.label, outcome.record
        if self._plan.until_settled and (
            outcome.needless or (record and record.status is Status.SKIPPED)
        ):
            self._needless[label] = outcome.needless or "it was skipped in an earlier round"
        if record and record.status is Status.FAILED:
            cause = record.reason.partition("\n")[0]
            key, pattern = (label, outcome.failed_workload), re.sub(r"\d+", "0", record.reason)
            if self._failures.get(key) == pattern:
                why = f"not tried again, as two rounds ended alike: {cause}"
                self._given_up[label][outcome.failed_workload] = why
            self._failures[key] = pattern
        elif record:
            self._failures = {key: last for key, last in self._failures.items() if key[0] != label}

    def _begin(self, number: int) -> None:
        """Decided between rounds only, so that every round is whole."""
        now = time.monotonic()
        last_took = now - self._round_began if self._round else 0
        self._round, self._round_began = number, now
        if not self._plan.until_settled or number == 1:
            return
        from ptilab.analysis.stopping import open_jobs

        info = self._folder.info
        row = info.host_named(self._host).row
        pool = [host.name for host in info.every_host if host.row == row]
        records = [each for name in pool for each in self._folder.load(host=name).records]
        # A round that was begun before the run was resumed is completed as it began.
        begun = number <= self._last_begun
        earlier = tuple(each for each in records if each.round < number or not begun)
        self._open = open_jobs(Run(info, earlier))
        own = [record for record in records if record.host == self._host]
        if begun:
            return
        last_took = max(last_took, sum(e.share_of_time for e in own if e.round == number - 1))
        if number > 3 and not any(each.status is Status.OK and each.accelerator for each in own):
            self.stopped_because = "no guest has finished a boot"
        elif self._open == {}:
            self.stopped_because = "every question is answered"
        elif now + last_took - self._clock_zero > (self._plan.budget_seconds or float("inf")):
            self.stopped_because = "the time is up"
