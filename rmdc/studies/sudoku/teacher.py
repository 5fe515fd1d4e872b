"""Labels that the exact verifier gives during training. No decoder ever sees them."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, PRNGKeyArray

from rmdc.diffusion.marks import EXCLUDED, OPEN, Board, Marks, select
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem
from rmdc.studies.sudoku.candidates import allowed, branches, choices, count, propagated

PROBES = 12  # Guesses tried on each board to label their merit.
SEARCH_BUDGET = 1000  # Marks under which this many guesses find no solution count as doomed.


def agrees(marks: Marks, solutions: Board) -> Bool[Array, " board"]:
    is_true = solutions[..., None] == jnp.arange(1, marks.shape[-1] + 1)
    return ~(is_true & (marks == EXCLUDED)).any((-2, -1))


def rounds_of_singles(
    marks: Marks, groups: Int32[Array, "*board group member"], rounds: int
) -> tuple[Bool[Array, "board round cell value"], Bool[Array, "board round cell value"]]:
    """The candidates left after each round of naked and hidden singles, and those in conflict.

    A candidate is in conflict if one of its groups has no place left, or two that are forced.

    The fixpoint would ask the network for what it cannot know yet, which teaches it to guess at
    conflicts from the look of a board. A round is what it can work out in two applications.
    """
    _, cells, values = marks.shape
    membership = jax.nn.one_hot(groups, cells).sum(-2)
    is_complete = membership.sum(-1, keepdims=True) == values

    def by_group(by_cell: Array) -> Array:
        return membership @ by_cell.astype(jnp.float32)

    def by_cell(by_group: Array) -> Array:
        return membership.mT @ by_group.astype(jnp.float32)

    def one_round(alive: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        places, options = by_group(alive), alive.sum(-1, keepdims=True)
        sure = alive & ((options == 1) | (by_cell(is_complete & (places == 1)) > 0))
        sure_in_group, sure_in_cell = by_group(sure), sure.sum(-1, keepdims=True)
        is_doubled = (by_cell(sure_in_group > 1) > 0) | (sure_in_cell > 1)
        has_no_place = (by_cell(is_complete & (places == 0)) > 0) | (options == 0)
        in_conflict = (sure & is_doubled) | has_no_place
        alive = sure | (alive & (by_cell(sure_in_group) + sure_in_cell == 0))
        return alive, (alive, in_conflict & (marks == OPEN))

    _, labels = jax.lax.scan(one_round, marks != EXCLUDED, length=rounds)
    return labels[0].swapaxes(0, 1), labels[1].swapaxes(0, 1)


def solution_within(marks: Marks, solutions: Board, problem: Problem) -> Board:
    """Where a guess has left the known solution behind, another that agrees, if there is one."""
    found = ops.solve(
        jnp.zeros_like(solutions), 1, problem=problem, allowed=allowed(marks), budget=SEARCH_BUDGET
    )
    return select(~agrees(marks, solutions) & (found.count > 0), found.solution, solutions)


def merit_loss(
    key: PRNGKeyArray,
    merit: Float[Array, "board cell value"],
    marks: Marks,
    problem: Problem,
    label="removed",
) -> Float[Array, " board"]:
    """Squared error, on a few random choices, against what propagation removes after each.

    The label is the logarithm of the product over the two branches, which favours a guess that
    settles much whichever way it turns out. Only differences within a board are fitted.
    """
    boards, _, values = marks.shape
    before = propagated(allowed(marks), problem)
    # Good guesses are mostly in cells with few candidates, so probe those more often.
    weights = choices(before, values) / jnp.maximum(count(before[..., None]), 1)[..., None] ** 3
    cumulative = weights.reshape(boards, -1).cumsum(-1)
    points = (jnp.arange(PROBES) + jax.random.uniform(key, (boards, 1))) / PROBES
    probes = (cumulative[:, None] <= (points * cumulative[:, -1:])[..., None]).sum(-1)
    probes = jnp.minimum(probes, cumulative.shape[-1] - 1)

    both = jnp.stack(branches(before[:, None], probes, values))
    if problem.groups.ndim == 3:
        problem = dataclasses.replace(problem, groups=problem.groups[:, None])
    removed = count(before)[:, None] - count(propagated(both, problem))
    target = jnp.log1p(removed).sum(0)
    if label == "subtree":
        g = ops.solve(
            jnp.zeros(both.shape, jnp.uint8),
            2,
            allowed=both,
            budget=300,
            reference_rule=True,
            problem=problem,
        ).guesses
        target = -4 * jnp.log1p(g.sum(0))
    if label == "capped":
        target = jnp.log1p(jnp.minimum(removed, 40)).sum(0)
    errors = jnp.take_along_axis(merit.reshape(boards, -1), probes, -1) - target
    return jnp.where(cumulative[:, -1] > 0, errors.var(-1), 0)
