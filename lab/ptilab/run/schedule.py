"""Which of one host's boots a run still needs."""

import time

from ptilab.model import Run, Status
from ptilab.plan.order import Boot
from ptilab.store.folder import RunFolder


class Schedule:
    def __init__(self, folder: RunFolder, host: str) -> None:
        self._folder, self._host = folder, host
        stored = folder.load(host=host)
        self.probes = stored.probes
        self.stopped_because = ""
        self._finished = stored.finished(host)
        self._clock_zero = time.monotonic() - sum(record.seconds for record in stored.records)
        self._round_begun = max((record.round for record in stored.records), default=1)

    def why_needless(self, boot: Boot) -> str:
        if (boot.round, boot.configuration.label) in self._finished:
            return "finished before the run was resumed"
        if boot.round > self._round_begun and not self.stopped_because:
            self._round_begun = boot.round
            self.stopped_because = self._why_stop()
        return self.stopped_because

    def _why_stop(self) -> str:
        """Asked between rounds only, so that every round is whole."""
        info, plan = self._folder.info, self._folder.info.plan
        if not plan.until_settled:
            return ""
        from ptilab.analysis.stopping import open_jobs

        row = info.host_named(self._host).row
        pool = [host.name for host in info.every_host if host.row == row]
        records = tuple(each for name in pool for each in self._folder.load(host=name).records)
        own = [record for record in records if record.host == self._host]
        if own and not any(record.status is Status.OK and record.accelerator for record in own):
            return "no guest has finished a boot, so more rounds would settle nothing"
        if open_jobs(Run(info, records)) == {}:
            return "every headline contrast is settled"
        if time.monotonic() - self._clock_zero >= (plan.budget_seconds or float("inf")):
            return "the time budget is spent"
        return ""
