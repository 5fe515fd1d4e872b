"""The Pallas back end: a puzzle in each lane of a GPU or a TPU.

It has been interpreted on a CPU, compiled for a GPU and lowered for a TPU. It has run on neither.
"""

import functools

import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl
from jaxtyping import Array, Bool, UInt8, UInt32

from rmdc.kernels.contract import Propagated, Solved
from rmdc.kernels.pallas import groups, refill, rules, search
from rmdc.kernels.pallas.launch import Rows, Table, launch
from rmdc.kernels.pallas.rules import BAND_CELLS, BANDS, DIGITS, GRID_WORDS
from rmdc.kernels.problem import Problem

Boards = UInt8[Array, "batch cells"]
Masks = UInt32[Array, "batch cells"]

LIMITS = (
    f"plain 9x9 Sudoku, and `propagate` for boards that share their groups, with up to "
    f"{groups.MAX_CELLS} cells and {groups.MAX_MEMBERS:,} members of groups"
)


def covers(op: str, problem: Problem) -> bool:
    """Returns whether an op on a problem is within `LIMITS`."""
    return problem.is_sudoku9 or (op == "propagate" and groups.fit(problem))


def check(boards: Boards, clues: Boards | None, *, problem: Problem) -> Bool[Array, " batch"]:
    is_right = (boards != 0) & (legal_sets(boards, problem=problem) != 0)
    if clues is not None:
        is_right &= (clues == 0) | (clues == boards)
    return is_right.all(-1)


def legal_sets(boards: Boards, *, problem: Problem) -> Masks:
    start = _candidates(boards, None)
    tables = [_to_words(start), _to_words(jnp.where(boards == 0, 0, start))]
    return _to_masks(*launch(_legal_sets_kernel, tables, [GRID_WORDS]))


def propagate(
    boards: Boards, allowed: Masks | None, *, problem: Problem, hidden_singles: bool
) -> Propagated:
    if not problem.is_sudoku9:
        return _propagate_in_groups(boards, allowed, problem, hidden_singles)
    kernel = functools.partial(_propagate_kernel, hidden_singles=hidden_singles)
    masks = _to_masks(*launch(kernel, [_to_words(_candidates(boards, allowed))], [GRID_WORDS]))
    return Propagated(masks, masks[:, 0] == 0)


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
    results = refill.search_all(_to_words(_candidates(boards, allowed)), limit, budget)
    solution = _to_masks(results[search.SOLUTION :]).astype(jnp.uint8)
    return Solved(results[search.COUNT], solution, results[search.GUESSES])


def _propagate_in_groups(
    boards: Boards, allowed: Masks | None, problem: Problem, hidden_singles: bool
) -> Propagated:
    start, every_value = _candidates(boards, allowed, problem.values), 2**problem.values - 1
    start = jnp.pad(start.T, ((0, problem.hidden), (0, 0)), constant_values=jnp.uint32(every_value))
    words = groups.fixpoint(lax.bitcast_convert_type(start, jnp.int32), problem, hidden_singles)
    is_dead = (words == 0).any(0)
    masks = lax.bitcast_convert_type(jnp.where(is_dead, 0, words[: problem.cells]), jnp.uint32)
    return Propagated(masks.T, is_dead)


def _legal_sets_kernel(grid: Rows, clues: Rows, result: Rows) -> None:
    @pl.loop(0, GRID_WORDS, step=BANDS)
    def _(first: Array) -> None:
        result.write(rules.unseen(grid.read(BANDS, first), clues.read(BANDS, first)), first)


def _propagate_kernel(grid: Rows, result: Rows, *, hidden_singles: bool) -> None:
    rules.write_grid(result, rules.fixpoint(rules.read_grid(grid), hidden_singles))


def _candidates(boards: Boards, allowed: Masks | None, values: int = DIGITS) -> Masks:
    clues = jnp.where(boards > values, 0, jnp.uint32(1) << (boards - 1).astype(jnp.uint32))
    masks = jnp.where(boards == 0, jnp.uint32(2**values - 1), clues)
    return masks if allowed is None else masks & allowed


def _to_words(masks: Masks) -> Table:
    """From a word of digits for each cell to a word of cells for each digit and band."""
    by_band = masks.T.reshape(BANDS, BAND_CELLS, len(masks)).astype(jnp.int32)
    digits, cells = (jnp.arange(size, dtype=jnp.int32) for size in (DIGITS, BAND_CELLS))
    bits = (by_band >> digits[:, None, None, None] & 1) << cells[:, None]
    return bits.sum(2, dtype=jnp.int32).reshape(GRID_WORDS, len(masks))


def _to_masks(words: Table) -> Masks:
    """The inverse of `_to_words`, for any number of bits a cell."""
    places, batch = len(words) // BANDS, words.shape[1]
    shifts, cells = (jnp.arange(size, dtype=jnp.int32) for size in (places, BAND_CELLS))
    bits = words.reshape(places, BANDS, 1, batch) >> cells[:, None] & 1
    masks = (bits << shifts[:, None, None, None]).sum(0, dtype=jnp.uint32)
    return masks.reshape(BANDS * BAND_CELLS, batch).T
