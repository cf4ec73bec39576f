"""Decides which runs before belong with which runs after."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ptilab.compare.inputs import Inputs, Repeat


@dataclass(frozen=True, slots=True)
class Pair:
    """The repeats of one job on both sides; either side may have none."""

    before: tuple[Repeat, ...]
    after: tuple[Repeat, ...]
    machine: str = ""  # tells the configurations of lab runs apart
    workload: str = ""
    variant: str = ""

    @property
    def whole(self) -> bool:
        return bool(self.before and self.after)

    @property
    def name(self) -> str:
        name = f"{self.workload} ({self.variant})" if self.variant else self.workload
        return f"{name} on {self.machine}".removeprefix(" on ") if self.machine else name


def by_machine(before: Inputs, after: Inputs) -> list[Pair]:
    """Like configurations. Hosts are never pooled, but a lone one may have a new name."""
    several_hosts = len(before.hosts) > 1 or len(after.hosts) > 1

    def label(repeat: Repeat) -> str:
        if repeat.boot is None:
            return ""
        own = repeat.boot.configuration.label
        return f"{repeat.boot.host}/{own}" if several_hosts else own

    found = _split(Pair(tuple(before.repeats), tuple(after.repeats)), label, lone_match=True)
    return [replace(pair, machine=name if len(found) > 1 else "") for name, pair in found]


def by_job(machine: Pair) -> Iterator[Pair]:
    for workload, same_tool in _split(machine, lambda each: each.measurement.workload):
        # A user's one command may be spelt differently after the upgrade; a test's name may not.
        lone_match = workload in ("time", "hyperfine")
        for variant, pair in _split(same_tool, lambda each: each.measurement.variant, lone_match):
            yield from _by_settings(replace(pair, workload=workload, variant=variant))


def _split(
    pair: Pair, key: Callable[[Repeat], str], lone_match: bool = False
) -> list[tuple[str, Pair]]:
    parts: dict[str, tuple[list[Repeat], list[Repeat]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate((pair.before, pair.after)):
        for repeat in side:
            parts[key(repeat)][index].append(repeat)
    if lone_match and all(len(set(map(key, side))) == 1 for side in (pair.before, pair.after)):
        return [(next(iter(parts)), pair)]
    return [
        (name, replace(pair, before=tuple(before), after=tuple(after)))
        for name, (before, after) in parts.items()
    ]


def _by_settings(pair: Pair) -> list[Pair]:
    """A script may run one tool several ways: those are different jobs, not repeats."""
    repeats = (*pair.before, *pair.after)
    keys = [
        key
        for key in varying_settings(repeats)
        if all(key in each.measurement.settings for each in repeats)
    ]
    if not keys:
        return [pair]
    common = {key: _common_words(repeats, key) for key in keys}

    def signature(repeat: Repeat) -> str:
        settings = repeat.measurement.settings
        return ", ".join(f"{key} {_without(settings[key], common[key])}" for key in keys)

    parts = _split(pair, signature)
    if len(parts) == 1 or not any(part.whole for _, part in parts):
        return [pair]
    return [replace(part, variant=f"{pair.variant} {name}".strip()) for name, part in parts]


def varying_settings(repeats: Sequence[Repeat]) -> list[str]:
    """A setting that a tool's output does not show is unknown, not different."""
    values: dict[str, set[str]] = defaultdict(set)
    for repeat in repeats:
        for key, value in repeat.measurement.settings.items():
            values[key].add(value)
    return [key for key, seen in values.items() if len(seen) > 1]


def unlike_settings(pair: Pair) -> Iterator[str]:
    """Each setting that differs, with its values on both sides."""
    repeats = (*pair.before, *pair.after)
    for key in varying_settings(repeats):
        common = _common_words(repeats, key)
        before, after = (
            " or ".join(_without(value, common) for value in _values(side, key)[:4]) or "unknown"
            for side in (pair.before, pair.after)
        )
        yield f"{key} {before} before, {after} after"


def _values(repeats: Sequence[Repeat], key: str) -> list[str]:
    settings = (each.measurement.settings for each in repeats)
    return list(dict.fromkeys(each[key] for each in settings if key in each))


def _common_words(repeats: Sequence[Repeat], key: str) -> set[str]:
    """What a list of options, such as fio's, has in every run."""
    lists = [set(value.split()) for value in _values(repeats, key)]
    return set.intersection(*lists) if key == "options" else set()


def _without(value: str, common: set[str]) -> str:
    return " ".join(word for word in value.split(" ") if word not in common) or "none"
