"""Which boots of a round are alive together, and take turns."""

import itertools
from collections.abc import Iterator, Sequence

from ptilab.model import Configuration, Plan
from ptilab.plan.order import Boot

# The longer a pass through a batch, the less of the noise its first and last guest share.
MOST_GUESTS = 8
_QEMU_MIB = 256  # its own memory, beside the guest's


def of(plan: Plan, boots: Sequence[Boot], free_mib: int, disks: int) -> list[list[Boot]]:
    """As few as memory and `disks` allow. The closest partners join first, and stay neighbours."""
    batch_of = {boot.configuration.label: [boot] for boot in boots}
    for one, other in _partners(plan, boots) if plan.in_turns else ():
        ours, theirs = batch_of.get(one), batch_of.get(other)
        if ours and theirs and ours is not theirs and _fits([*ours, *theirs], free_mib, disks):
            first, second = sorted((ours, theirs), key=lambda batch: batch[0].index)
            first += second
            batch_of |= {boot.configuration.label: first for boot in second}
    return list({id(batch): batch for batch in batch_of.values()}.values())


def parted(plan: Plan, batches: Sequence[Sequence[Boot]]) -> bool:
    """Whether the two sides of some contrast of one CPU model are in different batches."""
    place = {boot.configuration: n for n, batch in enumerate(batches) for boot in batch}
    compared = {frozenset((each.before, each.after)) for each in plan.comparisons}
    return any(
        place[one] != place[other] and one.cpu and one.cpu == other.cpu
        for one, other in itertools.combinations(place, 2)
        if one.group == other.group or frozenset((one.label, other.label)) in compared
    )


def _fits(boots: Sequence[Boot], free_mib: int, disks: int) -> bool:
    guests = sum(bool(boot.configuration.cpu) for boot in boots)
    # The host's turn counts too, as it keeps its files in memory.
    memory = sum(boot.configuration.memory_mib for boot in boots) + guests * _QEMU_MIB
    return guests <= MOST_GUESTS and memory <= free_mib and len(boots) <= disks


def _partners(plan: Plan, boots: Sequence[Boot]) -> Iterator[tuple[str, str]]:
    """Pairs of labels, from those that most need to meet the same noise to those that least do."""
    asked = {boot.configuration.label: boot.configuration for boot in boots}
    pairs = list(itertools.combinations(asked.values(), 2))
    compared = {frozenset((each.before, each.after)) for each in plan.comparisons}

    def distance(pair: tuple[Configuration, Configuration]) -> int:
        one, other = pair
        contrasted = frozenset((one.label, other.label)) in compared
        closeness = (
            one.group == other.group,
            one.label == other.control_of or other.label == one.control_of,
            contrasted and one.cpu == other.cpu,
            one.group == other.twin_of or other.group == one.twin_of,
            contrasted,
            not (one.cpu and other.cpu),
            True,
        )
        return closeness.index(True)

    return ((one.label, other.label) for one, other in sorted(pairs, key=distance))
