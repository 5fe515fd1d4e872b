"""Estimates over rectangles. The four episodes of one share their inputs, so they fail together."""

import collections
from collections.abc import Hashable, Sequence

import jax
import numpy as np
import scipy
from jaxtyping import Bool, PyTree

from rmdc.evidence import statistics
from rmdc.evidence.statistics import Estimate


class Scores:
    def __init__(self, rectangles: int) -> None:
        self._rectangles = rectangles
        self.metrics: dict[str, Estimate] = {}
        self.outcomes: dict[str, np.ndarray] = {}

    def share(self, name: str, passed: np.ndarray, among: np.ndarray | None = None) -> None:
        """Of all trials, or of those in `among`. With no trials there is no metric."""
        counted = np.ones_like(passed) if among is None else among
        hits, trials = (
            a.reshape(self._rectangles, -1).sum(-1) for a in (passed & counted, counted)
        )
        if trials.any():
            self.metrics[name] = statistics.clustered_share(hits, trials)
        if among is None:
            self.outcomes[name] = hits / trials

    def exact(self, name: str, value: float) -> None:
        """A fact about these very episodes, with no interval."""
        self.metrics[name] = statistics.exact(value, 4 * self._rectangles)


def same(one: PyTree, other: PyTree) -> Bool[np.ndarray, " n"]:
    """Which rows are equal in every array."""
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return np.all([(a == b).reshape(len(a), -1).all(-1) for a, b in pairs], 0)


def entropy_bits(labels: Sequence[Hashable]) -> float:
    return float(scipy.stats.entropy([*collections.Counter(labels).values()], base=2))
