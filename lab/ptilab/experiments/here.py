"""A run on this machine."""

import contextlib
from dataclasses import replace

import pytest

from ptilab import process
from ptilab.errors import LabError
from ptilab.experiments import ending
from ptilab.experiments.boots import Boots, boot_of, is_experiment
from ptilab.experiments.display import Display
from ptilab.plan import order
from ptilab.plan.order import Boot
from ptilab.run import forecast, prepare, progress
from ptilab.run.lab import Lab
from ptilab.run.request import Request


class Here(Boots):
    def __init__(self, request: Request) -> None:
        self._request = request
        self._resources = contextlib.ExitStack()
        self._lab: Lab | None = None
        self._exit_code: pytest.ExitCode | None = None
        self._whole = False

    def modules(self) -> list[str]:
        plan = self._request.plan
        wanted = {
            "test_boots": True,
            "test_slowdown_budget": plan.max_slowdown is not None,
            # A plan, or the user's image, boots what it names and nothing else.
            "test_pcid_toggle": plan.name == "default" and not plan.configurations[0].image,
        }
        return [name for name in wanted if wanted[name]]

    def boots(self) -> dict[str, Boot]:
        return {boot.name: boot for boot in order.boots(self._request.plan, self._request.seed)}

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        """The lab opens here, not in a fixture, because pytest is not yet capturing output."""
        if session.testsfailed or not any(is_experiment(item.path) for item in session.items):
            return None
        request, boots = self._request, list(filter(None, map(boot_of, session.items)))
        stored = request.asked.resumed.load() if request.asked.resumed else None
        progress.say(forecast.sentence(request.plan, request.accelerator, boots, stored))
        if session.config.getoption("collectonly"):
            return None
        process.treat_signals_as_ctrl_c()
        try:
            self.runner = self._lab = self._resources.enter_context(prepare.opened(request))
        except (LabError, OSError) as error:
            self._exit_code = ending.refused(error)
            return True
        progress.say(f"Results go to {request.results}")
        Display.show(self._lab, session)
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._resources.close()
        if self._exit_code is not None:
            session.exitstatus = self._exit_code
        self._whole = session.exitstatus == pytest.ExitCode.OK

    def pytest_unconfigure(self) -> None:
        """After pytest's own summary, so that the run ends with its answer."""
        if lab := self._lab:
            if lab.schedule.stopped_because:
                progress.say(f"Stopped early: {lab.schedule.stopped_because}.")
            now = replace(lab.folder.info.host, facts=lab.machines.host_facts)
            ending.conclude(self._request, lab.folder, [now], whole=self._whole)
