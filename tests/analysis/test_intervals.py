import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from statsmodels.stats.weightstats import CompareMeans, DescrStatsW

from ptilab.analysis.intervals import Estimate, anytime_critical, paired, typical, welch
from ptilab.analysis.looks import History, Look
from ptilab.analysis.verdicts import Rule
from ptilab.model import Direction

BEFORE = [610.6, 615.2, 598.9, 622.0, 607.3]
AFTER = [670.9, 668.1, 661.4, 690.2, 659.8]


def test_paired_interval_is_scipys():
    theirs = stats.ttest_rel(np.log(AFTER), np.log(BEFORE)).confidence_interval(0.95)
    assert paired(BEFORE, AFTER).interval(0.05) == pytest.approx(np.expm1(theirs), rel=1e-9)


values = st.lists(st.integers(1, 10**6), min_size=2, max_size=12, unique=True)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(values, values)
def test_welch_interval_is_statsmodels(before, after):
    means = CompareMeans(DescrStatsW(np.log(after)), DescrStatsW(np.log(before)))
    ours = welch(before, after)
    half = ours.half_width(0.05)
    theirs = means.tconfint_diff(usevar="unequal")
    assert (ours.mean - half, ours.mean + half) == pytest.approx(theirs, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize(("count", "alpha"), [(3, 0.05), (5, 0.004), (30, 0.05)])
def test_anytime_bound_is_where_scipys_bayes_factor_reaches_one_over_alpha(count, alpha):
    t = anytime_critical(count, alpha)

    def likelihood(effect):
        return stats.nct.pdf(t, count - 1, effect * math.sqrt(count)) * stats.norm.pdf(effect, 0, 5)

    evidence, _ = integrate.quad(likelihood, -2, 30, points=[0, 1, 2, 5])
    assert evidence / stats.t.pdf(t, count - 1) == pytest.approx(1 / alpha, rel=1e-3)


def test_too_few_values_give_no_interval():
    assert paired([1.0], [2.0]).interval(0.05) is None
    assert welch([1.0], [2.0, 2.1, 2.2]).interval(0.05) is None
    assert replace(paired([1.0, 1.0], [2.0, 2.0]), anytime=True).interval(0.05) is None


def test_typical_is_geometric_unless_a_value_is_zero():
    assert typical([1, 100]) == pytest.approx(10)
    assert typical([0, 3]) == 1.5


@pytest.mark.parametrize(
    ("change", "error", "better", "verdict"),
    [
        (0.05, 0.01, "lower", "worse"),
        (0.05, 0.01, "higher", "better"),
        (-0.05, 0.01, "higher", "worse"),
        (-0.05, 0.01, "lower", "better"),
        (0.05, 0.04, "lower", "inconclusive"),
        (0.01, 0.001, "lower", "same"),  # real, but too small to matter
        (0.015, 0.004, "lower", "inconclusive"),  # real, and perhaps over the margin
        (0.0, 0.02, "lower", "inconclusive"),  # no evidence of a change is not `same`
    ],
)
def test_verdicts(change, error, better, verdict):
    estimate = Estimate(math.log1p(change), error, 9, 10)
    assert Rule().verdict(Look(estimate, 0.05), Direction(better)) == verdict


def test_further_rounds_are_the_fewest_that_would_decide():
    # 4.88% +- t * 4% / sqrt(n): t(4) / sqrt(5) = 1.242 is too wide, t(5) / sqrt(6) = 1.049 is not.
    estimate = Estimate(math.log(1.05), 0.04 / math.sqrt(3), 2, 3)
    assert Rule().further_rounds(History.single(Look(estimate, 0.05))) == 3
    at_the_margin = Look(Estimate(math.log(1.0199), 0.01, 2, 3), 0.05)
    assert Rule().further_rounds(History.single(at_the_margin)) is None
