"""Boards that are already numbers: one or many, flat or square."""

import numpy as np
from numpy.typing import ArrayLike

from rmdc.data_gen.reading import cells, layout, symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.source import HEAD_LINES
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem


def read(boards: ArrayLike, problem: Problem | None, name: str = "the array") -> tuple[Batch, bool]:
    """Returns the boards, and whether the array is a single one rather than a batch."""
    try:
        array = np.asarray(boards)
        array = array.astype(float) if array.dtype == object and array.ndim else array
    except (TypeError, ValueError):
        raise InputError(f"the rows of {name} differ in length, or are not numbers") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"expected text, a path or an array of numbers, got {array.dtype} values")

    readings = [
        (candidate, array.ndim == len(shape))
        for candidate in layout.candidates(problem)
        for shape in ((candidate.cells,), (layout.side_of(candidate),) * 2)
        if array.shape in (shape, (*array.shape[:1], *shape))
    ]
    if not readings:
        count = problem.cells if problem else "cells"
        raise InputError(
            f"{name}, of shape {array.shape}, holds no boards; expected ({count},) or "
            "(side, side), with or without a leading axis"
        )
    if len(readings) == 2:
        fits = np.mean([layout.sizes_of_sixteen(row) for row in array.tolist()], axis=0)
        if fits[0] == fits[1]:
            raise InputError(f"{name} {layout.TWO_SIZES}")
        readings = [readings[int(fits.argmax())]]
    problem, is_single = readings[0]

    rows = array.reshape(-1, problem.cells)
    sample = ("".join(map(cells.symbol, map(str, row))) for row in rows[:HEAD_LINES].tolist())
    first, given = symbols.first_value(sample, problem, name), rows
    if first != 1 or not rows.min(initial=0) >= 0:
        is_blank = (rows == -1) | (rows != rows)
        if first == 1 and is_blank.any() and (rows == 0).any():
            raise InputError(f"{name} has both 0 and -1 or NaN; write every blank in the same way")
        rows = np.where(is_blank, 0, rows - np.int16(first - 1))
    is_valid = (rows >= 0) & (rows <= problem.values) & (rows == np.floor(rows))
    if not is_valid.all():
        row, cell = np.argwhere(~is_valid)[0]
        raise InputError(
            f"{name}: board {row} has {given[row, cell]} in cell {cell}; a cell is 1 to "
            f"{problem.values}, or 0 for a blank"
        )
    return Batch(problem, rows.astype(np.uint8), np.arange(len(rows)) + 1, None), is_single
