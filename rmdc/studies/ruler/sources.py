"""Sources of candidates other than a ruler, and the ways to consume one that a config names."""

import math
from collections.abc import Callable

import jax
import numpy as np

from rmdc import chunks
from rmdc.boards import Boards
from rmdc.data_gen import trajectories
from rmdc.kernels.problem import SUDOKU, Problem
from rmdc.studies.ruler.probe import true_scores
from rmdc.studies.ruler.search import Consumer, Scores, Source

_CHUNK = 128  # One compilation serves any number of boards.

_legal_sets = jax.jit(trajectories.legal_sets, static_argnums=2)


def hand(problem: Problem = SUDOKU, target: str = "one_step") -> Callable[[Boards], np.ndarray]:
    """Returns a source of the exact legal sets. The target `one_step` is the hand rule."""
    return lambda boards: chunks.mapped(
        lambda chunk, _: _legal_sets(chunk, problem, target), boards, _CHUNK
    )


def cached(source: Callable[[Boards], Scores]) -> Callable[[Boards], Scores]:
    """Saves time where several searches meet the same boards. Each still counts its calls."""
    known: dict[bytes, np.ndarray] = {}

    def recall(boards: Boards) -> Scores:
        keys = [board.tobytes() for board in boards]
        if new := [row for row, key in enumerate(keys) if key not in known]:
            known.update(zip([keys[row] for row in new], source(boards[new]), strict=True))
        return np.stack([known[key] for key in keys])

    return recall


def calibrated_threshold(scores: Scores, solutions: Boards, miss_rate: float) -> float:
    """Split conformal: a new board like these loses a true value with a chance of `miss_rate` at
    most. Too few boards for that rate give 0, which prunes nothing.

    Above 0.5 it would only spend the allowance on values that the ruler holds to be legal.
    """
    weakest = np.sort(true_scores(scores, solutions).min(-1))
    rank = math.floor(miss_rate * (len(weakest) + 1))
    return min(float(weakest[rank - 1]), 0.5) if rank else 0.0


def for_search(
    name: str, ruler: Source, rule: Problem, threshold: float
) -> tuple[Source, Consumer]:
    """Returns the source and the consumer for a `decoder.name`."""
    if name == "ordering":
        return hand(rule), Consumer(order=ruler)
    return ruler, Consumer(threshold, fallback=name == "fallback", retry=name == "retry")
