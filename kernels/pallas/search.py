"""The reference rule's depth-first search, with every lane at its own place in its own tree.

A lane cannot index a stack. But the states before its open guesses are nested, so one number for
each candidate holds them all: its level, the depth at which it fell (the present depth while it
stands). Levels are stored as bit planes, and only as many planes are touched as the depth needs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from rmdc.kernels.contract import OUT_OF_BUDGET
from rmdc.kernels.pallas import rules
from rmdc.kernels.pallas.launch import Rows
from rmdc.kernels.pallas.rules import Cells, Grid, Word, flag, select, union

LEVEL_PLANES = 7  # Each open guess settles a cell, so the depth stays under 2**7.
LEVEL_WORDS = LEVEL_PLANES * rules.GRID_WORDS
VALUE_BITS = 4
FINISHED = -1
_ROUNDS_PER_STEP = 2


class Lane(NamedTuple):
    """A search in progress. All zeros but `grid` is its start."""

    depth: Word  # Open guesses, or FINISHED.
    count: Word  # type: ignore[assignment]
    guesses: Word
    solution: Sequence[Cells]  # For each bit of a value, the cells that have it.
    guessed: Cells  # The cells of the open guesses.
    grid: Grid


_BAND = [0] * rules.BANDS
_LAYOUT = jax.tree.structure(
    Lane(0, 0, 0, [_BAND] * VALUE_BITS, _BAND, [_BAND] * rules.DIGITS)  # type: ignore[arg-type]
)
LANE_WORDS = _LAYOUT.num_leaves
RESULT_WORDS = 3 + VALUE_BITS * rules.BANDS  # A lane's words start with these, and end in `grid`.


def kernel(
    lanes: Rows, levels: Rows, new_lanes: Rows, new_levels: Rows, *, steps: int, **limits: int
) -> None:
    """Takes up to `steps` steps, fewer if the whole block finishes."""
    lane = _LAYOUT.unflatten(lanes.read(LANE_WORDS))

    def copy(plane: Array, _: None) -> None:
        first = plane * rules.GRID_WORDS
        new_levels.write(levels.read(rules.GRID_WORDS, first), first)

    def is_open(state: tuple[Array, Lane]) -> Array:
        return (state[0] < steps) & (jnp.max(state[1].depth) > FINISHED)

    def advance(state: tuple[Array, Lane]) -> tuple[Array, Lane]:
        return state[0] + 1, _step(state[1], new_levels, **limits)

    lax.fori_loop(0, _planes_needed(lane.depth), copy, None)
    _, lane = lax.while_loop(is_open, advance, (jnp.int32(0), lane))
    new_lanes.write(jax.tree.leaves(lane))


def _step(lane: Lane, levels: Rows, limit: int, budget: int) -> Lane:
    """Propagates a little. A lane that stalls then guesses; one that ends a branch retreats."""
    grid, quiet, is_dead = rules.sweep(rules.unswept(lane.grid), _ROUNDS_PER_STEP, True)
    is_active = flag(lane.depth > FINISHED)
    is_stalled = is_active & ~is_dead & flag(quiet >= rules.DIGITS)
    is_solved = is_stalled & flag(union(_undecided(grid)) == 0)
    is_out = is_stalled & ~is_solved & flag(lane.guesses == budget)
    descends = is_stalled & ~is_solved & ~is_out
    retreats = is_active & is_dead | is_solved

    # A set flag is -1, so subtracting one counts it.
    count = select(is_out, jnp.int32(OUT_OF_BUDGET), lane.count - is_solved)
    depth = (lane.depth - descends + retreats) | is_out | flag(count == limit)
    is_first = is_solved & flag(lane.count == 0)
    solution = jax.tree.map(lambda old, new: old | new & is_first, lane.solution, _values(grid))

    best = _fewest_candidates(grid)
    grid = _restore(grid, levels, lane.depth & retreats)
    _record(grid, levels, lane.depth, depth)
    # In a restored state, the only guessed cell with several candidates is the last one guessed.
    cell = [
        new & descends | old & undecided & retreats
        for new, old, undecided in zip(best, lane.guessed, _undecided(grid), strict=True)
    ]
    guessed = [old ^ new for old, new in zip(lane.guessed, cell, strict=True)]
    grid = _keep_or_strike_lowest(grid, cell, strikes=retreats)
    return Lane(depth, count, lane.guesses - descends, solution, guessed, grid)


def _undecided(grid: Grid) -> Cells:
    cells = []
    for first, *rest in zip(*grid, strict=True):
        once, twice = first, first & 0
        for word in rest:
            once, twice = once | word, twice | once & word
        cells.append(twice)
    return cells


def _values(grid: Grid) -> Sequence[Cells]:
    """A solved grid's digits in binary."""
    return [
        [
            union(word for value, word in enumerate(words, start=1) if value >> bit & 1)
            for words in zip(*grid, strict=True)
        ]
        for bit in range(VALUE_BITS)
    ]


