"""Standard streams that are closed, full, or read by nobody."""

import os
import subprocess

import pytest

from tests.lab.commands import PTILAB, run
from tests.released.commands import copy_of


def redirected(redirection, *argv, **options):
    return run(["sh", "-c", f'"$@" {redirection}', "sh", *PTILAB, *argv], **options)


def unread(*argv, cwd=None):
    """As in `ptilab ... | head` once head has left, with each print reaching the pipe at once."""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        env = {**os.environ, "PYTHONUNBUFFERED": "1"}
        streams = {"stdout": pipe, "stderr": subprocess.PIPE}
        return subprocess.run([*PTILAB, *argv], cwd=cwd, env=env, text=True, **streams)


@pytest.mark.parametrize("command", ["plans", "check", "export merged", "run --collect-only"])
def test_closed_streams_are_no_error(command, tmp_path):
    copy_of("merged", tmp_path)
    done = redirected("<&- >&-", *command.split(), cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr


def test_a_closed_standard_error_keeps_the_exit_code_and_the_output_clean():
    done = redirected("2>&-", "plans", "nothing")
    assert (done.returncode, done.stdout) == (2, "")


def test_the_work_is_finished_when_the_reader_leaves(tmp_path):
    folder = copy_of("merged", tmp_path)
    done = unread("report", folder)
    assert (done.returncode, done.stderr, (folder / "report.html").exists()) == (0, "", True)


def test_a_failure_is_still_one_when_the_reader_leaves():
    done = unread("estimate", "--", "false")
    assert (done.returncode, "error: the command exited 1" in done.stderr) == (1, True)


def test_output_that_cannot_be_written_is_an_error():
    done = redirected("> /dev/full", "plans")
    assert done.returncode == 1
    assert done.stderr.splitlines()[:-1] == ["error: standard output: No space left on device"]
