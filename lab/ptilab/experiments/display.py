"""A line a boot in place of pytest's dots. With -v, pytest's own lines show instead."""

import logging
from dataclasses import dataclass

import pytest

from ptilab import text
from ptilab.experiments.boots import Rounds, boot_of
from ptilab.model import BootRecord, Status
from ptilab.plan.order import Boot
from ptilab.run import progress
from ptilab.text import plain


class Warnings(logging.Handler):
    """pytest keeps what is logged for a failed test, but "waiting for another lab" cannot wait."""

    def emit(self, record: logging.LogRecord) -> None:
        progress.say(record.getMessage())


class NoDots:
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if reporter := session.config.pluginmanager.get_plugin("terminalreporter"):
            reporter.showfspath = False

    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        if report.passed and report.when != "call":
            return None
        broken = report.failed and report.when != "call"
        category = "error" if broken else report.outcome
        return category, "", category.upper()


@dataclass(eq=False)
class Display:
    lab: Rounds
    boots: dict[str, Boot]  # by test
    prefix: str

    @classmethod
    def show(cls, lab: Rounds, session: pytest.Session, prefix: str = "") -> None:
        if session.config.get_verbosity() <= 0:
            boots = {item.nodeid: boot for item in session.items if (boot := boot_of(item))}
            session.config.pluginmanager.register(cls(lab, boots, prefix), "ptilab-display")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        boot, plan = self.boots.get(report.nodeid), self.lab.folder.info.plan
        outcome = self.lab.outcomes.get(boot) if boot else None
        record = outcome.record if outcome else None
        if report.when != "call" or (
            boot and report.skipped and (not record or record.changes_nothing)
        ):
            return  # boots that the run does not need are skipped quietly
        if boot and record and (report.passed or record.status is not Status.OK):
            width = max(len(each.label) for each in plan.configurations)
            total = "" if plan.until_settled else f"/{plan.rounds}"
            line = f"round {boot.round}{total}  {boot.configuration.label:{width}}  "
            line += _outcome(record)
        else:
            skipped = report.longrepr if isinstance(report.longrepr, tuple) else None
            why = f": {skipped[2].removeprefix('Skipped: ')}" if skipped else ""
            line = f"{boot.name if boot else report.head_line} {report.outcome}{why}"
        progress.say(plain(f"  {self.prefix}{line}"))


def _outcome(record: BootRecord) -> str:
    if record.status is not Status.OK or record.facts is None:
        return f"{record.status}: " + record.reason.partition("\n")[0]
    pti = "PTI on " if record.facts.pti else "PTI off"
    pcid = "PCID   " if record.facts.pcid else "no PCID"
    return f"{pti}  {pcid}  {text.duration(record.seconds):>6}"
