"""The loop over rounds: makes each boot that is due, with those that take turns with it."""

import contextlib
import faulthandler
import os
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from ptilab.analysis.coverage import coverage
from ptilab.errors import InputError, LabError, UnavailableError
from ptilab.model import Accelerator, Fate, Host, Method, Status
from ptilab.plan import forecast, host_pti, order
from ptilab.plan.order import Boot
from ptilab.plan.schedule import Assignment, BootResult, Scheduler
from ptilab.run import lab, one_time_boot, progress
from ptilab.run.request import RunRequest
from ptilab.run.runner import Runner
from ptilab.store.folder import RunFolder
from ptilab.text import duration, plain

_CLEAN_UP_SECONDS = 120


class BootMaker(Protocol):
    """A `Runner` on this machine, or a stand-in for one on another host."""

    folder: RunFolder

    def run(self, wanted: Sequence[Assignment]) -> list[BootResult]: ...


class Rounds:
    """One host's chosen boots. Ask for them in their order. `say` gets a line for each."""

    def __init__(
        self,
        runner: BootMaker,
        host: str,
        boots: Iterable[Boot],
        say: Callable[[str], None] = lambda _line: None,
    ) -> None:
        self.runner, self.folder = runner, runner.folder
        self.scheduler = Scheduler(self.folder, host)
        self.results: dict[Boot, BootResult] = {}
        self.cut_off = False
        self._left_out: set[str] = set()  # the reasons that were said
        self._host, self._say = self.folder.info.host_named(host), say
        self._by_round: dict[int, list[Boot]] = defaultdict(list)
        for boot in boots:
            self._by_round[boot.round].append(boot)
        plan = self.folder.info.plan
        groups = {boot.configuration.group for boots in self._by_round.values() for boot in boots}
        counted = order.counted_boots(plan) if plan.method is not Method.TIME else []
        self._counted = [boot for boot in counted if boot.configuration.group in groups]
        for record in self.folder.load(host=host).counted:
            if record.status is Status.OK:
                self.results[Boot.of(record)] = BootResult(Boot.of(record), record)
        self._announced = plan.method is Method.COUNT  # whose ending follows at once

    def why_not_due(self, boot: Boot) -> str:
        return "" if boot in self.results or not boot.round else self.scheduler.why_not_due(boot)

    def result(self, boot: Boot) -> BootResult:
        """Make a boot that is due, unless it has already run beside another."""
        for counted in self._counted if boot.round else [boot]:
            self._count(counted)
        if boot not in self.results:
            waiting = (b for b in self._by_round[boot.round] if b != boot and b not in self.results)
            wanted = [boot, *(other for other in waiting if not self.why_not_due(other))]
            progress.doing(f"round {boot.round} on {self._host.name}")
            for result in self.runner.run([self.scheduler.assignment(due) for due in wanted]):
                self.scheduler.note(result)
                self.results[result.boot] = result
                if result.fate is Fate.LEFT_OUT and result.why_not_made not in self._left_out:
                    self._left_out.add(result.why_not_made)
                    self._say(plain(result.why_not_made))
                elif result.record and result.fate is not Fate.NEEDLESS:
                    self._say(progress.boot_line(self.folder.info.plan, result.record))
        return self.results[boot]

    def _count(self, boot: Boot) -> None:
        """Make a counted boot, unless that is done, and print the first answer at once."""
        if boot in self.results:
            return
        progress.doing(f"counting on {self._host.name}")
        others = [other for other in self._counted if other != boot]
        began = time.monotonic()
        result, *_ = self.runner.run([Assignment(wanted) for wanted in (boot, *others)])
        self.results[boot] = result
        self.scheduler.exclude(time.monotonic() - began)
        if result.record is None:
            return
        self._say(progress.counted_line(result.record))
        if result.record.counts and not self._announced:
            from ptilab.report.sections import counted  # slow to import

            self._announced = True
            if answer := counted.announcement(self.folder.load(host=self._host.name)):
                progress.say(f"\n{answer}\n")

    def expect_success(self, boot: Boot) -> None:
        """Raise `UnavailableError` if the boot was skipped, and `LabError` if it failed."""
        result = self.result(boot)
        record = result.record
        if record and record.counted and not record.counts and record.status is not Status.FAILED:
            # With --method count, nothing else could give an answer.
            cause = record.reason or "; ".join(record.skipped_workloads.values())
            raise LabError(f"nothing was counted: {cause}", result.fix or "use --method time")
        if record is None or record.status is Status.SKIPPED:
            raise UnavailableError(record.reason if record else result.why_not_made, result.fix)
        if record.status is Status.FAILED:
            lines = [plain(line) for line in record.reason.splitlines()]
            if (log := self.folder.console_log(record)).exists():
                lines.append(f"console log: {log}")
            raise LabError("\n".join(lines), result.fix)

    @contextlib.contextmanager
    def time_limited(self) -> Iterator[None]:
        """Interrupt the block if it lasts far beyond the run's time budget, whatever it waits for.

        The budget itself counts only between rounds, so it cannot end a round that hangs.
        """
        accelerator = self._host.accelerator or Accelerator.TCG
        seconds = forecast.cut_off_seconds(self.folder.info.plan, accelerator)
        ended = threading.Event()

        def watch() -> None:
            began = time.monotonic()
            if ended.wait(min(seconds or 0, threading.TIMEOUT_MAX)):
                return
            self.cut_off = True
            progress.say(
                f"error: the run is cut off after {duration(time.monotonic() - began)}, far beyond "
                f"its time budget. It was at {progress.activity()}.\n"
                "fix: if the host is only slow, resume with a longer --time-budget"
            )
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            # A call into a C library does not return for a signal.
            if not ended.wait(_CLEAN_UP_SECONDS):
                faulthandler.dump_traceback(2)
                os._exit(1)

        if seconds is not None:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            ended.set()


