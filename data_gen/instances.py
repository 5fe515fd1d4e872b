"""A puzzle that brings its own rules, as each Killer Sudoku or formula does. This needs no JAX."""

from typing import NamedTuple

import numpy as np

from rmdc.kernels.problem import Problem


class Instance(NamedTuple):
    """One problem with its clues."""

    problem: Problem
    puzzle: np.ndarray  # uint8[cells], 0 for a blank
    solution: np.ndarray | None = None  # uint8[cells], if one is known
    name: str = ""


def of_boards(
    puzzles: np.ndarray, problem: Problem, solutions: np.ndarray | None = None
) -> list[Instance]:
    """Splits a batch, whose problem may have groups for each board, into its puzzles."""
    groups = problem.groups
    return [
        Instance(
            problem.with_groups(groups[row] if groups.ndim > 2 else None),
            puzzle,
            None if solutions is None else solutions[row],
        )
        for row, puzzle in enumerate(puzzles)
    ]


def evenly_spaced(count: int, size: int | None) -> np.ndarray:
    """Returns that many rows, or all. They are spread, because files are often sorted."""
    return np.linspace(0, count, min(size or count, count), endpoint=False).astype(int)
