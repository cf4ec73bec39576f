"""Gathers results into one boot's record, and stores it without disturbing the timed runs."""

import time
from collections.abc import Sequence
from dataclasses import replace

from ptilab.model import BootRecord, Measurement, Status
from ptilab.store.folder import RunFolder

COMMAND = "command"  # the workload's name for the user's own command

# Storing rewrites and syncs the whole record, so between runs it is rare: often enough that a
# power cut costs little, and never more than a hundredth of the time.
_LEAST_SECONDS_BETWEEN_SAVES = 10
_LEAST_WORK_PER_SAVE = 100
_REPEATS_WITH_OUTPUT = 20
_COLD_START = (
    "the first run took over twice as long as any other: add --warmup 1 to fill the caches, "
    "or --prepare to make every run start alike"
)


class Recorder:
    def __init__(self, folder: RunFolder, empty: BootRecord) -> None:
        self._folder = folder
        self._empty = empty
        self._measurements: list[Measurement] = []
        self._skipped = dict(empty.skipped_workloads)
        self._failed: dict[str, str] = {}
        self._start = self._next_save = time.monotonic()

    def add(self, repeat: int, measurements: Sequence[Measurement]) -> None:
        keep_output = repeat <= _REPEATS_WITH_OUTPUT
        self._measurements += [m if keep_output else replace(m, output="") for m in measurements]
        if time.monotonic() >= self._next_save:
            self.save()

    def skip(self, workload: str, reason: str) -> None:
        self._skipped[workload] = reason

    def fail(self, workload: str, cause: str) -> None:
        self._failed[workload] = cause

    def record(self) -> BootRecord:
        return replace(
            self._empty,
            status=Status.FAILED if self._failed else Status.OK,
            reason="\n".join(f"{name}: failed: {cause}" for name, cause in self._failed.items()),
            seconds=time.monotonic() - self._start,
            measurements=_with_cold_start_named(self._measurements),
            skipped_workloads=dict(self._skipped),
        )

    def save(self) -> None:
        """Nothing is stored until there is a result."""
        if self._measurements:
            start = time.monotonic()
            self._folder.save(self.record())
            end = time.monotonic()
            pause = max(_LEAST_SECONDS_BETWEEN_SAVES, _LEAST_WORK_PER_SAVE * (end - start))
            self._next_save = end + pause


def _with_cold_start_named(measurements: Sequence[Measurement]) -> tuple[Measurement, ...]:
    """The warning is stored with the run, so that `compare` and `report` repeat it."""
    runs = [each for each in measurements if each.workload == COMMAND]
    seconds = [each.metrics[0].value for each in runs]
    if len(runs) < 2 or seconds[0] <= max(2 * max(seconds[1:]), 0.1):
        return tuple(measurements)
    first = replace(runs[0], warnings=(*runs[0].warnings, _COLD_START))
    return tuple(first if each is runs[0] else each for each in measurements)
