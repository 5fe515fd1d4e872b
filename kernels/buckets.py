"""Pads problems to a few shapes, so that they share compiled code. Importing this needs no JAX."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from rmdc.kernels.links import KINDS, NONE, PADDING, Links, links_of
from rmdc.kernels.problem import Problem

_VALUES = (2, 5, 10, 16, 25, 32)
_LEAST_CANDIDATES = 1024
_LEAST_LINKS = 2048
_LINKS_PER_GROUP = 2  # Few problems have more groups than that, so it rarely makes another shape.


class Bucket(NamedTuple):
    """A shape that problems are padded to. Its cells include the hidden ones."""

    cells: int
    values: int
    links: int
    groups: int

    def template(self) -> Problem:
        """Returns a problem of this shape that has no rules."""
        table = np.full((self.links, 2), PADDING, np.int32)
        return Problem(Links(table, self.groups), self.cells, self.values)


class Padded(NamedTuple):
    """A problem whose first cells are another's, with its hidden cells next and filler last."""

    problem: Problem
    used: int  # The cells before the filler.

    def board(self, board: Any) -> Any:
        """Returns boards of the original problem as boards of this one."""
        return padded_board(board, self.used, self.problem.cells)


def bucket_of(problems: Iterable[Problem], is_tight: bool = False) -> Bucket:
    """Returns the standard shape that holds each of the problems.

    A tight one has no spare cells, links or groups, for code that compiles once and runs long.
    """
    shapes = [(p.cells + p.hidden, p.values, links_of(p.groups, p.values)) for p in problems]
    values = min(size for size in _VALUES if size >= max(values for _, values, _ in shapes))
    cells = max(cells for cells, _, _ in shapes)
    links = max(own.shape[-2] + used * (values - narrow) for used, narrow, own in shapes)
    groups = max(own.count for *_, own in shapes) + 1
    if not is_tight:
        cells = _power_of_two(max(_LEAST_CANDIDATES // values, cells))
        links = _power_of_two(max(_LEAST_LINKS, links))
        groups = _power_of_two(max(links // _LINKS_PER_GROUP, groups))
    return Bucket(cells, values, links, groups)


def padded(problem: Problem, bucket: Bucket) -> Padded:
    """Returns the problem in a bucket's shape, with the same solutions in its first cells."""
    table = padded_table(problem, bucket)
    used = problem.cells + problem.hidden
    return Padded(Problem(Links(table, bucket.groups), bucket.cells, bucket.values), used)


def padded_board(board: Any, used: int, cells: int) -> Any:
    """Returns NumPy or JAX boards with the hidden cells blank, and the filler after them given."""
    xp, (*batch, own) = board.__array_namespace__(), board.shape
    rest = xp.broadcast_to(xp.arange(own, cells) >= used, (*batch, cells - own))
    return xp.concatenate([board, rest], axis=-1).astype(xp.uint8)


def padded_table(problem: Problem, bucket: Bucket) -> np.ndarray:
    """Returns just the links of `padded`. One more group rules the new values out."""
    own, used = links_of(problem.groups, problem.values), problem.cells + problem.hidden
    rows = own.table[own.candidate >= 0]
    cell, value = np.divmod(rows[:, 0], problem.values)
    new = (
        bucket.values * np.arange(used)[:, None] + np.arange(problem.values, bucket.values)
    ).ravel()
    table = np.full((bucket.links, 2), PADDING, np.int32)
    table[: len(rows), 0], table[: len(rows), 1] = cell * bucket.values + value, rows[:, 1]
    table[len(rows) :, 0][: len(new)], table[len(rows) :, 1][: len(new)] = (
        new,
        KINDS * own.count + NONE,
    )
    return table


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
