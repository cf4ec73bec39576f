"""False verdicts between guests that are the same (A/A), with the real stopping rule."""

from pathlib import Path

from benchmarks.answer import runs
from ptilab.analysis.contrasts import Contrast
from ptilab.analysis.questions import Kind
from ptilab.analysis.verdicts import Rule, Verdict

_PAIRS = 4  # each guest is in one pair only
_PLAN = """
workloads = ["syscall:getppid:page-fault:context-switch:fork-exec", "fio:memory"]
cpu_model = "kvm64"
pti = "off"
memory = 1024
host = false
"""
_PAIR = """
[configurations.a{0}]
[configurations.b{0}]
[[contrasts]]
before = "a{0}"
after = "b{0}"
"""


def show(folder: Path, count: int, minutes: float) -> None:
    plan = folder / "alike.toml"
    plan.write_text(_PLAN + "".join(map(_PAIR.format, range(_PAIRS))))
    found: list[Contrast] = []
    for number in range(1, count + 1):
        results = folder / f"alike-{number}"
        runs.timed(results, f"--plan={plan}", f"--time-budget={minutes}")
        found += runs.contrasts(results, Kind.COMPARISON)
    false = sum(each.verdict in (Verdict.WORSE, Verdict.BETTER) for each in found)
    alone = sum(any(map(Rule().differs, each.looks)) for each in found)
    missed = sum(
        not each.interval or not each.interval[0] <= 0 <= each.interval[1] for each in found
    )
    rounds = [len(each.before) for each in found]
    print(f"{len(found)} contrasts of {min(rounds)} to {max(rounds)} rounds")
    print(f"{false} were called worse or better")
    print(f"{alone} would have been, had each been the only one in its family")
    print(f"{missed} have a 95% interval that leaves out zero")
