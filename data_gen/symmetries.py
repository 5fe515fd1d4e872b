"""Random symmetries of a problem, for augmentation."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int32, PRNGKeyArray, UInt8

from rmdc.data_gen.randomness import Seeds, bits, fold_in, permutation
from rmdc.kernels.problem import Problem, box_shape, sudoku


def augment(
    key: PRNGKeyArray, problem: Problem, *boards: UInt8[ArrayLike, "... cells"]
) -> tuple[UInt8[Array, "... cells"], ...]:
    """Applies one random symmetry to all of `boards` alike; `vmap` it for one per example.

    Plain Sudoku of any size draws from its whole group. Any other problem has its values
    relabelled, and so does a Sudoku other than 9x9 whose `groups` are traced.

    >>> puzzle, solution = augment(key, SUDOKU, puzzle, solution)  # doctest: +SKIP
    """
    return transform(jax.random.bits(key, (2,), jnp.uint32), problem, *boards)


def transform(
    seed: Seeds, problem: Problem, *boards: UInt8[ArrayLike, "... cells"]
) -> tuple[UInt8[Array, "... cells"], ...]:
    """`augment` by one seed of `rmdc.data_gen.randomness`."""
    labels = jnp.pad(permutation(fold_in(seed, 0), problem.values) + 1, (1, 0))
    relabelled = tuple(labels.astype(jnp.uint8)[jnp.asarray(board)] for board in boards)
    if not _is_plain_sudoku(problem):
        return relabelled
    sources = _shuffled_cells(fold_in(seed, 1), problem.values)
    return tuple(board[..., sources] for board in relabelled)


def _is_plain_sudoku(problem: Problem) -> bool:
    if problem.is_sudoku9:
        return True
    if isinstance(problem.groups, jax.core.Tracer) or problem.values != math.sqrt(problem.cells):
        return False
    return np.array_equal(problem.groups, sudoku(problem.values).groups)


def _shuffled_cells(seed: Seeds, side: int) -> Int32[Array, " cells"]:
    height, width = box_shape(side)
    rows = _shuffled_lines(fold_in(seed, 0), side // height, height)
    columns = _shuffled_lines(fold_in(seed, 1), side // width, width)
    cells = rows[:, None] * side + columns
    if height == width:  # Transposing would turn 2x3 boxes into 3x2 ones.
        cells = jnp.where(bits(fold_in(seed, 2), 1)[0] & 1, cells.T, cells)
    return cells.ravel()


def _shuffled_lines(seed: Seeds, bands: int, lines: int) -> Int32[Array, " side"]:
    within = permutation(fold_in(seed, jnp.arange(bands)), lines)
    return (permutation(fold_in(seed, bands), bands)[:, None] * lines + within).ravel()