def _fewest_candidates(grid: Grid) -> Cells:
    """The first of the undecided cells that have the fewest candidates."""
    sizes = [_add_up(words) for words in zip(*grid, strict=True)]
    best = [union(size[1:]) for size in sizes]
    for bit in reversed(range(VALUE_BITS)):
        smaller = [cells & ~size[bit] for cells, size in zip(best, sizes, strict=True)]
        none_is = flag(union(smaller) == 0)
        best = [new | old & none_is for new, old in zip(smaller, best, strict=True)]
    top, middle, bottom = best
    best = [top, middle & flag(top == 0), bottom & flag(top | middle == 0)]
    return [word & -word for word in best]


def _add_up(words: Sequence[Word]) -> list[Word]:
    """Bit by bit, the sum of `words` in binary, lowest place first."""
    places: list[Word] = []
    for added, carry in enumerate(words, start=1):
        for index, place in enumerate(places):
            places[index], carry = place ^ carry, place & carry
        if len(places) < added.bit_length():
            places.append(carry)
    return places


def _keep_or_strike_lowest(grid: Grid, cell: Cells, strikes: Word) -> Grid:
    """Leaves `cell` its lowest candidate alone, or where `strikes`, all but that one."""
    result = []
    has_lower = [word & 0 for word in cell]
    for cells in grid:
        bands = list(zip(cells, cell, has_lower, strict=True))
        result.append([word & ~(target & (lower ^ strikes)) for word, target, lower in bands])
        has_lower = [lower | word for word, _, lower in bands]
    return result


def _restore(grid: Grid, levels: Rows, depth: Word) -> Grid:
    """Where `depth` is above 0, the candidates of that level: the state before the last guess."""

    def match(plane: Array, words: list[Word]) -> list[Word]:
        stored = _read_plane(levels, plane, depth)
        wanted = -(depth >> plane & 1)
        return [word & ~(bits ^ wanted) for word, bits in zip(words, stored, strict=True)]

    everything = flag(depth > 0) & rules.WHOLE_BAND
    start = [word | everything for word in rules.as_words(grid)]
    return rules.as_grid(lax.fori_loop(0, _planes_needed(depth), match, start))


def _record(grid: Grid, levels: Rows, old_depth: Word, depth: Word) -> None:
    """Sets the level of every candidate in `grid` to `depth`."""

    def write(plane: Array, _: None) -> None:
        pairs = zip(rules.as_words(grid), _read_plane(levels, plane, old_depth), strict=True)
        wanted = -(depth >> plane & 1)
        levels.write([select(word, wanted, bits) for word, bits in pairs], plane * rules.GRID_WORDS)

    lax.fori_loop(0, _planes_needed(depth), write, None)


def _read_plane(levels: Rows, plane: Array, depth: Word) -> list[Word]:
    """No level exceeds the depth, so planes beyond it count as 0 and never need clearing."""
    is_in_use = flag(depth >> plane > 0)
    return [word & is_in_use for word in levels.read(rules.GRID_WORDS, plane * rules.GRID_WORDS)]


def _planes_needed(depth: Word) -> Array:
    deepest = jnp.max(depth)
    return jnp.asarray(sum(-flag(deepest >= 1 << plane) for plane in range(LEVEL_PLANES)))
