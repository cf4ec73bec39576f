"""--explain: a workload once more under perf, in a pass whose timings are thrown away."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ptilab.errors import CommandError, InputError, UnavailableError
from ptilab.model import Explanation, Profile
from ptilab.workloads import turns
from ptilab.workloads.base import Bench, Workload

PACKAGES = ("linux-perf",)


def run(
    workload: Workload, bench: Bench, note: Callable[[str], None] = lambda _sentence: None
) -> Iterator[Explanation]:
    """A failure here must not cost the boot its timings, so it only goes to `note`."""
    # The quick profile gives samples enough, and a whole kernel build would give gigabytes.
    untimed = replace(
        bench, explaining=True, in_turns=False, profile=Profile.QUICK, kernel_config=None
    )
    try:
        for measurement in turns.whole(workload, untimed):
            if measurement.explanation:
                yield measurement.explanation
    except (UnavailableError, CommandError, InputError) as error:
        note(f"--explain left out {workload.name}: {error.cause}.")
