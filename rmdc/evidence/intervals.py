"""Confidence intervals for a metric, or a difference of metrics, over both seeds and examples.

Arrays may have leading axes, so that a simulation judges all of its trials in one call. A change
to any result needs a new `METHOD`, because ledgers record that name.
"""

import collections
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float, Real

from rmdc.evidence.statistics import CONFIDENCE

METHOD = "pooled-t-gaffke"
TAIL = (1 - CONFIDENCE) / 2
LEAST_POOLED_ARMS = 4
SMALLEST_P = 1e-12
# The numbers of seeds that are pooled, each with the degrees of freedom for two arms' own margin.
# Three seeds get the fewest that keep the simulated power over 70%. Four have power to spare, two
# cannot show that an arm is noisier than the rest, and five need no pool.
POOLED_SEEDS = {3: 5, 4: 4}
_OUTLIER_LEVEL = 0.02
_PAIRED_SHARE_OF_TAIL = 1 / 25
_BISECTIONS = 30

Scalar = Float[np.ndarray, "*trial"]
Values = Float[np.ndarray, "*trial seed"]


class Pool(NamedTuple):
    """The variance between seeds that a whole sweep predicts for one of its arms."""

    variance: Scalar
    degrees_of_freedom: Scalar
    p_noisier: Scalar  # The F-test's p-value for this arm being noisier than the others.


class Sample(NamedTuple):
    """One metric of runs that differ only in their seed."""

    seeds: tuple[int, ...]
    estimates: Float[np.ndarray, "*trial seed 3"]  # Each run's value, and its interval's ends.
    outcomes: Real[np.ndarray, "*trial seed example"] | None = None
    data_sha256: str | None = None
    pool: Pool | None = None

    @property
    def values(self) -> Values:
        return self.estimates[..., 0]

    def only(self, seed: int) -> "Sample":
        row = [self.seeds.index(seed)]
        outcomes = None if self.outcomes is None else self.outcomes[..., row, :]
        return Sample((seed,), self.estimates[..., row, :], outcomes, self.data_sha256)


class Interval(NamedTuple):
    value: float
    low: float
    high: float


Terms = Sequence[tuple[float, Sample]]  # A weighted sum, such as [(1, treatment), (-1, control)].


def pooled(samples: Sequence[Sample]) -> list[Sample]:
    """Gives each sample the variance between seeds that all those on its examples show together.

    Args:
      samples: One metric of each arm of a sweep. Nothing is pooled unless `LEAST_POOLED_ARMS`
        of them have the same examples and a number of seeds in `POOLED_SEEDS`.
    """
    groups: dict[str | None, dict[int, Values]] = collections.defaultdict(dict)
    pools: dict[int, Pool] = {}
    for index, sample in enumerate(samples):
        if len(sample.seeds) in POOLED_SEEDS and np.isfinite(sample.values).all():
            groups[sample.data_sha256][index] = sample.values
    for group in groups.values():
        if len(group) >= LEAST_POOLED_ARMS:
            pools |= dict(zip(group, _pools(list(group.values())), strict=True))
    return [sample._replace(pool=pools.get(index)) for index, sample in enumerate(samples)]


def _pools(arms: Sequence[Values]) -> list[Pool]:
    """Pools as a quasi-binomial model does: a share `m` varies in proportion to `m * (1 - m)`.

    So an arm at 0% or 100% does not dilute the pool, and neither does any other constant one.
    """
    degrees = np.array([values.shape[-1] - 1 for values in arms])
    means = np.stack([values.mean(-1) for values in arms], -1)
    squares = degrees * np.stack([values.var(-1, ddof=1) for values in arms], -1)
    are_shares = np.all([_is_within_unit(values) for values in arms], 0)[..., None]
    varies = np.stack([np.ptp(values, axis=-1) > 0 for values in arms], -1)
    scales = np.where(are_shares, means * (1 - means), varies)
    weights = scales * degrees
    all_squares, all_weights = squares.sum(-1, keepdims=True), weights.sum(-1, keepdims=True)
    variances = scales * _divided(all_squares, all_weights)
    # Satterthwaite's degrees of freedom are the plain sum if the scales are equal.
    total = np.maximum(_divided(weights.sum(-1) ** 2, (scales * weights).sum(-1)), 1)
    others = _divided(all_squares - squares, all_weights - weights)
    ratios = _divided(squares, weights) / np.maximum(others, 1e-100)
    p_noisier = scipy.special.fdtrc(degrees, np.maximum(total[..., None] - degrees, 1), ratios)
    return [Pool(variances[..., i], total, p_noisier[..., i]) for i in range(len(arms))]


