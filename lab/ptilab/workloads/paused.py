"""One long command, such as a build, cut into slices by pausing it."""

import itertools
import re
from collections.abc import Generator, Sequence

from ptilab.errors import CommandError
from ptilab.machine import DEFAULT_TIMEOUT, succeeded
from ptilab.process import Completed
from ptilab.workloads import meter, turns
from ptilab.workloads.base import FILES, Bench
from ptilab.workloads.meter import Timed

# Long beside the refill of a core's caches, and short beside the drift of a shared machine.
SLICE_SECONDS = 0.2
# A command that reads the clock must choose its own moments to pause. It runs this line of sh.
PAUSE = "echo 1<> ended; kill -STOP 0"

_COUNTED_EVERY = 32  # slices
_TURN = re.compile(r"(\d{1,12}\.\d{6}) (\d{1,12}\.\d{6}) (\d{0,3})\n")


def timed(
    bench: Bench, argv: Sequence[str], *, timeout: float, slice_seconds: float = SLICE_SECONDS
) -> Generator[None, None, tuple[Timed, float]]:
    """Yields after each slice. Returns the output, and the seconds for which the command ran."""
    script = (FILES / "paused.sh").read_text()
    bash = ["bash", "-c", script, "paused"]
    seconds, activity, patience = 0.0, [], slice_seconds + DEFAULT_TIMEOUT
    with bench.folder("paused") as folder, bench.finally_running([*bash, "end", folder]):
        bench.machine.check([*bash, "start", folder, *argv])
        turn = ("turn", folder, f"{slice_seconds:g}")
        for place in itertools.count():
            yield
            if place % _COUNTED_EVERY != 1:  # the first is mostly the command's start
                said = bench.machine.script(script, *turn, timeout=patience).text
            else:
                counted = meter.timed(bench, [*bash, *turn], timeout=patience)
                said = counted.text
                activity.append(counted.activity)
            if not (found := _TURN.fullmatch(said)):
                raise CommandError(f"its turn ended with {said[:80]!r}", "run it again")
            seconds += float(found[2]) - float(found[1])
            if ended := found[3]:
                break
            if seconds > timeout:
                raise CommandError(f"it took over {timeout:g} s", "check the machine's load")
        yield  # so that the others' last slices do not wait for this one's clearing up
        output = bench.machine.get(f"{folder}/out")
        if status := int(ended):
            succeeded(argv[0], Completed(status, output, bench.machine.get(f"{folder}/err")))
    return Timed(output.decode(errors="replace"), turns.averaged(activity)), round(seconds, 3)
