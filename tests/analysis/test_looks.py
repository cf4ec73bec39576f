"""The levels of the looks, against many series in which nothing differs."""

import numpy as np
import pytest
from scipy.special import stdtrit

from ptilab.analysis import looks
from ptilab.model import Stage

FIXED, AUTO = Stage(until_settled=False), Stage(until_settled=True)


@pytest.fixture(scope="module")
def t_values():
    """|t| after 2, 3, ... 60 rounds."""
    values = np.random.default_rng(1).standard_normal((60, 100_000), dtype=np.float32)
    count = np.arange(2, 61, dtype=np.float32)[:, None]
    total, squares = values.cumsum(0)[1:], (values**2).cumsum(0)[1:]
    spread = np.maximum(count * squares - total**2, 1e-12)
    return np.abs(total) * np.sqrt((count - 1) / spread)


@pytest.mark.parametrize("family", [1, 12])
@pytest.mark.parametrize(
    ("stages", "counts"),
    [
        ((AUTO,), (6,)),
        ((AUTO,), (60,)),
        ((FIXED, FIXED, AUTO), (3, 3, 54)),
        ((AUTO, AUTO, AUTO), (6, 14, 40)),
    ],
)
def test_all_looks_together_keep_to_their_budget(t_values, stages, counts, family):
    history = looks.of_rounds([(1, 2)] * sum(counts), stages, counts, 0.05 / family, ended=True)
    crossed = np.any(
        [t_values[each.count - 2] > -stdtrit(each.degrees, a / 2) for each, a in history.looks],
        axis=0,
    )
    assert 0.02 < crossed.mean() * family <= 0.05