def interval(terms: Terms) -> Interval:
    """Gives the sum's mean, with a 95% interval for what new seeds on new examples would give.

    One seed shows no spread, so its interval speaks of that run alone.
    """
    if not math.isfinite(value := float(_mean(terms))):
        return Interval(value, math.nan, math.nan)
    high = 0.0 - lower_bound(_negated(terms))  # Unlike negation, this gives no -0.
    return Interval(value, float(lower_bound(terms)), float(high))


def lower_bound(terms: Terms) -> Scalar:
    """Gives the lower end of `interval`, for each trial."""
    low = _mean(terms) - _margin_of_error(terms)
    if is_paired(terms) and all(np.asarray(sample.outcomes).dtype == bool for _, sample in terms):
        return np.maximum(low, sum(min(weight, 0) for weight, _ in terms))
    return low


def p_value(terms: Terms) -> float:
    """Gives the two-sided level at which the interval of paired terms would just touch zero.

    For the right-or-wrong outcomes of two single runs, this is McNemar's exact test.
    """
    value = float(_mean(terms))
    if not math.isfinite(value):
        return math.nan
    if value < 0:
        terms, value = _negated(terms), -value
    chance_below, noise = _gaffke(terms)[0], _noise_variance(terms)

    def excess(log_p: float) -> float:
        """This is positive if the interval at that level includes zero."""
        tail = math.exp(log_p) / 2
        seeds = _seed_margin(terms, tail)
        if seeds >= value:
            return 1.0
        overlap = min(scipy.special.ndtri(tail) ** 2 * noise, seeds**2)
        left_for_examples = math.sqrt(value**2 - seeds**2 + overlap)
        chance = float(chance_below(np.array(value - left_for_examples)))
        return math.tanh(math.log(max(chance, SMALLEST_P**2) / tail))

    if excess(0.0) >= 0:
        return 1.0
    if excess(math.log(SMALLEST_P)) <= 0:
        return SMALLEST_P
    return math.exp(scipy.optimize.brentq(excess, math.log(SMALLEST_P), 0.0, xtol=1e-5))


def is_paired(terms: Terms) -> bool:
    """Tells whether every term has an outcome for each of the same examples."""
    examples = {(s.data_sha256, s.outcomes.shape[-1]) for _, s in terms if s.outcomes is not None}
    return len(examples) == 1 and all(sample.outcomes is not None for _, sample in terms)


def wins_and_losses(terms: Terms) -> tuple[int, int]:
    """Counts the examples on which the paired sum, averaged over seeds, is above and below zero."""
    outcomes = _mean_outcomes(terms)
    return int((outcomes > 0).sum()), int((outcomes < 0).sum())


def _margin_of_error(terms: Terms) -> Scalar:
    """Gives the distance from the mean down to the lower bound.

    The seeds' margin and the examples' add in quadrature. As in a two-way random-effects model,
    the noise of one run on one example is part of both, and is counted once.
    """
    seeds = _seed_margin(terms, TAIL)
    if not is_paired(terms):
        return np.hypot(seeds, _reported_margin(terms))
    examples = _example_margin(terms)
    overlap = scipy.special.ndtri(TAIL) ** 2 * _noise_variance(terms)
    return np.sqrt(seeds**2 + examples**2 - np.minimum(overlap, np.minimum(seeds, examples) ** 2))


def _seed_margin(terms: Terms, tail: float) -> Scalar:
    """Gives the margin for the spread between seeds, which allows for skew unless that cancels."""
    if len(terms) != 2 or not (are_alike := _are_alike(terms)).any():
        return _skewed_margin(terms, tail)
    margin = _like_margin(terms, tail)
    return margin if are_alike.all() else np.where(are_alike, margin, _skewed_margin(terms, tail))


def _skewed_margin(terms: Terms, tail: float) -> Scalar:
    """Credits no term's skew against another's, since a few seeds show neither well."""
    skews = [np.maximum(weight * _skew_allowance(sample, tail), 0) for weight, sample in terms]
    return _unpooled_margin(terms, tail) + np.linalg.norm(skews, axis=0)


