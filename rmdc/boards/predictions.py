"""Reads another system's predictions. A bad puzzle is an error; a bad prediction is just wrong."""

import ast
import collections
import contextlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rmdc.data_gen.reading import Batch, cells, columns, fields, symbols
from rmdc.data_gen.reading.rows import Row, Table
from rmdc.data_gen.reading.source import HEAD_LINES, Source, open_source
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

# Names that settle the choice, and words in the name of a column that holds no boards.
_SURE = re.compile(
    "pred(iction|icted( solution)?)?|model (output|answer)|response|completion|generation|guess?e?"
)
_BOOKKEEPING = {"id", "index", "name", "source", "split", "level", "difficulty", "rating", "clue"}
_BOOKKEEPING |= {"statu", "solver", "step", "file"}  # As `rmdc solve` writes.


class Predictions(NamedTuple):
    """One sample or more for each puzzle. A puzzle that has none gets one that is not given."""

    problem: Problem
    puzzles: np.ndarray  # uint8[puzzle, cells]
    puzzle_of: np.ndarray  # int[sample], in rising order
    boards: np.ndarray  # uint8[sample, cells], zeros where there is none
    is_given: np.ndarray  # bool[sample]
    is_board: np.ndarray  # bool[sample]
    lines: np.ndarray  # int[sample], 0 for a puzzle that has no row
    origin: str  # The file and the column.
    first_value: int  # How the predictions write the value 1.


