"""A student's recovery ratio: (learned - none) / (hand - none). This needs no JAX."""

import math

import scipy

from rmdc.evidence import intervals
from rmdc.evidence.intervals import Interval, Sample

_FARTHEST = 2.0**20


def ratio(learned: Sample, hand: Sample, none: Sample) -> Interval | None:
    """None unless the hand rule beats no teacher by the whole of its 95% interval.

    The interval is Fieller's: the ratios `r` at which the gates' interval for
    `(learned - none) - r * (hand - none)` includes zero. So it allows for seeds and for examples.
    """
    lead = intervals.interval([(1, hand), (-1, none)])
    if not lead.low > 0:
        return None
    value = float(learned.values.mean() - none.values.mean()) / lead.value

    def end(side: int) -> float:
        def room(distance: float) -> float:
            r = value + side * distance
            left = intervals.interval([(1, learned), (-r, hand), (r - 1, none)])
            return left.high if side > 0 else -left.low

        if room(0) <= 0:
            return value
        if room(_FARTHEST) >= 0:
            return side * math.inf
        return value + side * scipy.optimize.brentq(room, 0, _FARTHEST, xtol=1e-6)

    return Interval(value, end(-1), end(1))