def _like_margin(terms: Terms, tail: float) -> Scalar:
    """Gives the pooled margin, unless there is no pool or an arm is clearly noisier than it."""
    unpooled = _unpooled_margin(terms, tail)
    pools = [sample.pool for _, sample in terms if sample.pool is not None]
    if len(pools) < 2:
        return unpooled
    # Two arms can be far quieter than their sweep, above all if a seed gives both its weights.
    paired = _unpooled_margin(terms, tail * _PAIRED_SHARE_OF_TAIL)
    is_typical = np.minimum(pools[0].p_noisier, pools[1].p_noisier) > _OUTLIER_LEVEL
    return np.where(is_typical, np.minimum(_pooled_margin(terms, pools, tail), paired), unpooled)


def _are_alike(terms: Terms) -> Bool[np.ndarray, "*trial"]:
    """Tells whether two terms should have similar spreads, and skews that are small or cancel."""
    (a, first), (b, second) = terms
    m, n = first.values.mean(-1), second.values.mean(-1)
    are_shares = _is_within_unit(first.values) & _is_within_unit(second.values)
    u, v = (w**2 * np.where(are_shares, x * (1 - x), 1) for w, x in ((a, m), (b, n)))
    are_skewed = are_shares & ((abs(m - n) > 0.5) | (abs((m + n) / 2 - 0.5) > 0.4))
    return (u <= 4 * v) & (v <= 4 * u) & ~are_skewed


def _pooled_margin(terms: Terms, pools: Sequence[Pool], tail: float) -> Scalar:
    """Gives Student's margin for the pooled variance, or for the terms' own if that is wider."""
    own = common = np.zeros(())
    for (weight, sample), pool in zip(terms, pools, strict=True):
        own = own + weight**2 * sample.values.var(-1, ddof=1) / len(sample.seeds)
        common = common + weight**2 * pool.variance / len(sample.seeds)
    own_degrees = POOLED_SEEDS[min(len(sample.seeds) for _, sample in terms)]
    return np.maximum(
        -scipy.special.stdtrit(pools[0].degrees_of_freedom, tail) * np.sqrt(common),
        -scipy.special.stdtrit(own_degrees, tail) * np.sqrt(own),
    )


def _unpooled_margin(terms: Terms, tail: float) -> Scalar:
    """Gives the paired t margin for terms with the same seeds, and Banerjee's for others."""
    sums: dict[tuple[int, ...], Values] = {}
    for weight, sample in terms:
        sums[sample.seeds] = sums.get(sample.seeds, 0) + weight * sample.values
    return np.sqrt(sum(_student_margin(values, tail) ** 2 for values in sums.values()))


def _student_margin(values: Values, tail: float) -> Scalar:
    if (n := values.shape[-1]) == 1:
        return np.zeros(values.shape[:-1])
    return -scipy.special.stdtrit(n - 1, tail) * values.std(-1, ddof=1) / math.sqrt(n)


def _skew_allowance(sample: Sample, tail: float) -> Scalar:
    """Gives how far below Student's interval a mean share may lie, or above it if negative.

    Near 100%, a bad seed loses more than a good one gains, and a few seeds tend to miss that. With
    normal probits, the mean share is `ndtr(mean / sqrt(1 + variance))`, and the margins for those
    two, at half the tail each, add in quadrature. Probits are unstable at the very ends, so
    the failure rate is bounded as if it were no more skewed than chi-squared on one degree.
    """
    values = sample.values
    if (n := len(sample.seeds)) == 1:
        return np.zeros(values.shape[:-1])
    mean = values.mean(-1)
    half_a_failure = 0 if sample.outcomes is None else 0.5 / (n * sample.outcomes.shape[-1])
    failures = np.minimum(mean, 1 - mean) + half_a_failure
    probits = scipy.special.ndtri(np.clip(values, 1e-6, 1 - 1e-6))
    centre, variance = abs(probits.mean(-1)), probits.var(-1, ddof=1)
    widest = variance * (n - 1) / scipy.special.chdtri(n - 1, 1 - tail / 2)
    best = centre / np.sqrt(1 + variance)
    in_probits = np.hypot(
        _student_margin(probits, tail / 2) / np.sqrt(1 + variance),
        best - centre / np.sqrt(1 + widest),
    )
    margin = scipy.special.ndtr(best) - scipy.special.ndtr(best - in_probits)
    most = failures * (n / scipy.special.chdtri(n, 1 - tail) - 1) - _student_margin(values, tail)
    allowance = np.maximum(np.minimum(margin - _student_margin(values, tail / 2), most), 0)
    return np.where(_is_within_unit(values), np.sign(mean - 0.5) * allowance, 0)


