"""Rates puzzles by the guesses that the reference search needs, and climbs to harder ones."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int32

from rmdc.data_gen.families import Boards, Examples, Family
from rmdc.data_gen.randomness import Seeds, fold_in, permutation
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem

MAX_GUESSES = 10_000  # Ratings stop here.
_CELLS_REVEALED = 3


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
    """Hill climbing: reveals a few cells, removes other clues, and keeps a child no easier."""
    rows = jnp.arange(len(seeds))[:, None]

    def rate(puzzles: Boards) -> Array:
        return guesses(family.problem, drawn._replace(puzzles=puzzles), MAX_GUESSES, implementation)

    def one_round(number: Array, state: tuple[Boards, Array]) -> tuple[Boards, Array]:
        puzzles, rating = state
        order = permutation(fold_in(seeds, number), family.problem.cells)
        revealed = order[:, -_CELLS_REVEALED:]  # Last in the order, so that old clues go first.
        child = puzzles.at[rows, revealed].set(drawn.solutions[rows, revealed])
        child = family.minimise(child, order, implementation)
        child_rating = rate(child)
        is_kept = child_rating >= rating
        return jnp.where(is_kept[:, None], child, puzzles), jnp.maximum(rating, child_rating)

    puzzles, _ = jax.lax.fori_loop(0, rounds, one_round, (drawn.puzzles, rate(drawn.puzzles)))
    return drawn._replace(puzzles=puzzles)
