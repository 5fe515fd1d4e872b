"""Intervals for a metric, or a difference of metrics, that allow for both seeds and examples."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Real

from rmdc.evidence.statistics import CONFIDENCE

TAIL = (1 - CONFIDENCE) / 2
SMALLEST_P = 1e-4
_USUAL_EXAMPLES = 1000  # Where a share has no outcomes to count.


class Sample(NamedTuple):
    """One metric of runs that differ only in their seed."""

    seeds: tuple[int, ...]
    estimates: Float[np.ndarray, "seed 3"]  # Each run's value, and the ends of its interval.
    outcomes: Real[np.ndarray, "seed example"] | None = None
    data_sha256: str | None = None

    @property
    def values(self) -> Float[np.ndarray, " seed"]:
        return self.estimates[:, 0]

    def only(self, seed: int) -> "Sample":
        row = [self.seeds.index(seed)]
        outcomes = None if self.outcomes is None else self.outcomes[row]
        return Sample((seed,), self.estimates[row], outcomes, self.data_sha256)


class Interval(NamedTuple):
    value: float
    low: float
    high: float


Terms = Sequence[tuple[float, Sample]]  # A weighted sum, such as [(1, treatment), (-1, control)].


def margin(terms: Terms) -> Interval:
    """The sum's mean, with a 95% interval for what new seeds on new examples would give.

    The reach of the seeds' interval and that of the examples' add in quadrature (Banerjee's
    interval). Noise that belongs to both is counted twice, which errs on the safe side. One seed
    shows no spread, so its interval speaks of that run alone.
    """
    value = _value(terms)
    seeds = _reach_of_seeds(terms, TAIL)
    if is_paired(terms):
        outcomes, least, most = _outcomes(terms)
        below, above = _reach(outcomes, least, TAIL), _reach(-outcomes, -most, TAIL)
    else:
        below, above = _reported_reach(terms)
    low, high = value - math.hypot(seeds[0], below), value + math.hypot(seeds[1], above)
    if is_paired(terms) and all(np.asarray(sample.outcomes).dtype == bool for _, sample in terms):
        low, high = max(low, float(least)), min(high, float(most))
    return Interval(value, low, high)


def p_value(terms: Terms) -> float:
    """Two-sided, of paired terms: the level at which `margin`'s interval would just touch zero.

    For right-or-wrong outcomes of one seed, this is close to McNemar's exact test.
    """
    value = _value(terms)
    if not math.isfinite(value):
        return math.nan
    if value < 0:
        return p_value([(-weight, sample) for weight, sample in terms])
    outcomes, least, _ = _outcomes(terms)

    def clearance(p: float) -> float:
        return value - math.hypot(_reach_of_seeds(terms, p / 2)[0], _reach(outcomes, least, p / 2))

    if clearance(1.0) <= 0:
        return 1.0
    if clearance(SMALLEST_P) >= 0:
        return SMALLEST_P
    return scipy.optimize.brentq(clearance, SMALLEST_P, 1.0, xtol=1e-6)


def is_paired(terms: Terms) -> bool:
    """Whether every term has an outcome for each of the same examples."""
    examples = {(s.data_sha256, s.outcomes.shape[1]) for _, s in terms if s.outcomes is not None}
    return len(examples) == 1 and all(sample.outcomes is not None for _, sample in terms)


def wins_and_losses(terms: Terms) -> tuple[int, int]:
    """On how many examples the paired sum, averaged over seeds, is above zero, and below it."""
    outcomes = _outcomes(terms)[0].round(12)
    return int((outcomes > 0).sum()), int((outcomes < 0).sum())


def _value(terms: Terms) -> float:
    return float(sum(weight * sample.values.mean() for weight, sample in terms))


def _reach_of_seeds(terms: Terms, tail: float) -> tuple[float, float]:
    """Student's, below and above. Terms with the same seeds are paired."""
    sums: dict[tuple[int, ...], np.ndarray] = {}
    for weight, sample in terms:
        sums[sample.seeds] = sums.get(sample.seeds, 0) + weight * sample.values
    reach = math.hypot(*(_student(values, tail) for values in sums.values()))
    lean = sum(weight * _lean(sample, tail) for weight, sample in terms)  # Like skews cancel.
    return reach + max(-lean, 0), reach + max(lean, 0)


def _student(values: Float[np.ndarray, " seed"], tail: float) -> float:
    if (n := len(values)) == 1:
        return 0.0
    return float(-scipy.special.stdtrit(n - 1, tail) * values.std(ddof=1) / math.sqrt(n))


def _lean(sample: Sample, tail: float) -> float:
    """How far past Student's interval the mean of a share may lie, towards one half.

    Near 100%, a bad seed loses more than a good one gains, and a few seeds tend to miss that. If
    their probits are normal, the mean share is ndtr(mean / sqrt(1 + variance)). The doubts about
    that mean and that variance add in quadrature.
    """
    values, n = sample.values, len(sample.seeds)
    if n == 1 or not 0 <= values.min() < values.max() <= 1:
        return 0.0
    edge = 0.5 / (_USUAL_EXAMPLES if sample.outcomes is None else sample.outcomes.shape[1] + 1)
    probits = scipy.special.ndtri(values * (1 - 2 * edge) + edge)
    centre, variance = abs(probits.mean()), probits.var(ddof=1)
    widest = variance * (n - 1) / scipy.special.chdtri(n - 1, 1 - tail)
    best = centre / math.sqrt(1 + variance)
    doubt = math.hypot(
        _student(probits, tail) / math.sqrt(1 + variance), best - centre / math.sqrt(1 + widest)
    )
    reach = scipy.special.ndtr(best) - scipy.special.ndtr(best - doubt)
    return -math.copysign(max(reach - _student(values, tail), 0), probits.mean())


def _outcomes(terms: Terms) -> tuple[Float[np.ndarray, " example"], float, float]:
    """The sum on each example, averaged over seeds, with the least and the most it could be."""
    total, least, most = np.zeros(1), 0.0, 0.0
    for weight, sample in terms:
        assert sample.outcomes is not None
        ends = np.array([sample.outcomes.min(), sample.outcomes.max()], float)
        if ends[0] >= 0 and ends[1] <= 1:
            ends = np.array([0.0, 1.0])
        total = total + weight * sample.outcomes.mean(0, dtype=float)
        least, most = least + min(weight * ends), most + max(weight * ends)
    return total, least, most


def _reach(outcomes: Float[np.ndarray, " example"], least: float, tail: float) -> float:
    """How far the true mean may lie below the observed one.

    Gaffke's bound: a quantile of the Dirichlet-weighted mean of the outcomes and one more at
    `least`, here from its first three moments. For right-or-wrong outcomes that is Clopper and
    Pearson's bound. Unlike Student's, it holds when nearly all outcomes are the same.
    """
    points = np.append(outcomes, least)
    centre, n = points.mean(), len(points)
    variance = np.mean((points - centre) ** 2) / (n + 1)
    if variance < 1e-24:
        return 0.0
    skew = 2 * np.mean((points - centre) ** 3) / ((n + 1) * (n + 2)) / variance**1.5
    bound = centre + math.sqrt(variance) * scipy.stats.pearson3.ppf(tail, skew)
    return float(max(outcomes.mean() - max(bound, least), 0.0))


def _reported_reach(terms: Terms) -> tuple[float, float]:
    """With no outcomes to pair, the runs' own intervals add up, as in the worst case."""
    below = above = 0.0
    for weight, sample in terms:
        value, *ends = weight * sample.estimates.mean(0)
        below, above = below + value - min(ends), above + max(ends) - value
    return below, above
