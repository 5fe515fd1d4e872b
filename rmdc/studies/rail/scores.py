"""Estimates over rectangles, and the causal gates: do the answers follow WORLD, and COMMAND?

The four episodes of a rectangle share their inputs, so they fail together.
"""

import collections
from collections.abc import Hashable, Sequence

import jax
import numpy as np
import scipy
from jaxtyping import Bool, Float, Integer, PyTree

from rmdc.evidence import statistics
from rmdc.evidence.statistics import Estimate

AXES = {"world": 1, "command": 2}  # Of an array [rectangle, world, command].
_ROUNDING = 1e-3  # Equal inputs can give logits that differ by less than this.


class Scores:
    def __init__(self, rectangles: int) -> None:
        self._rectangles = rectangles
        self.metrics: dict[str, Estimate] = {}
        self.outcomes: dict[str, np.ndarray] = {}

    def share(self, name: str, passed: np.ndarray, among: np.ndarray | None = None) -> None:
        """Records the share of trials that passed, of all or of those in `among`, if any."""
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
    """Returns which rows are equal in every array."""
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return np.all([(a == b).reshape(len(a), -1).all(-1) for a, b in pairs], 0)


def entropy_bits(labels: Sequence[Hashable]) -> float:
    return float(scipy.stats.entropy([*collections.Counter(labels).values()], base=2))


def causal_gates(
    logits: Float[np.ndarray, "episode answer"], answers: Integer[np.ndarray, " episode"]
) -> dict[str, Bool[np.ndarray, "rectangle pair"]]:
    """Returns which of each rectangle's two pairs on an axis pass each gate."""
    logits, answers = logits.reshape(-1, 2, 2, logits.shape[-1]), answers.reshape(-1, 2, 2)
    is_right = logits.argmax(-1) == answers
    passed = {}
    for name, axis in AXES.items():
        choices = np.stack([answers, np.flip(answers, axis)], -1)
        own, partners = np.moveaxis(np.take_along_axis(logits, choices, -1), -1, 0)
        preference = own - partners
        passed[f"strict_{name}"] = is_right.all(axis)
        passed[f"margin_{name}"] = (preference >= 1).all(axis)
        passed[f"did_{name}"] = preference.sum(axis) > _ROUNDING
    return passed
