"""Rates puzzles by the guesses that the reference search needs, and climbs to harder ones."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int32

from rmdc.data_gen import symmetries
from rmdc.data_gen.families import Boards, Examples, Family
from rmdc.data_gen.randomness import Seeds, fold_in, permutation
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem, is_sudoku

MAX_GUESSES = 10_000  # Ratings stop here.
_CELLS_REVEALED = 5
_VIEWS = 4


def guesses(
    problem: Problem, drawn: Examples, most: int = MAX_GUESSES, implementation: str | None = None
) -> Int32[Array, " n"]:
    """The reference rule's guesses to count each puzzle's solutions to 2, capped at `most`."""

    def rate(puzzles: Boards, problem: Problem) -> Array:
        solved = ops.solve(
            puzzles,
            budget=most,
            reference_rule=True,
            problem=problem,
            implementation=implementation,
        )
        return jnp.where(solved.count < 0, most, solved.guesses).astype(jnp.int32)

    if drawn.groups is None:
        return rate(drawn.puzzles, problem)
    return jax.vmap(rate)(drawn.puzzles, Problem(drawn.groups, problem.cells, problem.values))


def climbed(
    family: Family, seeds: Seeds, drawn: Examples, rounds: int, implementation: str | None = None
) -> Examples:
    """Hill climbing: reveals a few cells, removes other clues, and keeps a child no easier.

    A plain Sudoku is rated in several shuffled views. Rated in one, it would mostly learn to
    defeat the order in which the search breaks ties.
    """
    problem, count = family.problem, len(seeds)
    rows = jnp.arange(count)[:, None]
    views = None
    if is_sudoku(problem):
        view_seeds = fold_in(fold_in(seeds, 0)[:, None], jnp.arange(_VIEWS))
        views = symmetries.shuffled_cells(view_seeds, problem.values)

    def rate(puzzles: Boards) -> Array:
        seen = puzzles[:, None] if views is None else puzzles[rows[..., None], views]
        counts = guesses(problem, Examples(seen, None), MAX_GUESSES, implementation)
        # A float's bits are a piecewise linear logarithm, and the same on every device.
        logarithms = jax.lax.bitcast_convert_type((counts + 1).astype(jnp.float32), jnp.int32)
        return (logarithms >> 8).sum(-1)

    def one_round(number: Array, state: tuple[Boards, Array]) -> tuple[Boards, Array]:
        puzzles, rating = state
        order = permutation(fold_in(seeds, number + 1), problem.cells)
        revealed = order[:, -_CELLS_REVEALED:]  # Last in the order, so that old clues go first.
        child = puzzles.at[rows, revealed].set(drawn.solutions[rows, revealed])
        child = family.minimise(child, order, implementation)
        child_rating = rate(child)
        is_kept = child_rating >= rating
        return jnp.where(is_kept[:, None], child, puzzles), jnp.maximum(rating, child_rating)

    puzzles, _ = jax.lax.fori_loop(0, rounds, one_round, (drawn.puzzles, rate(drawn.puzzles)))
    return drawn._replace(puzzles=puzzles)
