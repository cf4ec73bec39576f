"""The `ptilab_guest` fixture, for operators' own tests. See docs/operator.md.

pytest loads this module into every project that shares an environment with ptilab. So it adds
only --ptilab-* options and one fixture, and imports the lab only when that fixture is used.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ptilab.run.boot import CheckedGuest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ptilab-guest", "guests of the ptilab_guest fixture")
    group.addoption("--ptilab-accel", choices=["auto", "kvm", "tcg"], default="auto")
    group.addoption(
        "--ptilab-connect",
        choices=["qemu:///embed", "qemu:///session", "qemu:///system"],
        default="qemu:///embed",
    )


@pytest.fixture
def ptilab_guest(request: pytest.FixtureRequest) -> Iterator[Callable[..., CheckedGuest]]:
    """Boots a throwaway guest: ptilab_guest("Haswell:-pcid", pti="on"). It ends with the test."""
    from ptilab.errors import UnavailableError
    from ptilab.model import Accelerator, PtiMode
    from ptilab.plan import options
    from ptilab.run import lab
    from ptilab.run.boot import CheckedGuest
    from ptilab.virt import cpus

    accel = request.config.getoption("ptilab_accel")
    wanted = None if accel == "auto" else Accelerator(accel)
    running = contextlib.ExitStack()

    def boot(
        cpu_model: str = "kvm64",
        *,
        pti: str = "auto",
        kernel_args: Sequence[str] = (),
        vcpus: int = 1,
        packages: Sequence[str] = (),
    ) -> CheckedGuest:
        cpus.parse(cpu_model)  # refused before an image is built
        mode = PtiMode(options.choice("pti", pti, ["off", "auto", "on"]))
        running.close()  # one guest at a time
        uri = request.config.getoption("ptilab_connect")
        here = running.enter_context(lab.opened(wanted=wanted, uri=uri, packages=_words(packages)))
        try:
            guest = here.guest(cpu_model, mode, kernel_args=_words(kernel_args), vcpus=vcpus)
            return CheckedGuest(running.enter_context(guest))
        except UnavailableError as error:
            pytest.skip(error.cause)

    with running:
        yield boot


def _words(given: Sequence[str]) -> Sequence[str]:
    """A lone string is a sequence too, and would be taken letter by letter."""
    return given.split() if isinstance(given, str) else given
