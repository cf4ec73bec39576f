"""Starting and stopping a server on a machine that others use too."""

import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ptilab.errors import CommandError, InputError
from ptilab.workloads import nginx, server


def python_server(port):
    return [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", str(port)]


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def test_a_server_ends_with_its_block_even_on_ctrl_c(bench):
    def interrupted():
        with (
            bench.folder("site") as folder,
            server.listening(bench, folder, "python", python_server, "Serving HTTP") as port,
        ):
            assert listens(port)
            raise KeyboardInterrupt(port)

    with pytest.raises(KeyboardInterrupt) as stopped:
        interrupted()
    assert not listens(*stopped.value.args)
    assert list(Path(bench.memory_dir).iterdir()) == []


def test_a_taken_port_is_passed_over_and_its_owner_never_called(bench):
    with socket.create_server(("127.0.0.1", 0)) as theirs, bench.folder("site") as folder:
        taken = [theirs.getsockname()[1]]

        def argv_for(port):
            return python_server(taken.pop() if taken else port)

        with server.listening(bench, folder, "python", argv_for, "Serving HTTP") as port:
            assert listens(port)
        theirs.setblocking(False)
        with pytest.raises(BlockingIOError):
            theirs.accept()


def test_a_server_that_dies_at_its_start_is_reported_in_its_own_words(bench):
    argv = ["sh", "-c", "echo no licence; exit 3"]
    with (
        bench.folder("site") as folder,
        pytest.raises(CommandError, match="demo did not start: no licence"),
        server.running(bench, folder, "demo", argv, "ready"),
    ):
        pass


@pytest.mark.parametrize(
    "fault", ["Non-2xx or 3xx responses: 30", "Socket errors: connect 0, read 4, write 0"]
)
def test_error_replies_are_not_throughput(bench, tmp_path, monkeypatch, fault):
    wrk = tmp_path / "wrk"
    wrk.write_text(f"#!/bin/sh\necho '900 requests in 1.00s, 1MB\n{fault}\nRequests/sec: 900.00'")
    wrk.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(CommandError, match="requests failed"):
        list(nginx.load(bench, "nginx", "unused"))


@pytest.fixture
def slow_load(bench, tmp_path, monkeypatch):
    """Loads a server with a wrk that completes requests only in runs of the given length."""

    def load(answered_in):
        wrk = tmp_path / "wrk"
        wrk.write_text(
            "#!/bin/sh\nseconds=${3#-d}\n"
            f"case $seconds in {answered_in}s) rate=25 ;; *) rate=0 ;; esac\n"
            'echo "Running $seconds test @ url"\n'
            'echo "$((rate * ${seconds%s})) requests in ${seconds%s}.00s, 1MB"\n'
            'echo "Requests/sec: $rate.00"\n'
        )
        wrk.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
        with (
            bench.folder("site") as folder,
            server.listening(bench, folder, "python", python_server, "Serving HTTP") as port,
        ):
            steps = nginx.load(replace(bench, in_turns=True), "nginx", f"http://127.0.0.1:{port}/")
            return next(filter(None, steps))

    return load


def test_a_slice_that_is_too_short_for_one_request_is_lengthened(slow_load):
    measured = slow_load(answered_in=4)
    assert (measured.metrics[0].value, measured.settings["duration"]) == (25, "1s")


def test_a_server_that_answers_nothing_in_the_longest_slice_fails(slow_load):
    with pytest.raises(InputError, match="completed no request"):
        slow_load(answered_in=16)
