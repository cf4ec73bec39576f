"""One side of `ptilab compare`: the runs in a user's files or run folders."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ptilab.errors import InputError
from ptilab.model import BootRecord, Direction, Measurement, Status
from ptilab.readers import outputs, pasted
from ptilab.store.folder import RunFolder, is_run_folder

STANDARD_INPUT = "-"


@dataclass(frozen=True, slots=True)
class Repeat:
    """One run of one job. Only a run folder knows the boot that it belongs to."""

    measurement: Measurement
    boot: BootRecord | None = None

    @property
    def boot_id(self) -> str:
        return self.boot.facts.boot_id if self.boot and self.boot.facts else ""

    @property
    def emulated(self) -> bool:
        return self.boot is not None and self.boot.emulated


@dataclass(frozen=True, slots=True)
class Side:
    name: str  # "before" or "after"
    sources: tuple[str, ...]
    repeats: tuple[Repeat, ...]
    warnings: tuple[str, ...]

    @property
    def from_folders(self) -> bool:
        return self.repeats[0].boot is not None

    @property
    def workloads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.measurement.workload for each in self.repeats))

    @property
    def hosts(self) -> set[str]:
        return {each.boot.host for each in self.repeats if each.boot}


def load(name: str, patterns: Sequence[str], better: Direction | None = None) -> Side:
    sources: dict[str, str] = {}
    repeats: list[Repeat] = []
    warnings: list[str] = []
    for source in (source for pattern in patterns for source in _expand(pattern)):
        path = Path(source)
        if path.name == "run.json" and is_run_folder(path.parent):
            source = str(path := path.parent)
        if identity(source) in sources:
            warnings.append(f"{source} is named twice in --{name}, and counts once")
            continue
        sources[identity(source)] = source
        folder = source != STANDARD_INPUT and os.path.isdir(source)  # noqa: PTH112 (never raises)
        found, said = _from_folder(path) if folder else (_from_file(source, better), [])
        said += [warning for each in found for warning in each.measurement.warnings]
        warnings += [f"{pasted.name_of(source)}: {warning}" for warning in dict.fromkeys(said)]
        repeats += found
    if len({each.boot is None for each in repeats}) > 1:
        raise InputError(
            f"--{name} mixes run folders with other tools' outputs", "compare each kind on its own"
        )
    return Side(name, tuple(sources.values()), tuple(repeats), tuple(warnings))


def identity(source: str) -> str:
    """The same for every name of one file."""
    return source if source == STANDARD_INPUT else os.path.realpath(source)


def _expand(pattern: str) -> Iterator[str]:
    """Windows' shells, and quotes, leave a glob as it is."""
    if os.path.lexists(pattern) or not any(mark in pattern for mark in "*?["):
        yield pattern
        return
    matches = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
    if not matches:
        raise InputError(f"no file matches {pattern}", "check the pattern and the current folder")
    yield from matches


def _from_file(source: str, better: Direction | None) -> list[Repeat]:
    text = pasted.read_text(source)
    try:
        return [Repeat(each) for each in outputs.read(text, outputs.Hints(better))]
    except InputError as error:
        raise InputError(f"{pasted.name_of(source)}: {error.cause}", error.fix) from None


def _from_folder(path: Path) -> tuple[list[Repeat], list[str]]:
    run = RunFolder.open(path).load()
    good = [record for record in run.records if record.status is Status.OK]
    repeats = [Repeat(each, record) for record in good for each in record.measurements]
    warnings = [f"{line}; it is left out" for line in run.left_out]
    warnings += [
        f"round {record.round} of {record.configuration.label} failed: {record.reason}"
        for record in run.records
        if record.status is Status.FAILED
    ]
    if not repeats:
        why = f" ({warnings[0]})" if warnings else ""
        raise InputError(f"{path} holds no measurement{why}", "measure again, into a new folder")
    return repeats, warnings
