"""Exact, complete search in which something else picks the guesses.

Whatever the chooser does, both sides of each guess are searched and only the verifier prunes, so
the count is exact. A good chooser only makes the tree smaller.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rmdc.boards import Boards
from rmdc.boards import candidates as sets
from rmdc.boards.backtracking import guess_scores
from rmdc.boards.candidates import Candidates
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import CHOSEN, EXCLUDED, OPEN, marks_of
from rmdc.boards.settings import GuidedSettings
from rmdc.kernels import contract
from rmdc.kernels.problem import Problem

SLOTS = 32  # Puzzles searched side by side.

# Scores every candidate as a guess. Boards that need no guess come with no candidates.
Chooser = Callable[[Candidates, Problem], Float[Array, "board cell value"]]


def fewest_values(candidates: Candidates, problem: Problem) -> Float[Array, "board cell value"]:
    """Prefers the lowest value of the first cell with the minimum remaining values (MRV)."""
    counts = jax.lax.population_count(candidates).astype(jnp.float32)
    return jnp.broadcast_to(-counts[..., None], (*candidates.shape, problem.values))


def by_network(denoiser: Denoiser, params: Params, settings: GuidedSettings) -> Chooser:
    """Returns a chooser that runs the network from its initial state at every node."""

    def choose(candidates: Candidates, problem: Problem) -> Float[Array, "board cell value"]:
        # A cell that propagation has filled shares no group with an open candidate any more.
        kept, is_choice = (f(candidates, problem.values) for f in (sets.unpacked, sets.choices))
        marks = jnp.where(is_choice, OPEN, jnp.where(kept, CHOSEN, EXCLUDED)).astype(jnp.int8)
        state = denoiser.initial_state(len(marks))
        _, beliefs = denoiser.bind(params)(
            jax.tree.map(jnp.asarray, problem.groups), marks, state, settings.recurrences, 1
        )
        return guess_scores(settings, beliefs.last(), is_choice)

    return choose


def search(
    choose: Chooser,
    boards: Boards,
    problem: Problem,
    limit: int = 2,
    budget: int | None = None,
) -> contract.Solved:
    """Counts solutions as `rmdc.kernels.solve` does, but guesses where `choose` says.

    The search is depth first, with naked and hidden singles after every guess.
    """
    budget = contract.guess_budget(budget)
    count, guesses = np.zeros((2, len(boards)), np.int32)
    solutions = np.zeros_like(boards)
    roots = np.asarray(sets.allowed(marks_of(jnp.asarray(boards), problem.values)))
    waiting = iter(range(len(boards)))
    stacks: dict[int, list[np.ndarray]] = {}
    while True:
        for _, row in zip(range(SLOTS - len(stacks)), waiting, strict=False):
            stacks[row] = [roots[row]]
        if not stacks:
            return contract.Solved(count, solutions, guesses)
        rows = list(stacks)
        nodes = np.zeros((SLOTS, problem.cells), np.uint32)
        nodes[: len(rows)] = [stacks[row].pop() for row in rows]
        its_groups = problem.groups
        if its_groups.ndim == 3:
            its_groups = its_groups[np.resize(rows, SLOTS)]
        expanded = _expand(choose, nodes, problem.with_groups(its_groups))
        for row, is_full, branches, board, chosen, excluded in zip(
            rows, *jax.device_get(expanded), strict=False
        ):
            if is_full:
                solutions[row] = solutions[row] if count[row] else board
                count[row] += 1
            elif branches and guesses[row] == budget:
                count[row], stacks[row] = contract.OUT_OF_BUDGET, []
            elif branches:
                guesses[row] += 1
                stacks[row] += [excluded.copy(), chosen.copy()]
            if count[row] >= limit or not stacks[row]:
                del stacks[row]


@functools.partial(jax.jit, static_argnums=0)
def _expand(choose: Chooser, nodes: Candidates, problem: Problem) -> tuple[Array, ...]:
    candidates = sets.propagated(nodes, problem)
    is_choice = sets.choices(candidates, problem.values)
    branches = is_choice.any((1, 2))
    scores = jnp.nan_to_num(choose(candidates * branches[:, None], problem))
    guess = jnp.where(is_choice, scores, -jnp.inf).reshape(len(nodes), -1).argmax(-1)
    board = (jax.lax.population_count(candidates - 1) + 1).astype(jnp.uint8)
    is_full = ~branches & candidates.all(-1)
    return is_full, branches, board, *sets.branches(candidates, guess, problem.values)
