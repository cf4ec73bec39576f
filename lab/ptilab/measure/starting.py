"""Starts a user's command on this machine or over ssh, and sees that nothing of it stays behind."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ptilab import debug, paths, process
from ptilab.errors import CommandError, MachineError
from ptilab.machine import shell_line
from ptilab.process import Completed
from ptilab.ssh import SSH_FAILED, SshMachine
from ptilab.workloads import meter
from ptilab.workloads.own_command import Ended, Start, failure_of

_LINGER_SECONDS = 2  # how long a command's children may outlast it; that time is part of the run
_STOPWATCH = Path(__file__).with_name("stopwatch.py")
_REMOTE_SCRIPT = paths.shipped("images") / "host/timed.sh"
_MOST_GREETING_BYTES = 2**16  # a login script may print something before our line


@dataclass(frozen=True)
class Starter:
    """The two ways to start a command on one machine."""

    timed: Start  # a run lasts until the command's children have ended too
    untimed: Start  # a line such as `--prepare` may start a server, which is left alone
    shell: str = "bash"

    def shell_line(self, line: str) -> list[str]:
        return shell_line(line, self.shell)


@contextlib.contextmanager
def here() -> Iterator[Starter]:
    argv = [sys.executable, "-I", "-S", str(_STOPWATCH)]
    with process.started(argv, stdin=subprocess.PIPE, stderr=None) as stopwatch:
        yield Starter(
            timed=lambda command: _start_here(stopwatch, command, _LINGER_SECONDS),
            untimed=lambda command: _start_here(stopwatch, command, None),
            shell="bash" if process.which("bash") else "sh",
        )


@contextlib.contextmanager
def _start_here(
    stopwatch: subprocess.Popen[bytes], argv: Sequence[str], linger_seconds: float | None
) -> Iterator[Ended]:
    assert stopwatch.stdin
    assert stopwatch.stdout
    debug.command("here", argv)
    # The output goes to a file, as reading a pipe would have this process compete with the command.
    with tempfile.NamedTemporaryFile(prefix="ptilab-") as log:
        request = {
            "program": process.which(argv[0]) or argv[0],
            "argv": argv,
            "log": log.name,
            "linger_seconds": linger_seconds,
        }
        counters = meter.local_reading()
        stopwatch.stdin.write(json.dumps(request).encode() + b"\n")
        stopwatch.stdin.flush()
        answer = json.loads(stopwatch.stdout.readline() or '{"error": "its timer was killed"}')
        if "error" in answer:
            raise CommandError(
                f"{argv[0]} could not be run: {answer['error']}",
                "check that it is a program, or a script that begins with #!",
            )
        activity = meter.activity(counters, meter.local_reading())
        yield _ended(log, 0, meter.Timed("", activity), **answer)


@contextlib.contextmanager
def over_ssh(machine: SshMachine) -> Iterator[Starter]:
    """All runs share one connection, so that no login stands between two turns."""
    # Not under TMPDIR, which may be too long for the path of a socket.
    with tempfile.TemporaryDirectory(prefix="ptilab-", dir="/tmp") as folder:
        shared = [f"-oControlPath={folder}/ssh", "-oControlPersist=no"]
        master = machine.ssh_argv(["sh", "-c", "echo; exec cat"], "-oControlMaster=yes", *shared)
        options = ["-oControlMaster=no", *shared]
        with process.started(master, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as ssh:
            assert ssh.stdout
            ssh.stdout.readline()  # if it failed, the first run says why
            yield Starter(
                timed=lambda command: _start_there(machine, options, command, _LINGER_SECONDS),
                untimed=lambda command: _start_there(machine, options, command, None),
            )
            ssh.communicate()  # closes its input, so that it logs out


@contextlib.contextmanager
def _start_there(
    machine: SshMachine, options: Sequence[str], argv: Sequence[str], linger_seconds: int | None
) -> Iterator[Ended]:
    """The far side takes the time, so the network's delay is no part of it."""
    mark = secrets.token_hex(8)
    remote = ["bash", "-c", _REMOTE_SCRIPT.read_text(), "ptilab", mark, str(linger_seconds or "")]
    ssh_argv = machine.ssh_argv([*remote, *argv], *options)
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as errors:
        # Standard input stays open: when it closes, the far side ends the command.
        with process.started(ssh_argv, stdin=subprocess.PIPE, stdout=log, stderr=errors) as ssh:
            ssh.wait()
        beginning = os.pread(log.fileno(), _MOST_GREETING_BYTES, 0)
        line = re.search(rf"{mark}((?: \d+(?:[.,]\d+)?){{8}})\n".encode(), beginning)
        if ssh.returncode or line is None:
            done = Completed(ssh.returncode, b"", os.pread(errors.fileno(), 2**16, 0))
            if ssh.returncode == SSH_FAILED:
                raise machine.unreachable(done)
            raise MachineError(
                f"the command could not be timed there: {done.last_words()}",
                "check that it has bash, and a temporary folder with free space",
            )
        figures = map(float, line[1].replace(b",", b".").split())
        status, began, finished, in_milliseconds, user, system, waited, left_running = figures
        real = round((finished - began or in_milliseconds) + waited, 6)
        yield _ended(
            log,
            line.end(),
            meter.Timed(""),
            status=int(status),
            seconds=(real, user, system),
            left_running=bool(left_running),
        )


def _ended(
    log: IO[bytes],
    output_start: int,
    metered: meter.Timed,
    *,
    status: int,
    seconds: Sequence[float],
    left_running: bool,
) -> Ended:
    failure, fix = failure_of(status, "mend the command; only runs that exit 0 count")
    if left_running and not failure:
        failure = f"left processes running for over {_LINGER_SECONDS} s, which were then ended"
        fix = "make the command wait for its work; start a server beforehand, or with --prepare"
    return Ended(
        failure,
        seconds,
        os.fstat(log.fileno()).st_size - output_start,
        lambda offset, length: os.pread(log.fileno(), length, output_start + offset),
        metered,
        fix,
    )
