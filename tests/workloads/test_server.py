"""Starting and stopping a server on a machine that others use too."""

import socket
import sys
from pathlib import Path

import pytest

from ptilab.errors import CommandError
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
