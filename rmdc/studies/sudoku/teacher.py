"""Labels that the exact verifier gives during training. No decoder ever sees them."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, PRNGKeyArray

from rmdc.boards.candidates import Candidates, allowed, branches, choices, propagated
from rmdc.boards.marks import EXCLUDED, IMPOSSIBLE, Board, Marks, select
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem

PROBES = 12  # Guesses tried on each board to label their merit.
BUDGET = 300  # Guesses for one label. Marks under which they find no solution count as doomed.
ALARM_COST, DOOMED_ALARM_COST = 0.1, 0.01  # For each candidate.
BOARD_ALARM_COST, DOOMED_BOARD_ALARM_COST = 3.0, 0.1
PRUNED_LOG_P = -8.0  # About a nat under the backtracking decoder's default threshold.


def agrees(marks: Marks, solutions: Board) -> Bool[Array, " board"]:
    is_true = solutions[..., None] == jnp.arange(1, marks.shape[-1] + 1)
    return ~(is_true & (marks == EXCLUDED)).any((-2, -1))


def solution_within(marks: Marks, solutions: Board, problem: Problem) -> Board:
    """Where a guess has left the known solution behind, another that agrees, if there is one."""
    within = allowed(marks) * ~agrees(marks, solutions)[:, None]  # No candidates, so no search.
    found = ops.solve(jnp.zeros_like(solutions), 1, problem=problem, allowed=within, budget=BUDGET)
    return select(found.count > 0, found.solution, solutions)


def conflict_loss(
    conflicts: Float[Array, "board step cell value"],
    in_conflict: Bool[Array, "board step cell value"],
    is_doomed: Bool[Array, " board"],
) -> Float[Array, "board step"]:
    """Cross-entropy for each candidate, with a board's few conflicts counting as one.

    On a doomed board the network may be ahead of the labels, so an alarm there costs little.
    """
    losses = jax.nn.softplus(jnp.where(in_conflict, -conflicts, conflicts))
    misses = (losses * in_conflict).sum((2, 3)) / jnp.maximum(in_conflict.sum((2, 3)), 1)
    alarms = (losses * ~in_conflict).sum((2, 3))
    return misses + alarms * jnp.where(is_doomed, DOOMED_ALARM_COST, ALARM_COST)[:, None]


def board_conflict_loss(
    conflicts: Float[Array, "board step cell value"],
    in_conflict: Bool[Array, "board step cell value"],
    is_doomed: Bool[Array, " board"],
) -> Float[Array, "board step"]:
    """Cross-entropy for each board: one alarm at any of its conflicts is enough.

    A network that sees a conflict but cannot place it exactly would, under `conflict_loss`, keep
    every alarm too faint for a retreat.
    """
    has_conflict = in_conflict.any((2, 3))
    right, wrong = (
        jax.nn.logsumexp(jnp.where(where, conflicts, IMPOSSIBLE), (2, 3))
        for where in (in_conflict, ~in_conflict)
    )
    cost = jnp.where(is_doomed, DOOMED_BOARD_ALARM_COST, BOARD_ALARM_COST)[:, None]
    return jnp.where(has_conflict, jax.nn.softplus(-right), cost * jax.nn.softplus(wrong))


def pruning_loss(
    logits: Float[Array, "*batch cell value"], is_struck: Bool[Array, "*batch cell value"]
) -> Float[Array, "*batch"]:
    """A soft hinge on the struck candidates, whose gradient lasts until a decoder would prune them.

    That of a cross-entropy fades with their probability, and so long before.
    """
    return (jax.nn.softplus(jax.nn.log_softmax(logits) - PRUNED_LOG_P) * is_struck).sum(-1).mean(-1)


def merit_loss(
    key: PRNGKeyArray, merit: Float[Array, "board cell value"], marks: Marks, problem: Problem
) -> Float[Array, " board"]:
    """Squared error, on a few guesses, against the log of the search tree that each would leave.

    Only differences within a board are fitted, and boards with larger trees weigh more.
    """
    boards, _, values = marks.shape
    before = propagated(allowed(marks), problem)
    probes = _probes(key, jax.lax.stop_gradient(merit), before)
    both = jnp.stack(branches(before[:, None], probes, values))
    if problem.groups.ndim == 3:
        problem = problem.with_groups(problem.groups[:, None])
    blank = jnp.zeros(both.shape, jnp.uint8)
    searched = ops.solve(
        blank, problem=problem, allowed=both, budget=BUDGET, reference_rule=problem.is_all_different
    )
    trees = searched.guesses.sum(0)
    errors = jnp.take_along_axis(merit.reshape(boards, -1), probes, -1) + 4 * jnp.log1p(trees)
    return errors.var(-1) * jnp.log1p(trees.mean(-1))


def _probes(
    key: PRNGKeyArray, merit: Float[Array, "board cell value"], candidates: Candidates
) -> Int32[Array, "board probe"]:
    """Half in cells with few candidates, where good guesses mostly are. Half where the network
    would guess, or it would learn nothing of the choices that it overrates."""
    boards, cells, values = merit.shape
    is_choice = choices(candidates, values)
    by_size = -jnp.log(jnp.maximum(is_choice.sum(-1, keepdims=True), 1))
    weights = [
        jax.nn.softmax(jnp.where(is_choice, 3 * s, IMPOSSIBLE), (1, 2)) for s in (by_size, merit)
    ]
    cumulative = (weights[0] + weights[1]).reshape(boards, -1).cumsum(-1)
    points = (jnp.arange(PROBES) + jax.random.uniform(key, (boards, 1))) / PROBES
    probes = (cumulative[:, None] <= (points * cumulative[:, -1:])[..., None]).sum(-1)
    return jnp.minimum(probes, cells * values - 1)
