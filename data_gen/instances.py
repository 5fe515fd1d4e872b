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
