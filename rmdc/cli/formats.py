"""The formats of `rmdc solve`. CSV and JSON are assembled a batch at a time, as arrays of bytes."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from rmdc.boards.solver import SOLVERS, STATUSES, Verdicts
from rmdc.data_gen.reading import Batch, formulas, layout, symbols
from rmdc.evidence import tables
from rmdc.kernels.problem import Problem, box_shape, boxes
from rmdc.kernels.rules import AllDifferent, rules_of


class Format(NamedTuple):
    opening: bytes
    rows: Callable[[Batch, Verdicts], bytes | memoryview]
    between: bytes  # Stands between the rows of two batches.
    closing: bytes


class _Piece(NamedTuple):
    """The next bytes of some rows."""

    text: np.ndarray  # uint8[row, width], or uint8[width] for the same text in each
    rows: np.ndarray | slice = slice(None)


def _csv(batch: Batch, verdicts: Verdicts, more: tuple[str, ...]) -> bytes | memoryview:
    labels = [getattr(batch, column) for column in more if column != "variables"]
    pieces = [
        _Piece(symbols.encode_array(batch.boards)),
        _text(","),
        _solutions(verdicts),
        *_labels(",{status},{solver},", verdicts),
        *_digits(verdicts.steps),
    ]
    if "variables" not in more:
        return _joined([*pieces, _text(_csv_end(labels))], len(batch.boards))
    found = ("" if each is None else json.dumps(each) for each in _variables(batch, verdicts))
    return _with_ends(pieces, [_csv_end([*labels, each]) for each in found])


def _csv_end(fields: list[str]) -> str:
    return "," + tables.as_csv(tables.Table("", fields, [])) if fields else "\n"


def _json(batch: Batch, verdicts: Verdicts) -> bytes | memoryview:
    solutions = _solutions(verdicts)
    end = "".join(f', "{key}": {json.dumps(text)}' for key, text in _names(batch).items())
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
    ]
    if not batch.problem.variables:
        return _joined([*pieces, _text(end + "},\n")], len(batch.boards))[:-2]
    found = map(json.dumps, _variables(batch, verdicts))
    return _with_ends(pieces, [f'{end}, "variables": {each}}},\n' for each in found])[:-2]


def _grids(batch: Batch, verdicts: Verdicts) -> bytes:
    """Each solution under a comment, or the puzzle itself where there is none."""
    template = _grid_template(batch.problem)
    grids, file = [], "".join(f"{tables.printable(text)}: " for text in _names(batch).values())
    for board, solution, status, solver, steps in zip(batch.boards, *verdicts, strict=True):
        unit = "evaluations" if SOLVERS[solver] == "model" else "guesses"
        title = f"# {file}{STATUSES[status]} ({SOLVERS[solver]}, {unit}: {steps})\n"
        if batch.problem.variables:
            found = batch.problem.variables.of(solution) if solution[0] else {}
            body = "".join(f"{tables.printable(name)} = {value}\n" for name, value in found.items())
        else:
            body = template.format(*symbols.to_text(solution if solution[0] else board))
        grids.append(title + body)
    return "\n".join(grids).encode(errors="replace")


def _dimacs(batch: Batch, verdicts: Verdicts) -> bytes:
    """Each answer as a SAT solver prints it, in the variables of `formulas.as_cnf`."""
    lines: list[str] = []
    for solution, status, solver, steps in zip(*verdicts, strict=True):
        lines += (f"c {key} {tables.printable(text)}" for key, text in _names(batch).items())
        lines.append(f"c status {STATUSES[status]}, solver {SOLVERS[solver]}, steps {steps}")
        if not solution[0]:
            lines.append("s UNSATISFIABLE" if STATUSES[status] == "none" else "s UNKNOWN")
            continue
        literals = [*map(str, formulas.as_literals(solution, batch.problem.values)), "0"]
        lines.append("s SATISFIABLE")
        lines += ("v " + " ".join(literals[at : at + 10]) for at in range(0, len(literals), 10))
    return "\n".join([*lines, ""]).encode(errors="replace")


def _names(batch: Batch) -> dict[str, str]:
    return {key: text for key, text in (("file", batch.file), ("name", batch.name)) if text}


def _variables(batch: Batch, verdicts: Verdicts) -> Iterator[dict | None]:
    variables = batch.problem.variables
    return (variables.of(row) if variables and row[0] else None for row in verdicts.solution)


def _with_ends(pieces: list[_Piece], ends: list[str]) -> bytes:
    """Ends each row in its own way."""
    rows = bytes(_joined([*pieces, _text("\n")], len(ends))).splitlines()
    return b"".join(row + end.encode(errors="replace") for row, end in zip(rows, ends, strict=True))


def _grid_template(problem: Problem) -> str:
    side = layout.side_of(problem)
    if side != problem.values:
        return "{}" * problem.cells + "\n"
    groups = {frozenset(r.cells) for r in rules_of(problem) if isinstance(r, AllDifferent)}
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


FORMATS = ("csv", "json", "grid", "dimacs")


def format_named(name: str, more: tuple[str, ...] = ()) -> Format:
    """Returns one of `FORMATS`. CSV gets `more` columns, of "file", "name" and "variables"."""
    header = ",".join(("puzzle", "solution", "status", "solver", "steps", *more))
    return {
        "csv": Format(f"{header}\n".encode(), partial(_csv, more=more), b"", b""),
        "json": Format(b"[\n", _json, b",\n", b"\n]\n"),
        "grid": Format(b"", _grids, b"\n", b""),
        "dimacs": Format(b"", _dimacs, b"", b""),
    }[name]
