"""Feeds a batch through a fixed number of lanes, so that a hard puzzle holds one lane, not a block.

The kernel takes a bounded number of steps. Between launches, XLA collects the finished lanes'
results and deals them the next puzzles. Nothing leaves the device.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int32

from rmdc.kernels.pallas import search
from rmdc.kernels.pallas.launch import Table, launch

MAX_LANES = 2**16  # About four blocks for each multiprocessor of an H100, and 61 MB of state.
STEPS_PER_LAUNCH = 16  # Most minimal puzzles finish within one launch.


class _Pool(NamedTuple):
    lanes: Table
    levels: Table
    puzzle: Int32[Array, " lane"]  # Which one each lane holds; past the batch for none.
    dealt: Int32[Array, ""]
    results: Table


def search_all(grids: Table, limit: int, budget: int) -> Table:
    """Returns each grid's finished state, up to the end of its solution."""
    batch = grids.shape[1]
    width = min(batch, MAX_LANES)
    results = jnp.zeros((search.GUESSED, batch), jnp.int32)
    if batch == 0:
        return results
    kernel = functools.partial(search.kernel, steps=STEPS_PER_LAUNCH, limit=limit, budget=budget)

    def started(puzzle: Array) -> Table:
        # Past the batch there are no candidates, which ends the search at its first step.
        grid = grids.at[:, puzzle].get(mode="fill", fill_value=0)
        return jnp.pad(grid, ((search.GRID, 0), (0, 0)))

    def run(pool: _Pool) -> _Pool:
        lanes, levels = launch(kernel, pool[:2], [search.LANE_WORDS, search.LEVEL_WORDS])
        is_free = lanes[search.DEPTH] == search.FINISHED
        finished = jnp.where(is_free, pool.puzzle, batch)
        results = pool.results.at[:, finished].set(lanes[: search.GUESSED], mode="drop")
        queued = pool.dealt + is_free.cumsum(dtype=jnp.int32)
        puzzle = jnp.where(is_free, queued - 1, pool.puzzle)
        lanes = jnp.where(is_free, started(puzzle), lanes)
        return _Pool(lanes, levels, puzzle, jnp.minimum(queued[-1], batch), results)

    first = jnp.arange(width, dtype=jnp.int32)
    levels = jnp.zeros((search.LEVEL_WORDS, width), jnp.int32)
    pool = _Pool(started(first), levels, first, jnp.int32(width), results)
    return lax.while_loop(lambda pool: (pool.puzzle < batch).any(), run, pool).results
