"""What the verifier and the denoiser are told about a problem. Importing this needs no JAX."""

import dataclasses
import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from rmdc.errors import InputError

MAX_VALUES = 32  # A cell's candidates are the bits of one uint32.
PADDING = -1


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Cells that each take one of `values` values, and groups whose cells must differ.

    Build one with `all_different`. Only `groups` is data under `jit`, so boards of one batch may
    each have their own groups (a leading axis), as the graphs of a colouring task do.
    """

    groups: Any  # int32[..., group, member]: cell indices, then PADDING
    cells: int
    values: int
    is_sudoku9: bool = False  # The plain 9x9 rules, for which there are tuned kernels.


def all_different(cells: int, values: int, groups: Iterable[Iterable[int]]) -> Problem:
    """Describes a problem. Cells count from 0; a board holds 1 to `values`, and 0 for a blank.

    >>> all_different(cells=3, values=2, groups=[(0, 1), (1, 2)]).groups.shape
    (2, 2)
    """
    if cells < 1:
        raise InputError(f"a problem needs at least one cell, got {cells}")
    if not 1 <= values <= MAX_VALUES:
        raise InputError(f"a problem has 1 to {MAX_VALUES} values, got {values}")
    members = [[int(cell) for cell in group] for group in groups]
    table = np.full((max(len(members), 1), max([1, *map(len, members)])), PADDING, np.int32)
    for index, group in enumerate(members):
        if len(set(group)) < len(group) or not all(0 <= cell < cells for cell in group):
            raise InputError(f"group {index} needs distinct cells from 0 to {cells - 1}: {group}")
        table[index, : len(group)] = group
    table.setflags(write=False)
    return Problem(table, cells, values)


def lines(side: int) -> list[list[int]]:
    """The rows, then the columns, of a square board."""
    grid = np.arange(side * side).reshape(side, side)
    return [*grid.tolist(), *grid.T.tolist()]


def box_shape(side: int) -> tuple[int, int]:
    """A box's rows and columns: as square as `side` allows, and wider than tall (2x3 for 6)."""
    rows = max(n for n in range(1, math.isqrt(side) + 1) if side % n == 0)
    return rows, side // rows


def boxes(side: int) -> list[list[int]]:
    rows, columns = box_shape(side)
    grid = np.arange(side * side).reshape(side // rows, rows, side // columns, columns)
    return grid.transpose(0, 2, 1, 3).reshape(side, side).tolist()


@functools.cache
def sudoku(side: int = 9) -> Problem:
    """Sudoku of `side` x `side` cells: rows, columns, then boxes."""
    problem = all_different(side * side, side, lines(side) + boxes(side))
    return dataclasses.replace(problem, is_sudoku9=side == 9)


SUDOKU = sudoku(9)
