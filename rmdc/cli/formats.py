"""The formats of `rmdc solve`. CSV and JSON are assembled a batch at a time, as arrays of bytes."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from rmdc.boards.solver import SOLVERS, STATUSES, Verdicts
from rmdc.data_gen.reading import Batch, layout, symbols
from rmdc.evidence import tables
from rmdc.kernels.problem import PADDING, Problem, box_shape, boxes


class Format(NamedTuple):
    opening: bytes
    rows: Callable[[Batch, Verdicts], bytes | memoryview]
    between: bytes  # Stands between the rows of two batches.
    closing: bytes


class _Piece(NamedTuple):
    """The next bytes of some rows."""

    text: np.ndarray  # uint8[row, width], or uint8[width] for the same text in each
    rows: np.ndarray | slice = slice(None)


def _csv(batch: Batch, verdicts: Verdicts, has_file: bool = False) -> memoryview:
    end = "," + tables.as_csv(tables.Table("", [batch.file], [])) if has_file else "\n"
    pieces = [
        _Piece(symbols.encode_array(batch.boards)),
        _text(","),
        _solutions(verdicts),
        *_labels(",{status},{solver},", verdicts),
        *_digits(verdicts.steps),
        _text(end),
    ]
    return _joined(pieces, len(batch.boards))


def _json(batch: Batch, verdicts: Verdicts) -> memoryview:
    solutions = _solutions(verdicts)
    file = f', "file": {json.dumps(batch.file)}' if batch.file else ""
    pieces = [
        _text('{"puzzle": "'),
        _Piece(symbols.encode_array(batch.boards)),
        _text('", "solution": '),
        _text("null", verdicts.solution[:, 0] == 0),
        _text('"', solutions.rows),
        solutions,
        _text('"', solutions.rows),
        *_labels(', "status": "{status}", "solver": "{solver}", "steps": ', verdicts),
        *_digits(verdicts.steps),
        _text(file + "},\n"),
    ]
    return _joined(pieces, len(batch.boards))[:-2]


def _grids(batch: Batch, verdicts: Verdicts) -> bytes:
    """Each solution under a comment, or the puzzle itself where there is none."""
    template = _grid_template(batch.problem)
    grids, file = [], f"{tables.printable(batch.file)}: " if batch.file else ""
    for board, solution, status, solver, steps in zip(batch.boards, *verdicts, strict=True):
        unit = "evaluations" if SOLVERS[solver] == "model" else "guesses"
        title = f"# {file}{STATUSES[status]} ({SOLVERS[solver]}, {unit}: {steps})\n"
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


def _selected(mask: np.ndarray) -> np.ndarray | slice:
    return slice(None) if mask.all() else np.flatnonzero(mask)


def _text(text: str, rows: np.ndarray | slice = slice(None)) -> _Piece:
    return _Piece(np.frombuffer(text.encode(errors="replace"), np.uint8), rows)


def _solutions(verdicts: Verdicts) -> _Piece:
    rows = _selected(verdicts.solution[:, 0] != 0)
    return _Piece(symbols.encode_array(verdicts.solution[rows]), rows)


def _labels(template: str, verdicts: Verdicts) -> Iterator[_Piece]:
    for solver, status in np.argwhere(verdicts.tally()):
        rows = _selected((verdicts.solver == solver) & (verdicts.status == status))
        yield _text(template.format(status=STATUSES[status], solver=SOLVERS[solver]), rows)


def _digits(numbers: np.ndarray) -> Iterator[_Piece]:
    for place in reversed(range(len(str(numbers.max())))):
        rows = _selected(numbers >= 10**place) if place else slice(None)
        rest = numbers[rows] // 10**place
        yield _Piece((rest - rest // 10 * 10 + ord("0")).astype(np.uint8)[:, None], rows)


def _joined(pieces: list[_Piece], count: int) -> memoryview:
    """Copies each piece straight to its places in the output, a whole row's part at a time."""
    lengths = np.zeros(count, np.intp)
    for text, rows in pieces:
        lengths[rows] += text.shape[-1]
    at = np.cumsum(lengths) - lengths
    output = np.empty(lengths.sum(), np.uint8)
    for text, rows in pieces:
        if len(places := at[rows]):
            width = text.shape[-1]
            symbols.windows(output, width)[places] = text.view(f"V{width}").ravel()
            at[rows] += width
    return output.data


FORMATS = {
    "csv": Format(b"puzzle,solution,status,solver,steps\n", _csv, b"", b""),
    "json": Format(b"[\n", _json, b",\n", b"\n]\n"),
    "grid": Format(b"", _grids, b"\n", b""),
}
# A graph's puzzle is all blanks, so only its file tells whose answer a row is.
GRAPH_FORMATS = FORMATS | {
    "csv": Format(
        b"puzzle,solution,status,solver,steps,file\n", partial(_csv, has_file=True), b"", b""
    )
}
