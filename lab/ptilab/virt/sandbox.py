"""The host's side of a contrast: the image's own userland, on the host's kernel."""

import contextlib
import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ptilab import paths, process
from ptilab.errors import MachineError
from ptilab.machine import Machine
from ptilab.virt import memory, namespaces
from ptilab.virt.agent import AgentMachine


@contextlib.contextmanager
def opened(
    root: Path,
    *,
    read_only: Mapping[str, Path] = {},
    writable: Mapping[str, Path] = {},
    cpus: Sequence[int] = (),
    memory_nodes: Sequence[int] = (),
    memory_mib: int | None = None,
) -> Iterator[Machine]:
    """A machine with a guest's paths. It sees none of the host's disks, files or networks.

    bubblewrap adds no seccomp filter unless asked, so system calls cost what they cost outside.
    """
    argv: list[str | Path] = [*(memory.limited(memory_mib) if memory_mib else [])]
    argv += memory.bound(memory_nodes)
    argv += ["taskset", "-c", ",".join(map(str, cpus))] if cpus else []
    argv += _bubblewrap(root)
    argv += ["--tmpfs", "/run", "--perms", "1777", "--tmpfs", "/tmp", "--tmpfs", "/work"]
    for option, binds in (("--ro-bind", read_only), ("--bind", writable)):
        for inside, outside in binds.items():
            argv += [option, outside, inside]
    argv += ["--ro-bind", paths.shipped("images") / "guest/agent", "/run/agent"]
    argv += ["/bin/bash", "--norc", "/run/agent"]

    ours, theirs = socket.socketpair()
    with (
        ours,
        theirs,
        process.started(
            argv, stdin=theirs.fileno(), stdout=theirs.fileno(), env=process.system_env()
        ) as child,
    ):
        theirs.close()
        machine = AgentMachine(ours, "the host's sandbox")
        try:
            machine.check(["true"])
        except MachineError as error:
            said = process.Completed(1, b"", child.communicate(timeout=10)[1]).last_words()
            raise MachineError(
                f"the host's sandbox could not start: {said}", "run `ptilab doctor`"
            ) from error
        yield machine


def refusal() -> str:
    """Why no sandbox can start here, if so. It tries one on the host's own files."""
    done = process.run([*_bubblewrap(Path("/")), "/bin/true"], env=process.system_env(), timeout=60)
    return done.last_words() if done.returncode else ""


def _bubblewrap(root: Path) -> list[str | Path]:
    user = ["--unshare-user", "--uid", "0", "--gid", "0"]
    if os.geteuid() == 0 and namespaces.refusal():
        user = ["--cap-drop", "ALL"]  # root needs no user namespace, only to give up its powers
    argv: list[str | Path] = ["bwrap", *user, "--unshare-pid", "--unshare-net", "--unshare-ipc"]
    argv += ["--die-with-parent", "--clearenv", "--ro-bind", root, "/"]
    argv += ["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/sys", "/sys"]
    return namespaces.permitted(argv)
