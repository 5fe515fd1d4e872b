"""The formats of `rmdc solve`. CSV and JSON are assembled a batch at a time, as arrays of bytes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rmdc.data_gen.reading import Batch, layout, symbols
from rmdc.kernels.problem import PADDING, Problem, box_shape, boxes
from rmdc.studies.sudoku.solver import SOLVERS, STATUSES, Verdicts


class Format(NamedTuple):
    opening: bytes
    rows: Callable[[Batch, Verdicts], bytes | bytearray]
    between: bytes  # Stands between the rows of two batches.
    closing: bytes


def _csv(batch: Batch, verdicts: Verdicts) -> bytearray:
    solution = symbols.encode_array(verdicts.solution)
    solution[verdicts.solution[:, 0] == 0] = 0
    return _joined(
        *(symbols.encode_array(batch.boards), b",", solution),
        _words([f",{status}," for status in STATUSES], verdicts.status),
        _words([f"{solver}," for solver in SOLVERS], verdicts.solver),
        *(_digits(verdicts.steps), b"\n"),
    )


def _json(batch: Batch, verdicts: Verdicts) -> bytearray:
    is_missing = verdicts.solution[:, 0] == 0
    solution = symbols.encode_array(verdicts.solution)
    solution[is_missing] = 0
    rows = _joined(
        *(b'{"puzzle": "', symbols.encode_array(batch.boards), b'", "solution": '),
        *(_words(['"', "null"], is_missing), solution, _words(['"', ""], is_missing)),
        *(b', "status": "', _words(STATUSES, verdicts.status)),
        *(b'", "solver": "', _words(SOLVERS, verdicts.solver)),
        *(b'", "steps": ', _digits(verdicts.steps), b"},\n"),
    )
    return rows[:-2]


def _grids(batch: Batch, verdicts: Verdicts) -> bytes:
    """Each solution under a comment, or the puzzle itself where there is none."""
    template = _grid_template(batch.problem)
    grids = []
    for board, solution, status, solver, steps in zip(batch.boards, *verdicts, strict=True):
        unit = "evaluations" if SOLVERS[solver] == "model" else "guesses"
        title = f"# {STATUSES[status]} ({SOLVERS[solver]}, {unit}: {steps})\n"
        grids.append(title + template.format(*symbols.to_text(solution if solution[0] else board)))
    return "\n".join(grids).encode()


def _grid_template(problem: Problem) -> str:
    side = layout.side_of(problem)
    if side != problem.values:
        return "{}" * problem.cells + "\n"
    groups = {frozenset(group) - {PADDING} for group in problem.groups.tolist()}
    has_boxes = box_shape(side)[0] > 1 and all(frozenset(box) in groups for box in boxes(side))
    height, width = box_shape(side) if has_boxes else (side, side)
    row = " | ".join([" ".join(["{}"] * width)] * (side // width)) + "\n"
    rule = "-+-".join(["-" * (2 * width - 1)] * (side // width)) + "\n"
    return rule.join([row * height] * (side // height))


def _words(choices: Sequence[str], indices: np.ndarray) -> np.ndarray | bytes:
    """Each row's choice, padded with zeros."""
    if indices.min() == indices.max():
        return choices[int(indices[0])].encode()
    used = np.bincount(indices, minlength=len(choices))
    table = np.array([word * bool(count) for word, count in zip(choices, used, strict=True)], "S")
    return table.take(indices).view(np.uint8).reshape(len(indices), -1)


def _digits(numbers: np.ndarray) -> np.ndarray:
    """Each number in decimal, padded with zeros."""
    places = len(str(numbers.max()))
    digits = np.empty((len(numbers), places), np.uint8)
    for place in range(places):
        rest = numbers // 10**place
        digits[:, -1 - place] = (rest % 10 + ord("0")) * ((rest > 0) | (place == 0))
    return digits


def _joined(*columns: np.ndarray | bytes) -> bytearray:
    """Rows of bytes from their columns, without the padding."""
    parts = [np.frombuffer(c, np.uint8) if isinstance(c, bytes) else c for c in columns]
    count = next(len(part) for part in parts if part.ndim == 2)
    text = bytearray(count * sum(part.shape[-1] for part in parts))
    table = np.frombuffer(text, np.uint8).reshape(count, -1)
    np.concatenate([np.broadcast_to(p, (count, p.shape[-1])) for p in parts], axis=1, out=table)
    return text.replace(b"\0", b"")


FORMATS = {
    "csv": Format(b"puzzle,solution,status,solver,steps\n", _csv, b"", b""),
    "json": Format(b"[\n", _json, b",\n", b"\n]\n"),
    "grid": Format(b"", _grids, b"\n", b""),
}
