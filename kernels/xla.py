"""The reference back end: the rules for one board in plain JAX, `vmap`ped over a flat batch.

`problem.groups` has a leading axis if boards have their own groups. Candidates include those of
the hidden cells, until they are packed.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int32, UInt8, UInt32

from rmdc.kernels import incidence
from rmdc.kernels.contract import (
    FILL_ATTEMPTS,
    FILL_GUESSES_PER_CELL,
    OUT_OF_BUDGET,
    UNLIMITED,
    Propagated,
    Solved,
)
from rmdc.kernels.problem import Problem

Boards = UInt8[Array, "batch cells"]
Masks = UInt32[Array, "batch cells"]
Candidates = Bool[Array, "cells values"]


def check(boards: Boards, clues: Boards | None, *, problem: Problem) -> Bool[Array, " batch"]:
    if problem.is_all_different:
        left = legal_sets(boards, problem=problem)
    else:
        left = propagate(boards, None, problem=problem, hidden_singles=True).candidates
    is_right = (boards != 0) & (left != 0)
    if clues is not None:
        is_right &= (clues == 0) | (clues == boards)
    return is_right.all(-1)


def legal_sets(boards: Boards, *, problem: Problem) -> Masks:
    def one(problem: Problem, board: Array) -> Array:
        start = _start(problem, board, None)
        clues = start & jnp.pad(board != 0, (0, problem.hidden))[:, None]
        if problem.is_all_different:
            struck = _scatter(problem, _any_other(_gather(problem, clues), axis=1))
        else:
            struck = incidence.of(problem.groups, start.shape).struck_by(clues)
        return _pack(problem, start & ~struck)

    return _each(one, problem, boards)


def propagate(
    boards: Boards, allowed: Masks | None, *, problem: Problem, hidden_singles: bool
) -> Propagated:
    def one(problem: Problem, board: Array, allowed: Array | None) -> Propagated:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            narrowed = _eliminate(problem, state[0], hidden_singles)
            return narrowed, (narrowed != state[0]).any()

        start = (_start(problem, board, allowed), jnp.array(True))
        candidates, _ = lax.while_loop(lambda state: state[1], step, start)
        return Propagated(_pack(problem, candidates), ~candidates.any())

    return _each(one, problem, boards, allowed)


def solve(
    boards: Boards,
    allowed: Masks | None,
    *,
    problem: Problem,
    limit: int,
    budget: int,
    reference_rule: bool,
) -> Solved:
    del reference_rule  # It is the only rule here.

    def one(problem: Problem, board: Array, allowed: Array | None) -> Solved:
        start = _start(problem, board, allowed)
        return _search(problem, start, limit, budget, lambda options, _: options.argmax())

    return _each(one, problem, boards, allowed)


def fill(seeds: UInt32[Array, "batch 2"], *, problem: Problem) -> Boards:
    """Searches from a blank board by the reference rule, but with hashed values and restarts."""
    budget = FILL_GUESSES_PER_CELL * problem.cells

    def one(problem: Problem, seed: Array) -> Array:
        def attempt(state: tuple[Array, Solved]) -> tuple[Array, Solved]:
            def choose(options: Array, guesses: Array) -> Array:
                counter = (state[0] * budget + guesses + 1).astype(jnp.uint32)
                random = _mix(_mix(_mix(counter) ^ seed[0]) ^ seed[1]) >> 16
                rank = (random.astype(jnp.int32) * options.sum()) >> 16
                return (options.cumsum() > rank).argmax()

            return state[0] + 1, _search(problem, _start(problem, blank, None), 1, budget, choose)

        def is_open(state: tuple[Array, Solved]) -> Array:
            return (state[0] < FILL_ATTEMPTS) & (state[1].count == OUT_OF_BUDGET)

        blank = jnp.zeros(problem.cells, jnp.uint8)
        start = (jnp.int32(0), Solved(jnp.int32(OUT_OF_BUDGET), blank, jnp.int32(0)))
        return lax.while_loop(is_open, attempt, start)[1].solution

    return _each(one, problem, seeds)


def minimise(
    boards: Boards,
    order: Int32[Array, "batch cells"],
    *,
    problem: Problem,
    budget: int,
    solve: Callable[..., Solved] = solve,
) -> Boards:
    """Calls `solve`, which may be another back end's, once for each column of `order`."""
    solve = functools.partial(solve, problem=problem, budget=budget, reference_rule=True)

    def remove(boards: Array, cell: Array) -> tuple[Array, None]:
        is_tried = (jnp.arange(problem.cells) == cell[:, None]) & (boards != 0)
        fewer = jnp.where(is_tried, 0, boards)
        if budget == UNLIMITED:  # Ruling out the old value spares finding the known solution.
            old_value = jnp.where(is_tried, jnp.uint32(1) << (boards - 1), 0)
            is_unique = solve(fewer, ~old_value, limit=1).count == 0
        else:
            is_unique = solve(fewer, None, limit=2).count == 1
        return jnp.where(is_unique[:, None], fewer, boards), None

    return lax.scan(remove, boards, order.T)[0]


class _Search(NamedTuple):
    candidates: Candidates
    depth: Int32[Array, ""]  # How many guesses are open; -1 once the search is over.
    # The states before the open guesses are nested, so one number a candidate holds them all.
    states_with: Int32[Array, "cells values"]
    guessed: Int32[Array, " cells"]  # At each depth, cell * values + value.
    result: Solved


