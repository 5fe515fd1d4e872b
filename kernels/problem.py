"""What the verifier and the denoiser are told about a problem. Importing this needs no JAX."""

import dataclasses
import functools
import math
import numbers
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from rmdc.errors import InputError
from rmdc.kernels import links
from rmdc.kernels.links import PADDING, Links

MAX_VALUES = 32  # A cell's candidates are the bits of one uint32.
MAX_CELLS = 2**31 - 1


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Cells that each take one of `values` values, and the groups that constrain them.

    Build one with `all_different`, or with `rmdc.kernels.problem_of` for any other rules. Only
    `groups` is data under `jit`, so boards of one batch may each have their own groups (a leading
    axis), as the graphs of a colouring task do. The groups are checked and copied, unless they are
    being traced.

    Attributes:
      groups: `int32[..., group, member]`: the cells of each group that must differ, then
        `PADDING`. Under any other rules it is `Links`, which are groups of candidates.
      cells: How many cells a board has.
      values: How many values a cell may take.
      hidden: How many more cells the links have. A full board decides them, and shows none.
      rules: The rules as they were stated, if they were. They do not pass through `jit`.
      variables: For a CPMpy model, its variables, whose `of(board)` gives their values by name.
      is_sudoku9: Whether the groups are those of plain 9x9 Sudoku, which has tuned kernels.
    """

    groups: Any
    cells: int
    values: int
    hidden: int = 0
    rules: tuple[Any, ...] = dataclasses.field(default=(), repr=False)
    variables: Any = dataclasses.field(default=None, repr=False)
    is_sudoku9: bool = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        (cells, values), groups = sizes(self.cells, self.values), self.groups
        if not _is_traced(self.table):
            is_plain, candidates = self.is_all_different, (cells + self.hidden) * values
            groups = _table(groups, cells) if is_plain else links.checked(groups, candidates)
        is_sudoku9 = (cells, values) == (81, 9) and _are_sudoku9(groups)
        vars(self).update(groups=groups, cells=cells, values=values, is_sudoku9=is_sudoku9)

    @property
    def is_all_different(self) -> bool:
        """Whether the groups are of cells that must differ, and not of candidates."""
        return not isinstance(self.groups, Links)

    @property
    def table(self) -> Any:
        """The one array behind the groups."""
        return self.groups if self.is_all_different else self.groups.table

    def with_groups(self, groups: Any) -> "Problem":
        """Returns the problem with the groups or the table that examples bring, if they do."""
        if groups is None:
            return self
        if not self.is_all_different and not isinstance(groups, Links):
            groups = Links(groups, self.groups.count)
        return dataclasses.replace(self, groups=groups, rules=(), variables=None)

    def tree_flatten(self) -> tuple[tuple[Any], tuple[int, int, int, bool]]:
        """Splits the problem into data and static fields, for JAX."""
        return (self.groups,), (self.cells, self.values, self.hidden, self.is_sudoku9)

    @classmethod
    def tree_unflatten(cls, static: tuple[int, int, int, bool], data: tuple[Any]) -> "Problem":
        """Joins them again. JAX passes tracers and placeholders here, which cannot be checked."""
        (groups,), (cells, values, hidden, is_sudoku9) = data, static
        if isinstance(groups, np.ndarray) and groups.ndim > 1:
            return cls(groups, cells, values)
        if is_sudoku9 and hasattr(groups, "__array__") and not _is_traced(groups):
            is_sudoku9 = _are_sudoku9(groups)
        problem = object.__new__(cls)
        vars(problem).update(
            groups=groups, cells=cells, values=values, hidden=hidden, is_sudoku9=is_sudoku9
        )
        return problem


def sizes(cells: Any, values: Any) -> tuple[int, int]:
    """Returns a problem's numbers of cells and of values, if it may have that many."""
    return _size("cells", cells, MAX_CELLS), _size("values", values)


def _size(name: str, value: Any, most: int = MAX_VALUES) -> int:
    if not isinstance(value, numbers.Integral) or not 1 <= int(value) <= most:
        raise InputError(f"a problem has 1 to {most:,} {name}, got {value!r}")
    return int(value)


