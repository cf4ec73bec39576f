"""One model for all the hosts, and the groups that would do much better with one each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace

from ptilab.choose import drawbacks, from_linux
from ptilab.choose.baseline import common_model
from ptilab.choose.drawbacks import Drawbacks
from ptilab.choose.hosts import Host
from ptilab.model import CpuModel
from ptilab.x86.flaws import BY_NAME

_MUCH_BETTER = 2  # in `Drawbacks.weight`, for the guests of some host


@dataclass(frozen=True, slots=True)
class Group:
    hosts: tuple[Host, ...]
    cpu: CpuModel

    @classmethod
    def of(cls, hosts: Sequence[Host]) -> "Group":
        return cls(tuple(hosts), common_model(hosts))

    def drawbacks(self, host: Host) -> Drawbacks:
        return drawbacks.of(self.cpu, host)

    @property
    def mixes_vendors(self) -> bool:
        return len({host.vendor for host in self.hosts}) > 1


def split(whole: Group) -> list[Group]:
    """Each vendor's hosts apart, and cut once more where that pays. Empty if nothing does."""
    vendors = grouped(whole.hosts, lambda host: host.vendor)
    groups = [group for hosts in vendors for group in _best_cut(Group.of(hosts))]
    return groups if len(groups) > 1 else []


def _best_cut(whole: Group) -> list[Group]:
    """Tries each cut between the hosts that offer less and those that offer more."""
    kinds = sorted(_alike(whole.hosts), key=lambda hosts: len(hosts[0].flags))
    before = [whole.drawbacks(hosts[0]).weight for hosts in kinds]
    best, best_gain = [whole], 0
    for cut in range(1, len(kinds)):
        less, more = (
            Group.of([host for hosts in part for host in hosts])
            for part in (kinds[:cut], kinds[cut:])
        )
        gains = [
            before[index] - (less if index < cut else more).drawbacks(hosts[0]).weight
            for index, hosts in enumerate(kinds)
        ]
        gain = sum(each * len(hosts) for each, hosts in zip(gains, kinds, strict=True))
        if max(gains) >= _MUCH_BETTER and gain > best_gain:
            best, best_gain = [less, more], gain
    return best


def _alike(hosts: Sequence[Host]) -> list[list[Host]]:
    """The hosts that differ in nothing but their names, together."""
    return grouped(hosts, lambda host: replace(host, name=""))


def grouped(hosts: Sequence[Host], key: Callable[[Host], Hashable]) -> list[list[Host]]:
    groups = defaultdict(list)
    for host in hosts:
        groups[key(host)].append(host)
    return list(groups.values())


def lacking(host: Host) -> list[str]:
    """The protective flags that it needs itself and does not offer. Updates bring them."""
    needed = [BY_NAME[name] for name in host.flaws if not BY_NAME[name].host_decides]
    flags = (drawbacks.missing_flag(flaw, host.maker, host.flags) for flaw in needed)
    shown = (flag for flag in flags if host.exact or flag in from_linux.VISIBLE)
    return list(dict.fromkeys(filter(None, shown)))