def _search(
    problem: Problem,
    start: Candidates,
    limit: int,
    budget: int,
    choose: Callable[[Array, Array], Array],
) -> Solved:
    """The reference rule. When singles stall, guess a value for the first cell with the fewest
    candidates. When that branch is exhausted, strike the value and go on: this is no guess."""
    index = jnp.arange(start.size).reshape(start.shape)

    def step(state: _Search) -> _Search:
        before, depth, states_with, guessed, (count, solution, guesses) = state
        candidates = _eliminate(problem, before, hidden_singles=True)
        sizes = candidates.sum(-1)
        is_stalled = (candidates == before).all() & candidates.any()
        is_solved = is_stalled & (sizes == 1).all()
        is_out = is_stalled & ~is_solved & (guesses == budget)
        descends = is_stalled & ~is_solved & ~is_out
        retreats = is_solved | ~candidates.any()

        board = (candidates[: problem.cells].argmax(-1) + 1).astype(jnp.uint8)
        solution = jnp.where(is_solved & (count == 0), board, solution)
        count = jnp.where(is_out, OUT_OF_BUDGET, count + is_solved)

        cell = jnp.where(sizes > 1, sizes, problem.values + 1).argmin()
        guess = cell * problem.values + choose(candidates[cell], guesses)
        below = candidates & ((index // problem.values != cell) | (index == guess))
        above = (states_with >= depth) & (index != guessed[depth - 1])
        pushed = jnp.where(candidates, depth + 1, jnp.minimum(states_with, depth))
        return _Search(
            jnp.where(descends, below, jnp.where(retreats, above, candidates)),
            jnp.where(is_out | (count == limit), -1, depth + descends - retreats),
            jnp.where(descends, pushed, states_with),
            jnp.where(jnp.arange(len(start)) == depth, guess, guessed).astype(jnp.int32),
            Solved(count, solution, guesses + descends),
        )

    zero, zeros = jnp.int32(0), jnp.zeros(len(start), jnp.int32)
    nothing = Solved(zero, jnp.zeros(problem.cells, jnp.uint8), zero)
    state = _Search(start, zero, jnp.zeros(start.shape, jnp.int32), zeros, nothing)
    return lax.while_loop(lambda state: state.depth >= 0, step, state).result


def _eliminate(problem: Problem, candidates: Candidates, hidden_singles: bool) -> Candidates:
    """One round of propagation. A contradiction leaves no candidates at all."""
    if problem.is_all_different:
        candidates &= ~_struck_by_singles(problem, candidates, hidden_singles)
    else:
        groups = incidence.of(problem.groups, candidates.shape)
        candidates &= ~groups.struck(candidates, hidden_singles)
    return candidates & candidates.any(-1).all()


def _struck_by_singles(
    problem: Problem, candidates: Candidates, hidden_singles: bool
) -> Candidates:
    """What `Incidence.struck` comes to for all-different groups, with fewer scatters."""
    members = _gather(problem, candidates)
    struck = _any_other(members & (members.sum(2, keepdims=True) == 1), axis=1)
    if hidden_singles:
        holds_every_value = _is_cell(problem).sum(1)[:, None, None] == problem.values
        places = members.sum(1, keepdims=True)
        is_homeless = (places == 0).any(2, keepdims=True)
        struck |= holds_every_value & (_any_other(members & (places == 1), axis=2) | is_homeless)
    return _scatter(problem, struck)


def _any_other(flags: Array, axis: int) -> Array:
    return flags.sum(axis, keepdims=True) > flags


def _is_cell(problem: Problem) -> Bool[Array, "group member"]:
    return (problem.groups >= 0) & (problem.groups < problem.cells)


def _gather(problem: Problem, flags: Candidates) -> Bool[Array, "group member values"]:
    return flags[problem.groups] & _is_cell(problem)[..., None]


def _scatter(problem: Problem, flags: Bool[Array, "group member values"]) -> Candidates:
    none = jnp.zeros((problem.cells, problem.values), bool)
    return none.at[problem.groups].max(flags & _is_cell(problem)[..., None])


def _start(problem: Problem, board: Array, allowed: Array | None) -> Candidates:
    shifts = jnp.arange(problem.values, dtype=jnp.uint32)
    candidates = (board[:, None] == 0) | (board[:, None] == shifts + 1)
    if allowed is not None:
        candidates &= allowed[:, None] >> shifts & 1 == 1
    if problem.is_all_different:
        return candidates
    candidates = jnp.pad(candidates, ((0, problem.hidden), (0, 0)), constant_values=True)
    return candidates & ~incidence.of(problem.groups, candidates.shape).forbidden()


def _pack(problem: Problem, candidates: Candidates) -> UInt32[Array, " cells"]:
    candidates = candidates[: problem.cells]
    shifts = jnp.arange(candidates.shape[-1], dtype=jnp.uint32)
    return (candidates.astype(jnp.uint32) << shifts).sum(-1, dtype=jnp.uint32)


def _mix(word: UInt32[Array, ""]) -> UInt32[Array, ""]:
    """MurmurHash3's finaliser."""
    word = (word ^ word >> 16) * jnp.uint32(0x85EBCA6B)
    word = (word ^ word >> 13) * jnp.uint32(0xC2B2AE35)
    return word ^ word >> 16


def _each(one: Callable[..., Any], problem: Problem, *rows: Array | None) -> Any:
    groups_axis = 0 if problem.groups.ndim == 3 else None
    return jax.vmap(one, in_axes=(groups_axis, *[0] * len(rows)))(problem, *rows)
