"""What a ruler gets wrong, cell by cell, and what its state tells of the order of the moves.

Filled cells never count. States of one puzzle fail together, so every interval treats a puzzle as
one cluster. Importing this needs no JAX.
"""

from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int, Int32

from rmdc.boards import Boards
from rmdc.evidence import statistics
from rmdc.evidence.statistics import Estimate, Estimates
from rmdc.studies.ruler.search import Scores

BINS = 10
FOLDS = 5
_RIDGE = 10.0

Features = Float[np.ndarray, "board feature"]


class Scored(NamedTuple):
    """A source's scores on some states, beside the exact legal sets."""

    puzzle: Int32[np.ndarray, " board"]
    boards: Boards
    scores: Scores
    targets: Bool[np.ndarray, "board cell value"]

    @property
    def is_blank(self) -> Bool[np.ndarray, "board cell 1"]:
        return (self.boards == 0)[..., None]

    @property
    def is_kept(self) -> Bool[np.ndarray, "board cell value"]:
        return self.scores >= 0.5

    def tally(self, flags: Bool[np.ndarray, "board ..."]) -> Int[np.ndarray, " puzzle"]:
        by_board = flags.reshape(len(flags), -1).sum(-1)
        return np.bincount(self.puzzle, by_board).astype(int)

    def share(self, flags: np.ndarray, among: np.ndarray) -> Estimate:
        return statistics.clustered_share(self.tally(flags & among), self.tally(among))

    def has_empty_cell(self, legal: np.ndarray) -> Bool[np.ndarray, " board"]:
        return (self.is_blank & ~legal.any(-1, keepdims=True)).any((1, 2))

    def f1_counts(self) -> tuple[Int[np.ndarray, " puzzle"], Int[np.ndarray, " puzzle"]]:
        """F1 is the ratio of their sums."""
        kept, legal = self.is_kept & self.is_blank, self.targets & self.is_blank
        return 2 * self.tally(kept & legal), self.tally(kept) + self.tally(legal)

    def f1(self) -> Estimate:
        return statistics.clustered_share(*self.f1_counts())


def true_scores(scores: Scores, solutions: Boards) -> Float[np.ndarray, "board cell"]:
    return np.take_along_axis(scores, solutions[..., None] - 1, -1)[..., 0]


def on_path(scored: Scored, solutions: Boards) -> Estimates:
    is_missed = true_scores(scored.scores, solutions) < 0.5
    every = np.ones(len(solutions), bool)
    return {
        "legal_f1": scored.f1(),
        "true_digit_false_negatives": scored.share(is_missed, scored.boards == 0),
        "boards_with_false_negative": scored.share(np.any(is_missed, -1), every),
        "false_dead_ends": scored.share(scored.has_empty_cell(scored.is_kept), every),
    }


def off_path(scored: Scored) -> Estimates:
    """A dead end is a state whose target has an empty cell. A share of nothing is left out."""
    is_dead, is_called = map(scored.has_empty_cell, (scored.targets, scored.is_kept))
    found = {}
    if scored.f1_counts()[1].any():
        found["off_path_legal_f1"] = scored.f1()
    for name, among in {"dead_end_recall": is_dead, "off_path_false_dead_ends": ~is_dead}.items():
        if among.any():
            found[name] = scored.share(is_called, among)
    return found


def bin_name(number: int) -> str:
    return f"legal_share_if_scored_{100 * number // BINS}_to_{100 * (number + 1) // BINS}"


def calibration(scored: Scored) -> Estimates:
    """Returns the share of bits that are legal, for each tenth of the scale that has any."""
    bins = np.minimum((scored.scores * BINS).astype(int), BINS - 1)
    members = {number: scored.is_blank & (bins == number) for number in range(BINS)}
    return {
        bin_name(number): scored.share(scored.targets, among)
        for number, among in members.items()
        if among.any()
    }


def f1_gap(first: Scored, second: Scored) -> Estimate:
    """The first F1 less the second, paired by puzzle, with the delta method's interval."""

    def linearised(scored: Scored) -> np.ndarray:
        hits, total = scored.f1_counts()
        f1 = hits.sum() / total.sum()
        return f1 + (hits - f1 * total) / total.mean()

    return statistics.mean(linearised(first) - linearised(second))


def order_information(
    canonical: Features,
    shuffled: Features,
    puzzle: Int32[np.ndarray, " board"],
    null: bool = False,
) -> Estimate:
    """Returns a lower bound on I(z; order) in bits, from at least `FOLDS` puzzles.

    A logistic probe tells states of the canonical order from states of a random one, as many moves
    into the same puzzles. The bound is one bit less its held-out cross-entropy. `null` swaps each
    pair's labels at random, which leaves nothing to find.
    """
    features = np.stack([canonical, shuffled], 1).astype(float)
    signs = np.tile([1.0, -1.0], (len(features), 1))
    if null:
        signs *= np.random.default_rng(0).choice([1, -1], (len(features), 1))
    bits = np.zeros(len(features))
    for fold in range(FOLDS):
        is_held_out = puzzle % FOLDS == fold
        seen = features[~is_held_out]
        scaled = (features - seen.mean((0, 1))) / (seen.std((0, 1)) + 1e-6)
        signed = signs[..., None] * np.pad(scaled, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        margins = signed[is_held_out] @ _fitted(np.concatenate(signed[~is_held_out]))
        bits[is_held_out] = 1 + scipy.special.log_expit(margins).mean(-1) / np.log(2)
    return statistics.mean(np.bincount(puzzle, bits) / np.bincount(puzzle))


def _fitted(signed: Features) -> Float[np.ndarray, " feature"]:
    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signed @ weights
        value = _RIDGE * weights @ weights / 2 - scipy.special.log_expit(margins).sum()
        return value, _RIDGE * weights - scipy.special.expit(-margins) @ signed

    return scipy.optimize.minimize(cost, np.zeros(signed.shape[1]), jac=True, method="L-BFGS-B").x