def _example_margin(terms: Terms) -> Scalar:
    chance_below, mean, low = _gaffke(terms)
    high = mean
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_low = chance_below(middle) < TAIL
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return mean - low


def _gaffke(terms: Terms) -> tuple[Callable[[Scalar], Scalar], Scalar, Scalar]:
    """Gives the one-sided p-value of a true mean, the observed mean, and the least outcome.

    Gaffke's test takes the Dirichlet-weighted mean of the outcomes and one more at the least
    possible value. The weighted parts above and below the true mean are matched here to gamma
    distributions. That is exact for right-or-wrong outcomes, where it is Clopper and Pearson's
    test for one run and McNemar's for two. Unlike Student's, it holds when few outcomes differ.
    """
    outcomes, least = _mean_outcomes(terms), _least_outcome(terms)
    rows = np.concatenate([outcomes, np.full((*outcomes.shape[:-1], 1), least)], -1)
    levels, places = np.unique(rows, return_inverse=True)  # There are usually few.
    trials = np.arange(rows[..., 0].size).reshape(*rows.shape[:-1], 1)
    counts = np.bincount(
        (places.reshape(rows.shape) + trials * len(levels)).ravel(),
        minlength=trials.size * len(levels),
    ).reshape(*rows.shape[:-1], -1)

    def chance_below(mean: Scalar) -> Scalar:
        gaps = levels - mean[..., None]
        parts = np.maximum([gaps, -gaps], 0)
        sums = np.maximum(np.vecdot(parts, counts), 1e-100)
        scales = np.maximum(np.vecdot(parts**2, counts), 1e-200) / sums
        shapes = sums / scales
        chance = scipy.special.betainc(shapes[0], shapes[1], scales[1] / (scales[0] + scales[1]))
        return np.where(sums[0] <= 1e-100, 1.0, chance)

    return chance_below, outcomes.mean(-1), np.full(outcomes.shape[:-1], least)


def _mean_outcomes(terms: Terms) -> Float[np.ndarray, "*trial example"]:
    means = (w * np.asarray(sample.outcomes).mean(-2, dtype=float) for w, sample in terms)
    return np.round(sum(means), 12)


def _least_outcome(terms: Terms) -> float:
    """Outcomes between 0 and 1 could have been either end, and others any that a term had."""
    outcomes = [np.asarray(sample.outcomes) for _, sample in terms]
    ends = np.array([min(map(np.min, outcomes)), max(map(np.max, outcomes))], float)
    ends = np.array([0.0, 1.0]) if _is_within_unit(ends) else ends
    return round(sum(min(weight * ends) for weight, _ in terms), 12)


def _noise_variance(terms: Terms) -> Scalar:
    """Gives the part of the mean's variance that neither the seed nor the example explains."""
    sums: dict[tuple[int, ...], np.ndarray] = {}
    for weight, sample in terms:
        if len(sample.seeds) > 1:
            weighted = weight * np.asarray(sample.outcomes, np.float32)
            sums[sample.seeds] = sums.get(sample.seeds, 0) + weighted
    variance = np.zeros(())
    for outcomes in sums.values():
        seeds, examples = outcomes.shape[-2:]
        residuals = (outcomes - outcomes.mean(-1, keepdims=True)).var(-2, ddof=1)
        variance = variance + residuals.mean(-1) / (seeds * examples)
    return variance


def _reported_margin(terms: Terms) -> Scalar:
    """With no outcomes to pair, the runs' own intervals add up, as in the worst case."""
    means = [weight * sample.estimates.mean(-2) for weight, sample in terms]
    return np.sum([each[..., 0] - each[..., 1:].min(-1) for each in means], 0)


def _mean(terms: Terms) -> Scalar:
    return np.sum([weight * sample.values.mean(-1) for weight, sample in terms], 0)


def _negated(terms: Terms) -> Terms:
    return [(-weight, sample) for weight, sample in terms]


def _is_within_unit(values: Values) -> Bool[np.ndarray, "*trial"]:
    return np.asarray(((values >= 0) & (values <= 1)).all(-1))


def _divided(a: Scalar, b: Scalar) -> Scalar:
    """Gives zero where `b` is zero."""
    return a / np.where(b > 0, b, np.inf)