def _is_traced(groups: Any) -> bool:
    return "jax" in sys.modules and isinstance(groups, sys.modules["jax"].core.Tracer)


def _are_sudoku9(groups: Any) -> bool:
    is_table = not _is_traced(groups) and not isinstance(groups, Links)
    return is_table and np.array_equal(groups, _SUDOKU9_GROUPS)


def _table(groups: Any, cells: int) -> np.ndarray:
    """Returns a read-only copy of the groups, with each one's padding last."""
    try:
        table = np.asarray(groups)
    except ValueError:
        raise InputError(f"groups differ in length: pad them with {PADDING}") from None
    if table.dtype.kind not in "iu" or table.ndim < 2 or 0 in table.shape[-2:]:
        got = f"{table.dtype}{list(table.shape)}"
        raise InputError(f"groups must be integers of shape [..., group, member], got {got}")
    ordered = np.sort(table, -1)
    is_repeated = (ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] != PADDING)
    is_wrong = is_repeated.any(-1) | (ordered[..., 0] < PADDING) | (ordered[..., -1] >= cells)
    if is_wrong.any():
        at = tuple(np.argwhere(is_wrong)[0])
        raise _bad_group(at[-1], [cell for cell in table[at].tolist() if cell != PADDING], cells)
    order = np.argsort(table == PADDING, -1, stable=True)
    table = np.take_along_axis(table, order, -1).astype(np.int32)
    table.setflags(write=False)
    return table


def _bad_group(index: int, group: list[Any], cells: int) -> InputError:
    return InputError(f"group {index} needs distinct cells from 0 to {cells - 1}: {group}")


def all_different(cells: int, values: int, groups: Iterable[Iterable[int]]) -> Problem:
    """Describes a problem. Cells count from 0; a board holds 1 to `values`, and 0 for a blank.

    >>> all_different(cells=3, values=2, groups=[(0, 1), (1, 2)]).groups.shape
    (2, 2)
    """
    cells, values = sizes(cells, values)
    try:
        members = [list(group) for group in groups]
    except TypeError:
        raise InputError(f"groups must be lists of cells, got {groups!r:.80}") from None
    table = np.full((max(len(members), 1), max([1, *map(len, members)])), PADDING, np.int32)
    for index, group in enumerate(members):
        if not all(isinstance(cell, numbers.Real) and _is_cell(cell, cells) for cell in group):
            raise _bad_group(index, group, cells)
        table[index, : len(group)] = group
    return Problem(table, cells, values)


def _is_cell(number: Any, cells: int) -> bool:
    return 0 <= number < cells and number == int(number)


def lines(side: int) -> list[list[int]]:
    """Returns the cells of each row, and then of each column, of a square board."""
    grid = np.arange(side * side).reshape(side, side)
    return [*grid.tolist(), *grid.T.tolist()]


def box_shape(side: int) -> tuple[int, int]:
    """Returns a box's rows and columns: as square as can be, and else wide (2x3 for 6)."""
    rows = max(n for n in range(1, math.isqrt(side) + 1) if side % n == 0)
    return rows, side // rows


def boxes(side: int) -> list[list[int]]:
    """Returns the cells of each box of a square board."""
    rows, columns = box_shape(side)
    grid = np.arange(side * side).reshape(side // rows, rows, side // columns, columns)
    return grid.transpose(0, 2, 1, 3).reshape(side, side).tolist()


@functools.cache
def sudoku(side: int = 9) -> Problem:
    """Returns Sudoku of `side` x `side` cells, whose groups are rows, columns, then boxes."""
    side = _size("values", side)
    return all_different(side * side, side, lines(side) + boxes(side))


def is_sudoku(problem: Problem) -> bool:
    """Returns whether these are the rules of plain Sudoku, of any size."""
    is_table = problem.is_all_different and not _is_traced(problem.groups)
    if problem.is_sudoku9 or not is_table or problem.cells != problem.values**2:
        return problem.is_sudoku9
    return np.array_equal(problem.groups, sudoku(problem.values).groups)


_SUDOKU9_GROUPS = np.array(lines(9) + boxes(9))
SUDOKU = sudoku(9)
