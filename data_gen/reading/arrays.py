"""Boards that are already numbers: one or many, flat or square."""

import numpy as np
from numpy.typing import ArrayLike

from rmdc.data_gen.reading import layout
from rmdc.data_gen.reading.batch import Batch
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem


def read(boards: ArrayLike, problem: Problem | None) -> tuple[Batch, bool]:
    """The boards, and whether the array is a single one rather than a batch."""
    try:
        array = np.asarray(boards)
    except ValueError:
        raise InputError("the rows of the array differ in length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"expected text, a path or an array of numbers, got {array.dtype} values")

    readings = [
        (candidate, array.ndim == len(shape))
        for candidate in layout.candidates(problem)
        for shape in ((candidate.cells,), (layout.side_of(candidate),) * 2)
        if array.shape in (shape, (*array.shape[:1], *shape))
    ]
    if not readings:
        cells = problem.cells if problem else "cells"
        raise InputError(
            f"an array of shape {array.shape} holds no boards; expected ({cells},) or "
            "(side, side), with or without a leading axis"
        )
    if len(readings) == 2:
        fits = np.mean([layout.sizes_of_sixteen(row) for row in array.tolist()], axis=0)
        if fits[0] == fits[1]:
            raise InputError(f"the array {layout.TWO_SIZES}")
        readings = [readings[int(fits.argmax())]]
    problem, is_single = readings[0]

    rows = array.reshape(-1, problem.cells)
    is_valid = (rows >= 0) & (rows <= problem.values) & (rows == np.floor(rows))
    if not is_valid.all():
        row, cell = np.argwhere(~is_valid)[0]
        raise InputError(
            f"board {row} has {rows[row, cell]} in cell {cell}; a cell is 1 to {problem.values}, "
            "or 0 for a blank"
        )
    return Batch(problem, rows.astype(np.uint8), np.arange(len(rows)) + 1, None), is_single
