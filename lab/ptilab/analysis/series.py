"""How much wider than Welch's an interval must be, for values that were not taken in turns.

Welch's interval takes each side's values as independent, and its few values as a fair sample.
Users' own series often are neither. Both checks leave clean values nearly alone.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptilab.analysis.intervals import Estimate, welch
from ptilab.analysis.looks import ALPHA

Array = NDArray[np.float64]

_DRIFT = (
    "the values drift or follow each other within a side, and drift alone could give this "
    "result; alternate the runs of before and after, or wait until the machine is steady"
)
_FEW = (
    "the {few} runs of one side vary less than the {many} of the other, and may have missed "
    "the rare slow or fast runs; give that side more runs"
)
_FEWEST_FOR_DRIFT = 10  # values on both sides together; fewer show no pattern
_MOST_BLOCKS = 50  # a longer side is averaged in blocks, which keeps the time linear
_WIDENINGS = np.geomspace(1, 1000, 700)


class Doubt(NamedTuple):
    widening: float
    reason: str


class _Noise(NamedTuple):
    """One way in which the values may hang together."""

    covariance: Array
    odds: float  # beforehand, against independent values; tuned with benchmarks/verdicts.py
    goes_on: bool = False  # from before into after, so that its direction matters


def doubt(before: Sequence[float], after: Sequence[float]) -> Doubt:
    """The greater of the two doubts about positive values in time order."""
    estimate = welch(before, after)
    if not 0 < estimate.error < math.inf:
        return Doubt(1, "")
    old, new = np.log(before), np.log(after)
    few, many = sorted((old, new), key=len)
    half_width, reason = max(
        (_with_drift(_blocks(old), _blocks(new)), _DRIFT),
        (_with_shared_noise(few, many), _FEW.format(few=len(few), many=len(many))),
    )
    return Doubt(max(1, half_width / estimate.half_width(ALPHA)), reason)


def _with_shared_noise(few: Array, many: Array) -> float:
    """The half width, were the short side as noisy as the long one.

    Under skewed noise, a few values that miss the tail have both a low mean and a small spread.
    """
    if len(many) < 2 * len(few):
        return 0
    error = float(many.std(ddof=1)) * math.sqrt(1 / len(few) + 1 / len(many))
    return Estimate(0, error, len(many) - 1, len(few)).half_width(ALPHA)


def _blocks(values: Array) -> Array:
    if len(values) <= _MOST_BLOCKS:
        return values
    return np.array([block.mean() for block in np.array_split(values, _MOST_BLOCKS)])


def _noises(count: int) -> Iterator[_Noise]:
    time, independent = np.arange(count), np.eye(count)
    for correlation in (0.5, 0.7, 0.9):
        yield _Noise(correlation ** np.abs(np.subtract.outer(time, time)), 0.01)
    for step in (0.1, 0.3, 1, 10):  # a random walk
        yield _Noise(independent + step * np.minimum.outer(time, time), 0.05)
    for rise in (20, 1000):  # a straight trend
        yield _Noise(independent + rise * np.outer(time, time) / count**2, 0.4, goes_on=True)


def _with_drift(old: Array, new: Array) -> float:
    """The half width, averaged over the kinds of noise by how well each fits the two sides.

    The fit is the restricted likelihood: it sees only how values differ within their side, so a
    true change has no say in it.
    """
    from scipy.special import stdtr

    estimate = welch(np.exp(old).tolist(), np.exp(new).tolist())
    half_width, count = estimate.half_width(ALPHA), len(old) + len(new)
    if count < _FEWEST_FOR_DRIFT or not (np.ptp(old) and np.ptp(new)):
        return half_width
    degrees = count - 2
    sides = np.repeat(np.eye(2), (len(old), len(new)), axis=0)
    difference = sides @ (-1 / len(old), 1 / len(new))
    within = np.linalg.svd(sides)[0][:, 2:]
    residuals = np.concatenate([(side - side.mean()) / side.std() for side in (old, new)]) @ within
    plain_variance = residuals @ residuals / degrees
    plain_error = math.sqrt(plain_variance * (difference @ difference))

    # For each kind: its log likelihood and odds against independent values, then the part of
    # the change that it explains and the error of the rest, both in units of the plain error.
    rows = [(0.0, 1.0, 0.0, 1.0)]
    for noise in _noises(count):
        inner = within.T @ noise.covariance @ within
        variance = residuals @ np.linalg.solve(inner, residuals) / degrees
        fit = -(np.linalg.slogdet(inner)[1] + degrees * math.log(variance / plain_variance)) / 2
        shared = within.T @ noise.covariance @ difference
        carried = np.linalg.solve(inner, shared) * noise.goes_on
        explained = math.copysign(1, estimate.mean) * float(carried @ residuals)
        error = math.sqrt(
            variance * (difference @ noise.covariance @ difference - carried @ shared)
        )
        rows.append((fit, noise.odds, explained / plain_error, error / plain_error))
    fits, odds, shifts, errors = np.array(rows).T
    # Without a sign of drift, the odds alone would widen every interval.
    if fits.max() < max(0.5, 20 / count):
        return half_width
    weights = odds * np.exp(fits - fits.max())
    ends = _WIDENINGS[:, None] * Estimate(0, 1, degrees, count).half_width(ALPHA)
    beyond = stdtr(degrees, (shifts - ends) / errors) @ weights / weights.sum()
    return half_width * float(_WIDENINGS[beyond <= ALPHA / 2].min(initial=_WIDENINGS[-1]))