def read(
    path: str, problem: Problem | None, column: str | None = None, test_set: Batch | None = None
) -> Predictions:
    """Reads the predictions in a file.

    Args:
      path: The file, or "-" for standard input.
      problem: The rules. By default, Sudoku of the size that the boards have.
      column: The predictions' name or number. By default, the only column that can hold them.
      test_set: All the puzzles, if the file may lack some or has no column for them.
    """
    problem = test_set.problem if test_set else problem
    with open_source(path) as source:
        table = columns.table(source, problem, column or "", prose=True)
        if not (rows := list(table)):
            raise InputError(f"{source.name} has no predictions")
    for line, row in rows if table.header else ():
        if any(row[key] for key in row if key.isdecimal() and key not in table.header):
            counts = f"{len(row)} fields under {len(table.header)} headings"
            raise source.error(line, f"{counts}; quote any field with {table.delimiter!r} in it")
    sample = rows[:: max(len(rows) // HEAD_LINES, 1)]
    problem = problem or columns.likeliest(sample, None)[0]
    asked, answered = _columns(table, rows, sample, problem, column, test_set is None)
    puzzles = None
    if asked is not None:
        first = symbols.first_value(columns.boards(sample, asked, problem), problem, source.name)
        puzzles = [fields.board(source, row, asked, problem, first) for row in rows]
    boards, groups = _matched(source, rows, puzzles, test_set)

    samples = []  # The puzzle, the line, whether anything is given, and the board's text.
    for index, group in enumerate(groups):
        for line, row in group or [Row(0, {})]:
            for reply in _samples(row.get(answered), problem):
                if isinstance(reply, str) and symbols.ROUNDED.fullmatch(reply):  # Not its fault.
                    raise source.error(line, f"the prediction {symbols.fault(reply, problem)}")
                samples.append((index, line, reply not in (None, ""), _answer(reply, problem)))
    puzzle_of, lines, is_given, words = zip(*samples, strict=True)
    first = _first_value(words, boards[list(puzzle_of)])
    words = tuple(symbols.standard(word, first) for word in words)
    is_board = np.array([not symbols.fault(word, problem) for word in words])
    given = np.zeros((len(words), problem.cells), np.uint8)
    given[is_board] = _stacked([w for w, ok in zip(words, is_board, strict=True) if ok], given)
    arrays = np.array(puzzle_of), given, np.array(is_given), is_board, np.array(lines)
    return Predictions(problem, boards, *arrays, f"{source.name}, column {answered}", first)


def _stacked(words: Sequence[str], like: np.ndarray) -> np.ndarray:
    return np.frombuffer(symbols.decode("".join(words)), np.uint8).reshape(-1, like.shape[1])


def _samples(value: Any, problem: Problem) -> list[Any]:
    """The replies in one field. The cells or the rows of one board, even a bad one, are one."""
    if isinstance(value, str) and re.match(
        r"""\[(\[|'|"|None, ')""", value
    ):  # A list, from pandas.
        with contextlib.suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(value)
    if not isinstance(value, list) or cells.is_one_board(value):
        return [None if isinstance(value, list) and not any(value) else value]
    are_short = all(len(fields.spelt(item, 0)) * 2 < problem.cells for item in value)
    if are_short and not all(re.search("[a-zA-Z]{2}|^$", str(item)) for item in value):
        return [value]
    return [reply for item in value or [None] for reply in _samples(item, problem)]


def _answer(reply: Any, problem: Problem) -> str:
    """The one board that a reply gives. It may also quote the puzzle, or its steps on the way."""
    found = fields.answers(reply, problem)
    found = [word for word in found if not (found[1:] and symbols.has_blank(word))]
    return found[0] if len(found) == 1 else ""


def _first_value(words: Sequence[str], puzzles: np.ndarray) -> int:
    """Predictions may be classes from 0 or tokens from 2. Then most clues come back shifted."""
    rows = [row for row, word in enumerate(words) if word][: 10 * HEAD_LINES]
    given, clues = _stacked([words[row] for row in rows], puzzles).astype(int), puzzles[rows]
    for first, proof in ((0, "0"), (2, symbols.SYMBOLS[1 + puzzles.max() :][:1])):
        kept = (given - (first - 1) == clues)[clues > 0]
        if kept.sum() * 2 > kept.size and any(proof in words[row].upper() for row in rows):
            return first
    return 1


def _columns(
    table: Table,
    rows: Sequence[Row],
    sample: Sequence[Row],
    problem: Problem,
    column: str | None,
    needs_puzzles: bool,
) -> tuple[str | None, str]:
    """The puzzles' column, if there is one, and the predictions'."""
    name, keys = table.source.name, columns.keys(rows)
    listed = f"its columns: {', '.join(keys[:50])}"
    chosen = [key for key in keys if key.lower() == (column or "").lower() != ""]
    chosen += [key for number, key in enumerate(keys, 1) if str(number) == column]
    if column is not None and not chosen:
        raise InputError(f"{name} has no column {column!r}; {listed}")
    others = [k for k in keys if k not in chosen[:1] and columns.role(k) in ("puzzle", None)]
    words = {key: columns.boards(sample, key, problem) for key in others}
    asked = columns.puzzles(table.source, words, problem)
    if asked and not needs_puzzles and len(keys) == 1:
        asked = None  # These are predictions with blanks.
    damaged = [key for key in others if columns.kind(words[key], problem) == "damaged"]
    unsound = [*filter(columns.role, others), *damaged, None]  # Reading one names its fault.
    if needs_puzzles and not (asked := asked or unsound[0]):
        raise InputError(f"{name} has no column of puzzles, so give --puzzles; {listed}")
    if not chosen:
        # A prompt, or a second copy of the puzzle, is no prediction.
        copies = [k for k in words if columns.role(k) and words[k] == words.get(asked or "")]
        rest = [key for key in keys if key not in (asked, *copies)]
        chosen = _candidates(rest, sample, problem, bool(table.header))
        if len(chosen) != 1 or columns.role(chosen[0]) == "key":
            doubt = f"cannot tell which column of {name} holds the predictions"
            raise InputError(f"{doubt}, so give --column; {listed}")
    return asked, chosen[0]


def _candidates(keys: list[str], rows: Sequence[Row], problem: Problem, has_header: bool) -> list:
    """The columns that may hold the predictions. One that failed in every row is among them."""
    texts = {key: [str(row.fields.get(key) or "") for row in rows] for key in keys}
    roles = {key: columns.role(key) for key in keys}
    has_key = {"key", "solution"} & set(roles.values())
    roles |= {key: "prediction" for key in keys if roles[key] == "output" and has_key}
    tried = [
        key
        for key in keys
        if any(sum(map(str.isdigit, text)) * 2 >= problem.cells for text in texts[key])
        and _BOOKKEEPING.isdisjoint(columns.name_words(key)[-1:])
    ]
    sure = [key for key in keys if _SURE.fullmatch(" ".join(columns.name_words(key)))]
    rivals = [key for key in keys if key in sure or key in tried]
    rivals = [key for key in rivals if roles[key] not in ("key", "solution")]
    if len(sure) == 1 and sure[0] in tried:
        return sure
    if len(rivals) == 1 and roles[rivals[0]] == "prediction":
        named = [k for k in keys if roles[k] == "prediction" and not any(texts[k])]
        return list({*rivals, *named})  # Beside failures, `model_solution` may well be the key.

    def is_bookkeeping(key: str) -> bool:
        if key.isdecimal() or not any(roles[each] for each in tried):
            is_number = all(re.fullmatch(r"[0-9.]{1,7}", text) for text in texts[key])
            if is_number or (key.isdecimal() and has_header and not any(texts[key])):
                return True
        return not _BOOKKEEPING.isdisjoint(columns.name_words(key)[-1:])

    return [key for key in keys if key in tried or not is_bookkeeping(key)]


def _matched(
    source: Source, rows: list[Row], puzzles: list[bytes] | None, test_set: Batch | None
) -> tuple[np.ndarray, list[list[Row]]]:
    """The puzzles to grade, and the rows of each. If all come several times, those are samples."""
    if test_set is not None and puzzles is None:
        if len(test_set.boards) != len(rows):
            raise InputError(
                f"{source.name} has {len(rows):,} predictions for {len(test_set.boards):,} "
                "puzzles. Add a puzzle column, or write `none` where a prediction is missing."
            )
        return test_set.boards, [[row] for row in rows]
    left: dict[bytes, collections.deque[Row]] = collections.defaultdict(collections.deque)
    for puzzle, row in zip(puzzles or (), rows, strict=True):
        left[puzzle].append(row)
    are_samples = min(map(len, left.values())) > 1
    wanted = list(left) if are_samples else puzzles or []
    if test_set is not None:
        wanted = [board.tobytes() for board in test_set.boards]
        are_samples &= len(set(wanted)) == len(wanted)
    groups = [
        [left[each].popleft() for _ in range(len(left[each]) if are_samples else bool(left[each]))]
        for each in wanted
    ]
    for puzzle in (puzzle for puzzle in left if left[puzzle]):
        fault = "has a prediction already" if puzzle in wanted else "is not in --puzzles"
        raise source.error(left[puzzle][0].line, f"this puzzle {fault}")
    return np.frombuffer(b"".join(wanted), np.uint8).reshape(len(wanted), -1), groups
