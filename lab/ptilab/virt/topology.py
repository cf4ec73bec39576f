"""The host's CPUs as sysfs describes them, and the kernel's way to write a list of them."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ptilab.errors import InputError

_MOST_CPUS = 8192  # Linux's own limit on x86-64
# AMD marks its dense cores only by their clock. Favoured cores differ by a few percent.
_EFFICIENCY_CLOCK = 0.8


@dataclass(frozen=True, order=True)
class Cpu:
    number: int
    core: int  # the number of the core's first thread
    node: int
    efficiency: bool
    isolated: bool  # by isolcpus=: the scheduler moves nothing to or from it


@dataclass(frozen=True)
class Topology:
    cpus: Mapping[int, Cpu]  # those online, in order
    memory_nodes: frozenset[int]


def read(sysfs: Path, known: Iterable[int]) -> Topology:
    """A container may hide sysfs. Then the `known` CPUs are all that there are, and all alike."""

    def text(path: str) -> str:
        try:
            return (sysfs / "devices" / path).read_text().strip()
        except OSError:  # which files exist varies with the CPU and the kernel
            return ""

    def listed(path: str) -> tuple[int, ...]:
        return parse(content) if (content := text(path)) else ()

    online = listed("system/cpu/online") or sorted(known)
    nodes = {
        number: int(folder.name.removeprefix("node"))
        for folder in sysfs.glob("devices/system/node/node[0-9]*")
        for number in listed(f"system/node/{folder.name}/cpulist")
    }
    clocks = {n: int(text(f"system/cpu/cpu{n}/cpufreq/cpuinfo_max_freq") or 0) for n in online}
    slow = _EFFICIENCY_CLOCK * max(clocks.values(), default=0)
    atoms = listed("cpu_atom/cpus") + listed("cpu_lowpower/cpus")
    isolated = listed("system/cpu/isolated")
    cpus = {
        n: Cpu(
            number=n,
            core=min(listed(f"system/cpu/cpu{n}/topology/thread_siblings_list"), default=n),
            node=nodes.get(n, 0),
            efficiency=n in atoms or 0 < clocks[n] < slow,
            isolated=n in isolated,
        )
        for n in online
    }
    return Topology(cpus, frozenset(listed("system/node/has_memory") or nodes.values()))


def parse(text: str) -> tuple[int, ...]:
    """`2,4-6` as 2, 4, 5 and 6."""
    numbers: set[int] = set()
    for part in text.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,4})(?:-([0-9]{1,4}))?\s*", part)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (1, 0)
        if not first <= last < _MOST_CPUS:
            raise InputError(
                f"{text!r} is not a list of CPUs",
                "give CPU numbers and ranges as `lscpu` shows them, such as 2,3 or 8-11",
            )
        numbers.update(range(first, last + 1))
    return tuple(sorted(numbers))


def written(numbers: Iterable[int]) -> str:
    """2, 4, 5 and 6 as `2,4-6`."""
    runs = itertools.groupby(enumerate(sorted(numbers)), key=lambda pair: pair[1] - pair[0])
    ranges = [[number for _, number in run] for _, run in runs]
    return ",".join(f"{each[0]}-{each[-1]}" if each[1:] else str(each[0]) for each in ranges)
