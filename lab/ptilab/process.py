"""Starts every process that the lab runs on this machine."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ptilab import debug
from ptilab.errors import CommandError, InputError

Argv = Sequence[str | Path]
Stream = int | IO[bytes] | None

# mke2fs, debugfs and depmod work for anyone, but an ordinary user's PATH leaves them out.
_ADMIN_DIRS = "/usr/local/sbin:/usr/sbin:/sbin"
SYSTEM_DIRS = "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/sbin:/usr/local/bin"
_GRACE_SECONDS = 5
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True, slots=True)
class Completed:
    returncode: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")

    @property
    def error_text(self) -> str:
        return self.stderr.decode(errors="replace")

    def last_words(self, lines: int = 3) -> str:
        """The end of what the command said, on one line."""
        said = (self.error_text.strip() or self.text.strip()).splitlines()
        return " | ".join(line.strip() for line in said[-lines:])[-600:] or "no output"


def which(program: str, env: Mapping[str, str] | None = None) -> str | None:
    path = (env or {}).get("PATH")
    return shutil.which(program, path=path) or shutil.which(program, path=_ADMIN_DIRS)


def system_env(**more: str) -> dict[str, str]:
    """The `env` for the distribution's own tools, which need its Python and Perl.

    virt-install may start with `env python3`, which in a virtual environment lacks its modules.
    """
    path = os.pathsep.join(filter(None, (SYSTEM_DIRS, os.environ.get("PATH"))))
    unset = dict.fromkeys(("PYTHONHOME", "PYTHONPATH", "PERL5LIB", "LD_LIBRARY_PATH"), "")
    return {"PATH": path, "PYTHONNOUSERSITE": "1", **unset, **more}


@contextlib.contextmanager
def started(
    argv: Argv,
    *,
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.PIPE,
    stderr: Stream = subprocess.PIPE,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """A running process that ends, with all its children, when the block does."""
    program = which(str(argv[0]), env)
    if program is None:
        raise InputError(
            f"the program {str(argv[0])!r} was not found",
            "install it; `ptilab doctor` names the package of each program that the lab needs",
        )
    debug.command("here", argv)
    with subprocess.Popen(
        [program, *map(str, argv[1:])],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        start_new_session=True,  # Ctrl-C reaches the lab alone, which then cleans up in order
        preexec_fn=_ending_with_the_lab(),
    ) as child:
        try:
            yield child
        finally:
            _stop(child)


def _ending_with_the_lab() -> Callable[[], object] | None:
    """Has the kernel send a child SIGTERM when the lab dies, even of SIGKILL."""
    if sys.platform != "linux":
        return None
    import ctypes

    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


def treat_signals_as_ctrl_c() -> None:
    """So that a `kill` or a closed window cleans up too."""
    for name in ("SIGTERM", "SIGHUP"):
        ending = getattr(signal, name, None)  # Windows has no SIGHUP
        if ending and signal.getsignal(ending) is signal.SIG_DFL:  # nohup's choice stands
            signal.signal(ending, signal.default_int_handler)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and SIGTERM until a clean-up is over."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _frame: held.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])


def _stop(child: subprocess.Popen[bytes]) -> None:
    for ending in (signal.SIGTERM, signal.SIGKILL):
        if child.poll() is not None:
            return
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, ending)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)


def run(
    argv: Argv,
    *,
    stdin: bytes = b"",
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Completed:
    """Run to the end, whatever the exit status."""
    with started(argv, stdin=subprocess.PIPE, env=env, cwd=cwd) as child:
        try:
            stdout, stderr = child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            raise CommandError(
                f"{argv[0]} did not finish within {timeout:g} s",
                "check that the machine is not overloaded, and run it again",
            ) from None
    return Completed(child.returncode, stdout, stderr)


def check(
    argv: Argv,
    *,
    fix: str = "run `ptilab doctor` to check this host",
    stdin: bytes = b"",
    timeout: float | None = None,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Completed:
    """Run to the end, and raise `CommandError` unless the command succeeded."""
    done = run(argv, stdin=stdin, timeout=timeout, env=env, cwd=cwd)
    if done.returncode:
        raise CommandError(f"{argv[0]} exited {done.returncode}: {done.last_words()}", fix)
    return done
