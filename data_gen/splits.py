"""Assigns each solution to one split, by a fingerprint that its symmetries leave unchanged."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, UInt8, UInt32

from rmdc.data_gen import SPLIT_OF_BUCKET
from rmdc.data_gen.randomness import mix


def in_split(fingerprints: UInt32[Array, " n"], split: Array | int) -> Bool[Array, " n"]:
    """Whether each fingerprint belongs to split number `split`. The shares are 8:1:1."""
    return jnp.asarray(SPLIT_OF_BUCKET)[mix(fingerprints) % len(SPLIT_OF_BUCKET)] == split


def partition_fingerprint(solutions: UInt8[Array, "n cells"]) -> UInt32[Array, " n"]:
    """Hashes which cells share a value, so relabelling the values changes nothing."""
    rows, cells = solutions.shape
    names = mix(jnp.arange(1, cells + 1, dtype=jnp.uint32))
    sums = jnp.zeros((rows, 256), jnp.uint32).at[jnp.arange(rows)[:, None], solutions].add(names)
    return mix(sums).sum(-1, dtype=jnp.uint32)


def board_fingerprint(solutions: UInt8[Array, "n cells"]) -> UInt32[Array, " n"]:
    """Hashes the board as it is, for rules under which the values are not interchangeable."""
    names = mix(jnp.arange(1, solutions.shape[-1] + 1, dtype=jnp.uint32))
    return mix(names + solutions).sum(-1, dtype=jnp.uint32)


def rectangle_fingerprint(solutions: UInt8[Array, "n cells"]) -> UInt32[Array, " n"]:
    """Hashes a Latin square's rectangles with corners `a b / b a`.

    Relabelling, reordering rows or columns and transposing all keep such rectangles, and the hash
    only adds over rows and columns. So all of Sudoku's symmetries leave it unchanged.
    """
    side = math.isqrt(solutions.shape[-1])
    grid = solutions.T.reshape(side, side, -1)  # The batch comes last, to be vectorised.

    def add_rectangles(corners: Array, other_row: Array) -> tuple[Array, None]:
        crossed = (grid[:, None] == other_row[:, None]) & (grid[:, :, None] == other_row)
        return corners + sum(jnp.unstack(crossed.astype(jnp.uint8), axis=1)), None

    # For each cell, one more than the rectangles that have a corner there.
    corners, _ = jax.lax.scan(add_rectangles, jnp.zeros_like(grid), grid)
    cell = mix(corners.astype(jnp.uint32))
    line = mix(cell.sum(0, keepdims=True, dtype=jnp.uint32))
    line += mix(cell.sum(1, keepdims=True, dtype=jnp.uint32))
    return mix(cell + line).sum((0, 1), dtype=jnp.uint32)


def puzzle_fingerprint(puzzles: UInt8[Array, "n cells"]) -> UInt32[Array, " n"]:
    """Hashes a square puzzle by colour refinement of its rows, columns and values.

    Relabelling, reordering rows or columns and transposing all leave it unchanged.
    """
    side = math.isqrt(puzzles.shape[-1])
    holds = puzzles.reshape(-1, side, side, 1) == jnp.arange(1, side + 1)

    def total(words: Array, *axes: int) -> Array:
        return mix(words.sum(axes, keepdims=True, dtype=jnp.uint32))

    def refined(_: Array, cells: Array) -> Array:
        alike = total(holds * total(holds * cells, 1, 2), 3)
        return mix(mix(cells + total(cells, 1) + total(cells, 2)) + alike)

    return total(jax.lax.fori_loop(0, 3, refined, total(holds, 3)), 1, 2).ravel()
