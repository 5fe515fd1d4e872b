"""`solve` and `check` on NumPy arrays, without importing JAX: for quick starts and streaming.

They call the native library through ctypes, which releases the GIL. Without the library they
run the JAX ops.
"""

import ctypes
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rmdc import kernels
from rmdc.kernels import contract, library
from rmdc.kernels.contract import Solved
from rmdc.kernels.problem import SUDOKU, Problem
from rmdc.kernels.rules import all_hold


class _Batch(ctypes.Structure):
    """`Batch` of `csrc/verifier/ops.h`."""

    _fields_ = (
        ("size", ctypes.c_int64),
        ("groups", ctypes.c_void_p),
        *((name, ctypes.c_int32) for name in ("group_count", "members", "own_groups")),
        *((name, ctypes.c_int32) for name in contract.description(SUDOKU)),
        ("threads", ctypes.c_int32),
    )


def solve(
    boards: ArrayLike,
    limit: int = 2,
    *,
    problem: Problem = SUDOKU,
    budget: int | None = None,
    reference_rule: bool = False,
) -> Solved:
    """Counts solutions as `rmdc.kernels.solve` does, on NumPy arrays and without JAX."""
    rows = np.asarray(contract.as_boards("boards", boards, problem))
    if library.load("verifier") is None:
        solved = kernels.solve(
            rows, limit, problem=problem, budget=budget, reference_rule=reference_rule
        )
        return Solved(*map(np.array, solved))
    options = (
        contract.whole_number("limit", limit, least=1),
        contract.guess_budget(budget),
        bool(reference_rule),
    )
    batch = contract.batch_shape(boards=rows.shape[:-1], groups=problem.groups.shape[:-2])
    solution = np.empty((*batch, problem.cells), np.uint8)
    result = Solved(np.empty(batch, np.int32), solution, np.empty(batch, np.int32))
    _call("rmdc_solve", problem, batch, [rows], [*result], options)
    return result


def check(
    boards: ArrayLike, clues: ArrayLike | None = None, *, problem: Problem = SUDOKU
) -> np.ndarray:
    """Checks boards as `rmdc.kernels.check` does, on NumPy arrays and without JAX.

    Rules that became groups of candidates are checked as they were stated, and not by those groups.
    A CPMpy model is evaluated by CPMpy.
    """
    rows = np.asarray(contract.as_boards("boards", boards, problem))
    given = rows if clues is None else np.asarray(contract.as_boards("clues", clues, problem))
    if problem.variables or (problem.rules and not problem.is_all_different):
        contract.batch_shape(boards=rows.shape[:-1], clues=given.shape[:-1])
        is_right = (rows > 0) & (rows <= problem.values) & ((given == 0) | (given == rows))
        obeys = (
            problem.variables.holds(rows) if problem.variables else all_hold(problem.rules, rows)
        )
        return np.asarray(is_right.all(-1) & obeys)
    if library.load("verifier") is None:
        return np.array(kernels.check(rows, given, problem=problem))
    batch = contract.batch_shape(
        boards=rows.shape[:-1], clues=given.shape[:-1], groups=problem.groups.shape[:-2]
    )
    result = np.empty(batch, bool)
    _call("rmdc_check", problem, batch, [rows, given], [result])
    return result


def _call(
    name: str,
    problem: Problem,
    batch: tuple[int, ...],
    rows: list[np.ndarray],
    results: list[np.ndarray],
    options: tuple[int, ...] = (),
) -> None:
    def spread(array: Any, rank: int) -> np.ndarray:
        return np.ascontiguousarray(np.broadcast_to(array, batch + array.shape[-rank:]))

    groups = np.ascontiguousarray(problem.table, np.int32)
    own_groups = groups.ndim > 2
    groups = spread(groups, 2) if own_groups else groups
    description = _Batch(
        math.prod(batch),
        groups.ctypes.data,
        *groups.shape[-2:],
        own_groups,
        *contract.description(problem).values(),
        library.threads(),
    )
    arrays = [*(spread(row, 1) for row in rows), *results]
    function = getattr(library.load("verifier"), name)
    function(ctypes.byref(description), *(array.ctypes for array in arrays), *options)
