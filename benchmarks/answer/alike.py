"""False verdicts between guests that are the same (A/A), with the real stopping rule."""

import itertools
from pathlib import Path

from benchmarks.answer import runs
from ptilab.analysis.questions import Kind
from ptilab.analysis.verdicts import Rule, Verdict

_GUESTS = "abcdef"  # each meets every other, so the contrasts are not independent
_PLAN = """
workloads = ["syscall:getppid:page-fault:context-switch:fork-exec"]
cpu_model = "kvm64"
pti = "off"
host = false
"""


def show(folder: Path, minutes: float) -> None:
    tables = [f"[configurations.{name}]" for name in _GUESTS]
    for before, after in itertools.combinations(_GUESTS, 2):
        tables.append(f'[[contrasts]]\nbefore = "{before}"\nafter = "{after}"')
    plan, results = folder / "alike.toml", folder / "alike"
    plan.write_text(_PLAN + "\n".join(tables))
    runs.timed(results, f"--plan={plan}", f"--time-budget={minutes}")

    found = runs.contrasts(results, Kind.COMPARISON)
    false = sum(each.verdict in (Verdict.WORSE, Verdict.BETTER) for each in found)
    alone = sum(any(map(Rule().differs, each.looks)) for each in found)
    held = sum(each.interval[0] <= 0 <= each.interval[1] for each in found if each.interval)
    rounds = [len(each.before) for each in found]
    print(f"{len(found)} contrasts of {min(rounds)} to {max(rounds)} rounds")
    print(f"{false} were called worse or better")
    print(f"{alone} would have been, had each been a question of its own")
    print(f"{held} have a 95% interval that holds zero")
