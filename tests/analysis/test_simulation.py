"""A small, seeded part of the tables that benchmarks/verdicts.py prints.

So few runs can show only a gross error. test_looks.py holds the levels themselves to 5%.
"""

from dataclasses import replace

import pytest
from scipy import stats

from tests.analysis.simulation import Lab

NO_COST = Lab(((0, 0.10),) * 2, ((8, True),))


@pytest.mark.parametrize(
    "lab",
    [
        NO_COST,
        replace(NO_COST, noise="heavy tails", unequal=3),
        replace(NO_COST, stages=((3, False), (5, False), (8, True))),
    ],
    ids=["stopped by the clock", "heavy tails and unequal noise", "extended twice"],
)
def test_false_verdicts_are_rare(lab):
    found = lab.outcomes(200)
    assert found.false_verdicts() <= stats.binom.ppf(0.95, 200, 0.05) / 200
    assert found.coverage() >= 0.94
    assert found.undone() == 0


def test_large_costs_go_early_and_a_small_one_is_known_when_the_time_is_up():
    found = Lab(((0.03, 0.05), (0.3, 0.03), (19.0, 0.10))).outcomes(100)
    assert found.known(0) >= 0.9
    assert min(found.settled(job, within=4) for job in (1, 2)) >= 0.9
    assert found.coverage() >= 0.95


def test_costs_exactly_at_the_budget_rarely_fail_the_gate():
    assert (
        Lab(((0.05, 0.02),) * 3, ((8, True),), budget=0.05).outcomes(150).gates("exceeded") <= 0.05
    )