@contextlib.contextmanager
def prepared(request: RunRequest, boots: Sequence[Boot]) -> Iterator[Runner]:
    """Take this machine, begin the run's folder, and do all that comes before the timed rounds."""
    asked = request.asked
    existed = asked.results.exists()
    with lab.opened(request.plan, asked.wanted, asked.uri, refuse=request.refuse_unfit) as here:
        runner = Runner(here, request.begin(request.info(here.host, here.software)))
        try:
            runner.prepare([boot.configuration for boot in boots])
        except InputError:
            if not asked.resumed:  # like any other refusal, it leaves the folder's name free
                runner.folder.discard(keep_folder=existed)
            raise
        progress.say(f"Results go to {runner.folder.path}")
        yield runner


def conclude(folder: RunFolder, resume: str, hosts: Sequence[Host], why_stopped: str) -> None:
    """Print the report, and what is left to do. `hosts` are those that the user reboots, as now."""
    from ptilab.report.publish import publish  # slow to import

    run = folder.load()
    covered = coverage(run)
    pti_now = {host.name: host.facts.pti for host in hosts}
    missing = {
        began.name: [gap.configuration for gap in covered.resumable(began.name)]
        for began in run.info.every_host
    }
    if any(
        host_pti.can_run(asked, began, pti_now.get(began.name))
        for began in run.info.every_host
        for asked in missing[began.name]
    ):
        progress.say(f"Finished boots are kept. `{resume}` runs any that are missing or failed.")
    elif why_stopped:
        progress.say(f"Stopped, as {why_stopped}.")
    if run.records or run.counted:
        try:
            # `ptilab run` sends pytest's talk to standard error, but results never go there.
            print("\n" + publish(run, folder.path), file=sys.__stdout__, flush=True)
        except LabError as error:
            progress.say(f"error: {error}")
    for name, pti in pti_now.items():
        began = run.info.host_named(name)
        if host_pti.reboot_is_next(missing[name], began, pti):
            progress.say("\n" + one_time_boot.by_hand(began, not pti, resume))
        elif began.facts.pti and not pti:
            progress.say(f"warning: {name} is still booted with PTI off; reboot it as usual")
