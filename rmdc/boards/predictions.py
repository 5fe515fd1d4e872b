"""Reads another system's predictions. A bad puzzle is an error; a bad prediction is just wrong."""

import collections
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rmdc.boards import sheets
from rmdc.boards.sheets import Row
from rmdc.data_gen.reading import Batch, cells, columns, layout, symbols
from rmdc.data_gen.reading.source import HEAD_LINES, Source, open_source
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

NAMES = (
    *("prediction", "predicted", "pred", "predicted_solution", "model_output", "model_answer"),
    *("output", "response", "completion", "generation", "guess"),
)
_HEADINGS = columns.PUZZLE_NAMES + NAMES + columns.SOLUTION_NAMES
_BETWEEN_CELLS = re.compile(r"""[\s,;|/\[\]()"'=+]+|--+""")
_ROUNDED = re.compile(r"\d[.,]\d+[eE]\+\d+")


class Predictions(NamedTuple):
    problem: Problem
    puzzles: np.ndarray  # uint8[n, cells]
    boards: np.ndarray  # uint8[n, cells], zeros where there is none
    is_given: np.ndarray  # bool[n]
    is_board: np.ndarray  # bool[n]
    lines: np.ndarray  # int[n], 0 for a puzzle that has no row
    origin: str  # The file and the column.


def read(
    path: str, problem: Problem | None, column: str | None = None, test_set: Batch | None = None
) -> Predictions:
    with open_source(path) as source:
        rows = list(sheets.rows(source, (*_HEADINGS, column or NAMES[0])))
    if not rows:
        raise InputError(f"{source.name} has no predictions")
    problem = test_set.problem if test_set else problem or _likeliest(rows)
    asked, answered = _columns(source, rows, problem, column, needs_puzzles=test_set is None)
    lines = np.array([row.line for row in rows])
    texts = [row.fields.get(answered, "") for row in rows]
    for line, text in zip(lines, texts, strict=True):
        if _ROUNDED.fullmatch(text):  # The system is not to blame for that.
            raise source.error(line, f"the prediction {symbols.fault(text, problem)}")
    boards = [_board(text, problem) for text in texts]
    puzzles = None if asked is None else [_puzzle(source, row, asked, problem) for row in rows]
    order = _matched(source, lines, puzzles, test_set)

    def arranged(values: Any, absent: Any) -> np.ndarray:
        return np.concatenate([values, [absent]])[order]

    blank = bytes(problem.cells)
    stacked = _stacked([*(board or blank for board in boards), blank])
    return Predictions(
        problem,
        test_set.boards if test_set else _stacked(puzzles or []),
        stacked[order],
        arranged([bool(text) for text in texts], False),
        arranged([board is not None for board in boards], False),
        arranged(lines, 0),
        f"{source.name}, column {answered}",
    )


def _stacked(boards: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(boards), np.uint8).reshape(len(boards), -1)


def _symbols(text: str, count: int | None = None) -> str:
    """A board on one line, from a line, a drawn grid or lists of numbers."""
    words = [word for word in _BETWEEN_CELLS.split(text) if word]
    if len(words) < 2 or (count and len(words) != count) or max(map(len, words)) > 4:
        return "".join(words)
    values = [cells.value(word) for word in words]
    is_spelt_out = max(values) < len(symbols.SYMBOLS)
    return "".join([symbols.SYMBOLS[value] for value in values] if is_spelt_out else words)


def _board(text: str, problem: Problem) -> bytes | None:
    word = _symbols(text, problem.cells)
    return None if symbols.fault(word, problem) else symbols.decode(word)


def _puzzle(source: Source, row: Row, column: str, problem: Problem) -> bytes:
    text = row.fields.get(column, "")
    word = text if _ROUNDED.fullmatch(text) else _symbols(text, problem.cells)
    if fault := symbols.fault(word, problem):
        raise source.error(row.line, f"the puzzle {fault}")
    return symbols.decode(word)


