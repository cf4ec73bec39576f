"""Gives the host's sandbox the memory that a guest has: as much, and on the same NUMA node."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

from ptilab import process
from ptilab.virt.topology import written

_READ_OWN_LIMIT = b'cat "/sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup)/memory.max" || true'


def limited(mib: int) -> list[str]:
    """What to put before a command to limit it and its children; nothing where that fails."""
    return [] if why_unlimited() else _scope(mib)


def _scope(mib: int) -> list[str]:
    """systemd owns the control groups, so it is asked for one.

    A guest has no swap either. With Delegate, the kernel ends only the process that took too
    much, as in a guest, and systemd leaves the others alone.
    """
    argv = ["systemd-run", *(["--user"] if os.geteuid() else []), "--scope", "--quiet", "--collect"]
    settings = (f"MemoryMax={mib}M", "MemorySwapMax=0", "Delegate=yes")
    return [*argv, *(f"--property={setting}" for setting in settings), "--"]


@functools.cache
def why_unlimited() -> str:
    """Why this host gives no limit, if so. systemd accepts one that it cannot enforce."""
    env = process.system_env()
    if not Path("/run/systemd/system").is_dir() or not process.which("systemd-run", env):
        return "systemd does not run here"
    done = process.run([*_scope(512), "sh", "-s"], stdin=_READ_OWN_LIMIT, env=env, timeout=120)
    if done.text.strip() == str(512 * 2**20):
        return ""
    if done.returncode:
        return f"systemd-run failed ({done.last_words(1)})"
    return "this user has no memory controller of cgroup v2"


def bound(nodes: Sequence[int]) -> list[str]:
    """What to put before a command to keep its memory on these nodes, where numactl is there."""
    if nodes and process.which("numactl", process.system_env()):
        return ["numactl", f"--membind={written(nodes)}", "--"]
    return []
