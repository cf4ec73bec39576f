"""Each boot is a test, whichever machine makes it."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Protocol

import pytest

from ptilab.errors import LabError, StoreError, UnavailableError
from ptilab.model import BootRecord, Plan
from ptilab.plan.order import Boot


def is_experiment(path: Path) -> bool:
    """By name: `pytest lab/` in a clone may be run with a ptilab that is installed elsewhere."""
    return path.match("ptilab/experiments/test_*.py")


class Runner(Protocol):
    """A `Lab` here, or a `RemoteLab`."""

    plan: Plan
    latest: BootRecord | None

    def why_needless(self, boot: Boot) -> str: ...


def boot_of(item: pytest.Item) -> Boot | None:
    boot = item.callspec.params.get("boot") if hasattr(item, "callspec") else None
    return boot if isinstance(boot, Boot) else None


class Boots(ABC):
    runner: Runner | None = None

    @abstractmethod
    def modules(self) -> Sequence[str]:
        """The experiments to collect."""

    @abstractmethod
    def boots(self) -> dict[str, Boot]:
        """In run order, by the name of their test."""

    @pytest.fixture
    def lab(self) -> Runner:
        assert self.runner is not None
        return self.runner

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        unasked = is_experiment(collection_path) and collection_path.stem not in self.modules()
        return True if unasked else None

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "boot" in metafunc.fixturenames:
            boots = self.boots()
            metafunc.parametrize("boot", boots.values(), ids=list(boots))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        boot = boot_of(item)
        if boot and self.runner and (reason := self.runner.why_needless(boot)):
            pytest.skip(reason)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """The lab's errors become outcomes, with their cause and fix and no traceback."""
        try:
            return (yield)
        except UnavailableError as error:
            raise pytest.skip.Exception(error.cause, _use_item_location=True) from None
        except LabError as error:
            if isinstance(error, StoreError):
                item.session.shouldfail = "stopping, as results cannot be stored"
            raise pytest.fail.Exception(str(error), pytrace=False) from None
