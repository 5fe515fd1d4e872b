"""Estimates with their sample size and a 95% interval."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.stats, which takes a second, only on first use.
from jaxtyping import Bool, Integer, Real

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


class Estimate(NamedTuple):
    """A figure, the number of examples behind it, and the ends of its 95% interval."""

    value: float
    n: int
    low: float
    high: float


Estimates = dict[str, Estimate]  # By the name of the metric.


def share(outcomes: Bool[np.ndarray, " n"]) -> Estimate:
    """Returns the share of independent trials that succeeded, with Wilson's interval.

    >>> round(share(np.ones(1000, bool)).low, 4)
    0.9962
    """
    n = len(outcomes)
    interval = scipy.stats.binomtest(int(outcomes.sum()), n).proportion_ci(CONFIDENCE, "wilson")
    return Estimate(float(outcomes.mean()), n, float(interval.low), float(interval.high))


def clustered_share(
    successes: Integer[np.ndarray, " cluster"], trials: Integer[np.ndarray, " cluster"]
) -> Estimate:
    """Returns a share of trials that fail together, as the cells of one board do.

    Wilson's interval is taken at the effective sample size that the spread between clusters
    implies. With no spread to go by, a cluster counts as one trial.
    """
    n, clusters = int(trials.sum()), int((trials > 0).sum())
    value = float(successes.sum() / n)
    spread = float(np.square(successes - value * trials).sum()) / n**2
    size = float(clusters)
    if clusters > 1 and spread > 1e-18:
        size = min(value * (1 - value) / spread * (clusters - 1) / clusters, n)
        # A few failed clusters say little about how large a failure can be.
        failed = min((successes < trials).sum(), (successes > 0).sum())
        size = min(size, clusters * math.sqrt(failed))
    centre = (value + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * math.sqrt(value * (1 - value) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return Estimate(value, n, max(min(centre - half, value), 0), min(max(centre + half, value), 1))


def mean(values: Real[np.ndarray, " n"]) -> Estimate:
    """Returns the mean with Student's interval, which has no width if the values do not vary."""
    value, n = float(values.mean()), len(values)
    if n == 1:
        return Estimate(value, n, value, value)
    half = float(scipy.stats.sem(values) * scipy.stats.t.ppf((1 + CONFIDENCE) / 2, n - 1))
    return Estimate(value, n, value - half, value + half)


def median(values: Real[np.ndarray, " n"]) -> Estimate:
    """Returns the median, between the order statistics that hold it with 95% confidence.

    With too few values for that, the interval is their whole range.
    """
    ordered, n = np.sort(values), len(values)
    outside = max(int(scipy.stats.binom.ppf((1 - CONFIDENCE) / 2, n, 0.5)) - 1, 0)
    return Estimate(float(np.median(values)), n, float(ordered[outside]), float(ordered[~outside]))


def exact(value: float, n: int = 1) -> Estimate:
    """Returns a fact about these very `n` examples, whose interval has no width."""
    return Estimate(float(value), n, float(value), float(value))


def of_outcomes(outcomes: Mapping[str, np.ndarray]) -> Estimates:
    """Returns a share for each right-or-wrong outcome, and a mean for each of the others."""
    return {name: (share if each.dtype == bool else mean)(each) for name, each in outcomes.items()}
