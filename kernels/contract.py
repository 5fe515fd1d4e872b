"""What the verifier takes and gives, whichever way it is called. Importing this needs no JAX."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

OUT_OF_BUDGET = -1  # The `count` of a search that ran out of guesses before it could decide.
UNLIMITED = 2**31 - 1  # The budget that back ends are given for `budget=None`.
MAX_GUESSES = 1_000_000  # The default budget for a puzzle that a user brings.
FILL_GUESSES_PER_CELL = 2  # `fill` starts afresh after this many guesses,
FILL_ATTEMPTS = 1024  # and gives up after this many starts.


class Propagated(NamedTuple):
    """The candidates that propagation leaves on each board."""

    candidates: Any  # uint32[..., cells], bit v-1 for value v; all 0 under a contradiction
    contradiction: Any  # bool[...]


class Solved(NamedTuple):
    """What exact search found for each board."""

    count: Any  # int32[...]: capped at the limit, or OUT_OF_BUDGET
    solution: Any  # uint8[..., cells]: the first one found, or all 0
    guesses: Any  # int32[...]


def whole_number(name: str, value: Any, least: int, most: int = UNLIMITED) -> int:
    """Returns `value` if it is an integer within the bounds. An error calls it `name`."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        raise InputError(f"{name} must be an integer from {least} to {most}, got {value!r}")
    return int(value)


def guess_budget(budget: int | None) -> int:
    """Returns a search's budget as the back ends take it, where None means no limit."""
    return UNLIMITED if budget is None else whole_number("budget", budget, least=0)


def integer_rows(name: str, rows: Any, width: int) -> Any:
    """Returns `rows` as a NumPy or JAX array of integers whose last axis is `width` long."""
    try:
        rows = rows if hasattr(rows, "dtype") else np.asarray(rows)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length; each needs {width}") from None
    if not np.issubdtype(rows.dtype, np.integer) or rows.shape[-1:] != (width,):
        got = f"{rows.dtype}{list(rows.shape)}"
        raise InputError(f"{name} must be integers of shape [..., {width}], got {got}")
    return rows


def require_problem(problem: Any) -> Problem:
    if not isinstance(problem, Problem):
        raise InputError(f"problem must be a Problem, such as sudoku(4), got {problem!r:.60}")
    return problem


def description(problem: Problem) -> dict[str, int]:
    """Returns the fields of the native code's `Batch` that a problem decides, in their order."""
    return {
        "cells": problem.cells,
        "values": problem.values,
        "sudoku9": problem.is_sudoku9,
        "links": not problem.is_all_different,
        "hidden_cells": problem.hidden,
    }


def as_boards(name: str, boards: Any, problem: Problem) -> Any:
    """Returns `boards` as uint8. A number that no byte holds stays illegal: 256 is no blank."""
    boards = integer_rows(name, boards, require_problem(problem).cells)
    if boards.dtype == np.uint8:
        return boards
    narrow = boards.astype(np.uint8)
    return narrow | (narrow != boards).astype(np.uint8) * np.uint8(255)


def batch_shape(**leading_axes: tuple[int, ...]) -> tuple[int, ...]:
    """Returns the shape to which the named arguments' leading axes broadcast."""
    try:
        return np.broadcast_shapes(*leading_axes.values())
    except ValueError:
        raise InputError(f"the leading axes do not broadcast: {leading_axes}") from None
