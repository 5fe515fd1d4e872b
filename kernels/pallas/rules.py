"""Sudoku's rules as elementwise bit operations, so that every lane holds its own puzzle.

A set of cells is three int32 words, one for each band of three rows; cell `27 * band + i` is bit
i. A grid is nine sets, the candidates for each digit. Flags are masks too, 0 or -1, because
neither GPU nor TPU kernels carry booleans through a loop well.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int32

from rmdc.kernels.pallas.launch import Rows

T = TypeVar("T")
Word = Int32[Array, "*lanes"]
Cells = Sequence[Word]
Grid = Sequence[Cells]

DIGITS, BANDS, BAND_CELLS = 9, 3, 27
GRID_WORDS = DIGITS * BANDS
WHOLE_BAND = (1 << BAND_CELLS) - 1

# In octal, three digits are a row of the band and one digit is a row of a box.
_FIRST_ROW, _FIRST_COLUMN, _FIRST_BOX, _BOX_CORNERS = 0o777, 0o001001001, 0o007007007, 0o111


class Tally(NamedTuple):
    """Bit by bit, whether a count has reached one, and two."""

    once: Word
    twice: Word | int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.once | other.once, self.twice | other.twice | self.once & other.once)

    def fold(self, stride: int) -> "Tally":
        """Adds to each bit those `stride` and twice `stride` above it."""
        near, far = (Tally(self.once >> n, self.twice >> n) for n in (stride, 2 * stride))
        return self.plus(near).plus(far)

    def spread(self, heads: int, group: int) -> "Tally":
        """Copies each bit of `heads` to the cells that `group` has relative to bit 0."""
        return Tally((self.once & heads) * group, (self.twice & heads) * group)


class Progress(NamedTuple):
    grid: Grid
    quiet: Word  # Digits visited since the last change; at DIGITS, this is the fixpoint.
    is_dead: Word


def flag(condition: Bool[Array, "*lanes"]) -> Word:
    return -condition.astype(jnp.int32)


def union(words: Iterable[Word]) -> Word:
    return functools.reduce(operator.or_, words)


def select(mask: Word, where_set: Word, elsewhere: Word) -> Word:
    return where_set & mask | elsewhere & ~mask


def scan_digits(
    visit: Callable[[Array, T, Cells], tuple[T, Cells]], carry: T, grid: Grid
) -> tuple[T, Grid]:
    """Runs `lax.scan` over a grid. Registers cannot be indexed, so the grid is rotated."""

    def rotate(digit: Array, state: tuple[T, Grid]) -> tuple[T, Grid]:
        carry, (first, *rest) = state
        carry, last = visit(digit, carry, first)
        return carry, [*rest, last]

    return lax.fori_loop(0, DIGITS, rotate, (carry, grid))


def read_grid(rows: Rows, first: int = 0) -> Grid:
    def read(digit: Array, _: None, __: Cells) -> tuple[None, Cells]:
        return None, rows.read(BANDS, first + BANDS * digit)

    return scan_digits(read, None, [rows.read(BANDS, first)] * DIGITS)[1]


def write_grid(rows: Rows, grid: Grid, first: int = 0) -> None:
    def write(digit: Array, _: None, cells: Cells) -> tuple[None, Cells]:
        rows.write(cells, first + BANDS * digit)
        return None, cells

    scan_digits(write, None, grid)


def tally_groups(cells: Cells) -> list[tuple[Tally, Tally, Tally]]:
    """Counts, for each band, how many of `cells` lie in each cell's row, column and box."""
    upright = [Tally(word).fold(9) for word in cells]
    column = functools.reduce(Tally.plus, upright).spread(_FIRST_ROW, _FIRST_COLUMN)
    return [
        (
            Tally(word).fold(1).fold(3).spread(_FIRST_COLUMN, _FIRST_ROW),
            column,
            triples.fold(1).spread(_BOX_CORNERS, _FIRST_BOX),
        )
        for word, triples in zip(cells, upright, strict=True)
    ]


def unseen(cells: Cells, placed: Cells) -> Cells:
    """Returns those of `cells` that share no group with another cell in `placed`."""
    return [
        word & ~union(group.once & ~own | group.twice for group in groups)
        for word, own, groups in zip(cells, placed, tally_groups(placed), strict=True)
    ]


def sweep(progress: Progress, rounds: int, hidden_singles: bool) -> Progress:
    """Applies singles to each digit in turn, `rounds` times over, rotating as `scan_digits`."""

    def visit(_: Array, progress: Progress) -> Progress:
        (before, *rest), quiet, is_dead = progress
        others = [union(words) for words in zip(*rest, strict=True)]
        after = unseen(before, [own & ~other for own, other in zip(before, others, strict=True)])
        changes = [old ^ new for old, new in zip(before, after, strict=True)]
        gaps = [~(own | other) for own, other in zip(after, others, strict=True)]
        if hidden_singles:
            tallies = tally_groups(after)
            gaps += [~group.once for groups in tallies for group in groups]
            hidden = [
                own & other & ~(row.twice & column.twice & box.twice)
                for own, other, (row, column, box) in zip(after, others, tallies, strict=True)
            ]
            rest = [[word & ~h for word, h in zip(cells, hidden, strict=True)] for cells in rest]
            changes += hidden
        return Progress(
            [*rest, after],
            (quiet + 1) & flag(union(changes) == 0),
            is_dead | flag(union(gaps) & WHOLE_BAND != 0),
        )

    return lax.fori_loop(0, rounds * DIGITS, visit, progress)


def unswept(grid: Grid) -> Progress:
    zero = grid[0][0] & 0  # A constant would not have the layout of the lanes.
    return Progress(grid, zero, zero)


def fixpoint(grid: Grid, hidden_singles: bool) -> Grid:
    """Sweeps until no lane changes. A contradiction leaves no candidates."""

    def is_moving(progress: Progress) -> Array:
        return jnp.min(flag(progress.quiet < DIGITS) & ~progress.is_dead) != 0

    done = lax.while_loop(is_moving, lambda at: sweep(at, 1, hidden_singles), unswept(grid))
    return scan_digits(
        lambda _, live, cells: (live, [word & live for word in cells]), ~done.is_dead, done.grid
    )[1]
