"""`--debug`: each command that the lab starts, and the traceback behind each error."""

import functools
import logging
import os
import shlex
from collections.abc import Iterable

# Carries the choice to the lab's other processes: pytest-xdist's workers, and hosts over ssh.
VARIABLE = "PTILAB_DEBUG"

log = logging.getLogger("ptilab")


def is_wanted() -> bool:
    return os.environ.get(VARIABLE) == "1"


@functools.cache
def show() -> None:
    """Print all that the lab logs from here on. Call it while pytest is not capturing output."""
    os.environ[VARIABLE] = "1"
    # pytest redirects standard error during each test, but not a copy of it.
    stream = os.fdopen(os.dup(2), "w", errors="backslashreplace")
    log.addHandler(logging.StreamHandler(stream))
    log.setLevel(logging.DEBUG)


def command(where: str, argv: Iterable[object]) -> None:
    if log.isEnabledFor(logging.DEBUG):
        log.debug("+ [%s] %s", where, shlex.join(map(str, argv)))


def traceback(error: BaseException) -> None:
    """For each place that turns an error into a message."""
    log.debug("The error came from here:", exc_info=error)
