"""The reference rule's depth-first search, with every lane at its own place in its own tree.

A lane cannot index a stack. But the states before its open guesses are nested, so one number for
each candidate holds them all: its level, the depth at which it fell (the present depth while it
stands). Levels are stored as bit planes, and only as many planes are touched as the depth needs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jaxtyping import Array

from rmdc.kernels.contract import OUT_OF_BUDGET
from rmdc.kernels.pallas import rules
from rmdc.kernels.pallas.launch import Rows
from rmdc.kernels.pallas.rules import BANDS, GRID_WORDS, Cells, Grid, Word, flag, select, union

FINISHED = -1
_VALUE_BITS = 4
_LEVEL_PLANES = 7  # Each open guess settles a cell, so the depth stays under 2**7.
_ROUNDS_PER_STEP = 2

# The rows of a lane's state. All zeros but for the grid is the start of a search.
DEPTH, COUNT, GUESSES, SOLUTION = range(4)  # The solution's digits are in binary, a set a bit.
GUESSED = SOLUTION + _VALUE_BITS * BANDS
GRID = GUESSED + BANDS
LANE_WORDS = GRID + GRID_WORDS
LEVEL_WORDS = _LEVEL_PLANES * GRID_WORDS


class _Lane(NamedTuple):
    depth: Word  # Open guesses, or FINISHED.
    found: Word
    guesses: Word
    guessed: Cells  # The cells of the open guesses.
    grid: Grid


def kernel(
    old_state: Rows, old_levels: Rows, state: Rows, levels: Rows, *, steps: int, **limits: int
) -> None:
    """Takes up to `steps` steps, fewer if the whole block finishes."""
    depth, found, guesses = old_state.read(3, DEPTH)
    guessed, grid = old_state.read(BANDS, GUESSED), rules.read_grid(old_state, GRID)
    state.copy(old_state, SOLUTION, GUESSED)
    levels.copy(old_levels, 0, _planes_needed(depth) * GRID_WORDS)

    def is_open(at: tuple[Array, _Lane]) -> Array:
        return (at[0] < steps) & (jnp.max(at[1].depth) > FINISHED)

    def advance(at: tuple[Array, _Lane]) -> tuple[Array, _Lane]:
        return at[0] + 1, _step(at[1], state, levels, **limits)

    start = (jnp.int32(0), _Lane(depth, found, guesses, guessed, grid))
    _, lane = lax.while_loop(is_open, advance, start)
    state.write([lane.depth, lane.found, lane.guesses], DEPTH)
    state.write(lane.guessed, GUESSED)
    rules.write_grid(state, lane.grid, GRID)


def _step(lane: _Lane, state: Rows, levels: Rows, limit: int, budget: int) -> _Lane:
    """Propagates a little. A lane that stalls then guesses; one that ends a branch retreats."""
    grid, quiet, is_dead = rules.sweep(rules.unswept(lane.grid), _ROUNDS_PER_STEP, True)
    best = _fewest_candidates(grid)
    is_active = flag(lane.depth > FINISHED)
    is_stalled = is_active & ~is_dead & flag(quiet >= rules.DIGITS)
    is_solved = is_stalled & flag(union(best) == 0)
    is_out = is_stalled & ~is_solved & flag(lane.guesses == budget)
    descends = is_stalled & ~is_solved & ~is_out
    retreats = is_active & is_dead | is_solved

    # A set flag is -1, so subtracting one counts it.
    found = select(is_out, jnp.int32(OUT_OF_BUDGET), lane.found - is_solved)
    depth = (lane.depth - descends + retreats) | is_out | flag(found == limit)
    _save_solution(state, grid, is_solved & flag(lane.found == 0))
    undecided, grid = _change_depth(grid, levels, lane.depth, depth, retreats)
    # In a restored state, the only guessed cell with several candidates is the last one guessed.
    cell = [
        new & descends | old & several & retreats
        for new, old, several in zip(best, lane.guessed, undecided, strict=True)
    ]
    guessed = [old ^ new for old, new in zip(lane.guessed, cell, strict=True)]
    grid = _keep_or_strike_lowest(grid, cell, strikes=retreats)
    return _Lane(depth, found, lane.guesses - descends, guessed, grid)


def _fewest_candidates(grid: Grid) -> Cells:
    """The first of the undecided cells that have the fewest candidates, if there is one."""

    def add(_: Array, sizes: Sequence[Cells], cells: Cells) -> tuple[Sequence[Cells], Cells]:
        sums, carry = [], cells
        for place in sizes:
            sums.append([a ^ b for a, b in zip(place, carry, strict=True)])
            carry = [a & b for a, b in zip(place, carry, strict=True)]
        return sums, cells

    zeros: Sequence[Cells] = [_none(grid[0])] * _VALUE_BITS
    sizes, _ = rules.scan_digits(add, zeros, grid)  # In binary, the lowest place first.
    best = [union(places) for places in zip(*sizes[1:], strict=True)]
    for place in reversed(sizes):
        smaller = [word & ~bits for word, bits in zip(best, place, strict=True)]
        none_is = flag(union(smaller) == 0)
        best = [new | old & none_is for new, old in zip(smaller, best, strict=True)]
    top, middle, bottom = best
    best = [top, middle & flag(top == 0), bottom & flag(top | middle == 0)]
    return [word & -word for word in best]


def _keep_or_strike_lowest(grid: Grid, cell: Cells, strikes: Word) -> Grid:
    """Leaves `cell` its lowest candidate alone, or where `strikes`, all but that one."""

    def visit(_: Array, has_lower: Cells, cells: Cells) -> tuple[Cells, Cells]:
        bands = list(zip(cells, cell, has_lower, strict=True))
        kept = [word & ~(target & (lower ^ strikes)) for word, target, lower in bands]
        return [lower | word for word, _, lower in bands], kept

    return rules.scan_digits(visit, _none(cell), grid)[1]


def _save_solution(state: Rows, grid: Grid, is_first: Word) -> None:
    @pl.loop(0, _VALUE_BITS * -jnp.min(is_first))  # Most steps have nothing to save.
    def _(bit: Array) -> None:
        def add(digit: Array, saved: Cells, cells: Cells) -> tuple[Cells, Cells]:
            has_bit = is_first & -((digit + 1) >> bit & 1)
            return [old | new & has_bit for old, new in zip(saved, cells, strict=True)], cells

        first = SOLUTION + BANDS * bit
        saved: Cells = state.read(BANDS, first)
        state.write(rules.scan_digits(add, saved, grid)[0], first)


def _change_depth(
    grid: Grid, levels: Rows, old: Word, new: Word, retreats: Word
) -> tuple[Cells, Grid]:
    """Where a lane retreats, revives the candidates of level `old`. Then gives all that stand the
    level `new`. Returns the cells with several candidates, and the grid."""
    planes_to_match, planes_to_write = _planes_needed(old & retreats), _planes_needed(new)

    def visit(digit: Array, seen: Sequence[Cells], cells: Cells) -> tuple[Sequence[Cells], Cells]:
        def read(plane: Array) -> Cells:
            # No level exceeds the depth, so the planes beyond it are 0 and never need clearing.
            stored = levels.read(BANDS, plane * GRID_WORDS + digit * BANDS)
            return [bits & flag(old >> plane > 0) for bits in stored]

        def match(plane: Array, cells: Cells) -> Cells:
            differ = [(bits ^ -(old >> plane & 1)) & retreats for bits in read(plane)]
            return [word & ~bits for word, bits in zip(cells, differ, strict=True)]

        everything = [word | retreats & rules.WHOLE_BAND for word in cells]
        standing = lax.fori_loop(0, planes_to_match, match, everything)

        @pl.loop(0, planes_to_write)
        def _(plane: Array) -> None:
            pairs = zip(standing, read(plane), strict=True)
            words = [select(word, -(new >> plane & 1), bits) for word, bits in pairs]
            levels.write(words, plane * GRID_WORDS + digit * BANDS)

        bands = list(zip(*seen, standing, strict=True))
        once = [once | word for once, _, word in bands]
        return [once, [twice | once & word for once, twice, word in bands]], standing

    none: Sequence[Cells] = [_none(grid[0])] * 2
    (_, undecided), grid = rules.scan_digits(visit, none, grid)
    return undecided, grid


def _planes_needed(depth: Word) -> Array:
    deepest = jnp.max(depth)
    return jnp.asarray(sum(-flag(deepest >= 1 << plane) for plane in range(_LEVEL_PLANES)))


def _none(like: Cells) -> Cells:
    return [like[0] & 0] * BANDS
