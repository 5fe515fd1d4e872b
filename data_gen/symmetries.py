"""Random symmetries of a problem, for augmentation."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Int32, PRNGKeyArray, UInt8

from rmdc.data_gen.randomness import Seeds, bits, fold_in, permutation
from rmdc.kernels.problem import Problem, box_shape, is_sudoku


def augment(
    key: PRNGKeyArray, problem: Problem, *boards: UInt8[ArrayLike, "... cells"]
) -> tuple[UInt8[Array, "... cells"], ...]:
    """Applies one random symmetry to all of `boards` alike; `vmap` it for one per example.

    Plain Sudoku of any size draws from its whole group. Any other problem has its values
    relabelled, and so does a Sudoku other than 9x9 whose `groups` are traced.

    >>> puzzle, solution = augment(key, SUDOKU, puzzle, solution)  # doctest: +SKIP
    """
    seed = jax.random.bits(key, (2,), jnp.uint32)
    labels = jnp.pad(permutation(fold_in(seed, 0), problem.values) + 1, (1, 0))
    relabelled = tuple(labels.astype(jnp.uint8)[jnp.asarray(board)] for board in boards)
    if not is_sudoku(problem):
        return relabelled
    sources = shuffled_cells(fold_in(seed, 1), problem.values)
    return tuple(board[..., sources] for board in relabelled)


def shuffled_cells(seeds: Seeds, side: int) -> Int32[Array, "*batch cells"]:
    """Returns a uniform geometric symmetry of Sudoku for each seed, as each cell's source."""
    height, width = box_shape(side)
    rows = _shuffled_lines(fold_in(seeds, 0), side // height, height)
    columns = _shuffled_lines(fold_in(seeds, 1), side // width, width)
    cells = rows[..., :, None] * side + columns[..., None, :]
    if height == width:  # Transposing would turn 2x3 boxes into 3x2 ones.
        cells = jnp.where(bits(fold_in(seeds, 2), 1)[..., None] & 1, cells.mT, cells)
    return cells.reshape(*seeds.shape[:-1], side * side)


def _shuffled_lines(seeds: Seeds, bands: int, lines: int) -> Int32[Array, "*batch side"]:
    within = permutation(fold_in(seeds[..., None, :], jnp.arange(bands)), lines)
    shuffled = permutation(fold_in(seeds, bands), bands)[..., None] * lines + within
    return shuffled.reshape(*seeds.shape[:-1], bands * lines)