def _likeliest(rows: Sequence[Row]) -> Problem:
    texts = [text for row in rows[:HEAD_LINES] for text in row.fields.values()]
    return max(
        layout.candidates(None), key=lambda p: sum(_board(text, p) is not None for text in texts)
    )


def _columns(
    source: Source, rows: Sequence[Row], problem: Problem, column: str | None, needs_puzzles: bool
) -> tuple[str | None, str]:
    """The puzzles', if there is one, and the predictions'."""
    keys = list(dict.fromkeys(key for row in rows for key in row.fields))
    listed = f"its columns: {', '.join(keys)}"
    answered = sheets.named(keys, NAMES)
    if column is not None:
        numbered = [key for number, key in enumerate(keys, 1) if str(number) == column]
        answered = [key for key in keys if key.lower() == column.lower()] or numbered
        if not answered:
            raise InputError(f"{source.name} has no column {column!r}; {listed}")
    counts = {key: _count_boards(rows, key, problem) for key in keys if key not in answered}
    with_boards = [key for key in counts if counts[key][0]]
    named = sheets.named(list(counts), columns.PUZZLE_NAMES)
    asked = [key for key in named if key in with_boards]
    if needs_puzzles or answered or len(with_boards) > 1:
        asked += [key for key in with_boards if 2 * counts[key][1] > counts[key][0]]
    if needs_puzzles and not (asked := asked or named):
        raise InputError(f"{source.name} has no column of puzzles, so give --puzzles; {listed}")
    if column is None and answered and sheets.named(answered, columns.SOLUTION_NAMES):
        keyed = sheets.named(keys, columns.SOLUTION_NAMES)  # "output" may be the key as well.
        answered += [key for key in with_boards if key not in (*asked[:1], *keyed)]
    if not answered:
        # A file's own answer key must not be graded in place of a column of failed attempts.
        others = [key for key in counts if key not in asked[:1]]
        answered = [k for k in others if k in with_boards or _has_attempts(rows, k, problem)]
        keyed = sheets.named(others, columns.SOLUTION_NAMES)
        answered = answered or keyed or [key for key in others if key.isdecimal()]
    if len(answered) != 1:
        raise InputError(
            f"cannot tell which column of {source.name} holds the predictions, so give --column; "
            + listed
        )
    return next(iter(asked), None), answered[0]


def _count_boards(rows: Sequence[Row], key: str, problem: Problem) -> tuple[int, int]:
    """In a sample of the column: the boards, and those of them that have a blank."""
    sample = rows[:: max(len(rows) // HEAD_LINES, 1)]
    boards = [board for row in sample if (board := _board(row.fields.get(key, ""), problem))]
    return len(boards), sum(0 in board for board in boards)


def _has_attempts(rows: Sequence[Row], key: str, problem: Problem) -> bool:
    texts = (row.fields.get(key, "") for row in rows[:HEAD_LINES])
    return any(sum(map(str.isdigit, text)) >= problem.cells for text in texts)


def _matched(
    source: Source, lines: np.ndarray, puzzles: Sequence[bytes] | None, test_set: Batch | None
) -> np.ndarray:
    """For each puzzle to grade, its row; or -1, if it has none."""
    if test_set is None or puzzles is None:
        if test_set is not None and len(test_set.boards) != len(lines):
            raise InputError(
                f"{source.name} has {len(lines):,} predictions for {len(test_set.boards):,} "
                "puzzles. Add a puzzle column, or write `none` where a prediction is missing."
            )
        return np.arange(len(lines))
    places: dict[bytes, collections.deque[int]] = collections.defaultdict(collections.deque)
    for place, board in enumerate(test_set.boards):
        places[board.tobytes()].append(place)
    order = np.full(len(test_set.boards), -1)
    for row, puzzle in enumerate(puzzles):
        if not places.get(puzzle):
            fault = "has a prediction already" if puzzle in places else "is not in --puzzles"
            raise source.error(lines[row], f"this puzzle {fault}")
        order[places[puzzle].popleft()] = row
    return order
