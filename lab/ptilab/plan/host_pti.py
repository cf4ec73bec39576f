"""--host-pti: the host's own PTI state as a thing to vary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ptilab.errors import InputError
from ptilab.model import Comparison, Configuration, Host, Plan, PtiMode, RunInfo
from ptilab.plan import order
from ptilab.plan.factors.pti import WORDS
from ptilab.plan.order import Boot
from ptilab.plan.settings import AS_IS, BOTH, UNDER_GUESTS

_UNDER = {False: "-hostnopti", True: "-hostpti"}


def varied(plan: Plan, mode: str) -> Plan:
    """Return the plan with the host, and for `under-guests` also each guest, in both states."""
    if mode == AS_IS:
        return plan
    guests = [asked for asked in plan.configurations if asked.cpu]
    on_host = [
        replace(asked, label=f"{asked.label}-{WORDS[pti]}", pti=pti, host_pti=state)
        for asked in plan.configurations
        if not asked.cpu
        for pti, state in ((PtiMode.OFF, False), (PtiMode.ENABLED, True))
    ]
    if mode == UNDER_GUESTS:
        doubled = [_under(guest, state) for guest in guests for state in _UNDER]
        comparisons = tuple(_comparisons(plan.comparisons, guests))
        return replace(plan, configurations=(*doubled, *on_host), comparisons=comparisons)
    if not on_host:
        raise InputError(
            f"--host-pti {BOTH} measures the host, and {plan.name} runs nothing on the host",
            f"use --host-pti {UNDER_GUESTS}, or take `host = false` out of a copy of the plan",
        )
    return replace(plan, configurations=(*guests, *on_host))


def _under(guest: Configuration, state: bool) -> Configuration:
    suffix = _UNDER[state]
    return replace(
        guest,
        label=guest.label + suffix,
        group=guest.group + suffix,
        twin_of=guest.twin_of and guest.twin_of + suffix,
        control_of=guest.control_of and guest.control_of + suffix,
        host_pti=state,
    )


def _comparisons(
    asked: Sequence[Comparison], guests: Sequence[Configuration]
) -> Iterator[Comparison]:
    for pair in asked:
        for state, suffix in _UNDER.items():
            title = f"{pair.title}, the host's PTI {'on' if state else 'off'}"
            yield replace(pair, title=title, before=pair.before + suffix, after=pair.after + suffix)
    for guest in guests:
        if not guest.twin_of and not guest.control_of:
            before, after = (guest.label + suffix for suffix in _UNDER.values())
            yield Comparison(f"{guest.label}, as the host turns PTI on", before, after)


def needed(configuration: Configuration, began: Host) -> bool:
    """Whether the host must have PTI on. By default it must be as when the run began."""
    return began.facts.pti if configuration.host_pti is None else configuration.host_pti


def can_run(asked: Configuration | None, began: Host, pti_now: bool | None) -> bool:
    """Whether a boot can be made without the user's rebooting the host.

    `asked` is None for work that is no one boot's, and `pti_now` if the lab does the rebooting.
    """
    return asked is None or pti_now is None or needed(asked, began) == pti_now


def reboot_is_next(missing: Sequence[Configuration | None], began: Host, pti_now: bool) -> bool:
    """Whether the user should now boot the host's other state, to make the `missing` boots."""
    # A guest that is not part of the host's two states does not hold up the reboot.
    holding_up = [
        asked for asked in missing if asked and (not asked.cpu or asked.host_pti is not None)
    ]
    if any(can_run(asked, began, pti_now) for asked in holding_up):
        return False
    return not all(can_run(asked, began, pti_now) for asked in missing)


def boots_of(info: RunInfo, began: Host) -> list[Boot]:
    """Return a host's boots. Each round has a half for each of the host's PTI states.

    The halves swap places from round to round, so that drift cancels.
    """
    mine = {0, *info.rounds_of(began)}  # a run that only counts has round 0 alone
    boots = [boot for boot in order.boots(info.plan, info.seed) if boot.round in mine]

    def half(boot: Boot) -> tuple[int, bool]:
        as_began = needed(boot.configuration, began) == began.facts.pti
        return boot.round, as_began == bool(boot.round % 2)

    ordered = sorted(boots, key=half)
    return [replace(boot, index=place.index) for boot, place in zip(ordered, boots, strict=True)]
