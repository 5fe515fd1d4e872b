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

# The last word in the name of a column that holds no boards. `rmdc solve` writes the first four.
_BOOKKEEPING = re.compile(
    "(.* )?(statu|solver|step|file|id|index|hash|source|split|level|difficulty|rating|clue|error)"
    "|score|model name"
)
_LIST_FROM_PANDAS = re.compile(r"""\[(\[|'|"|None, ')""")
_NUMBER = re.compile(r"[0-9]{1,7}(\.[0-9]+)?")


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
    problem = problem or columns.likeliest(sample[::10] + sample[:9], None)[0]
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
    if isinstance(value, str) and _LIST_FROM_PANDAS.match(value):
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
    wanted = (column or "").lower()
    chosen = [key for key in keys if key.lower() == wanted]
    chosen = chosen or [key for key in keys if key.lower().startswith(f"{wanted}.")]
    chosen = chosen or [key for number, key in enumerate(keys, 1) if str(number) == wanted]
    if column is not None and not chosen:
        raise InputError(f"{name} has no column {column!r}; {listed}")
    others = [key for key in keys if key not in chosen and columns.role(key) in ("puzzle", None)]
    words = {key: columns.boards(sample, key, problem) for key in others}
    asked = columns.puzzles(table.source, words, problem) if needs_puzzles or keys[1:] else None
    if needs_puzzles and asked is None:  # Reading a column of damaged puzzles names the fault.
        damaged = (key for key in others if columns.kind(words[key], problem) == "damaged")
        if not (asked := next(filter(columns.role, others), None) or next(damaged, None)):
            raise InputError(f"{name} has no column of puzzles, so give --puzzles; {listed}")
    if len(chosen) != 1:
        rest = [key for key in chosen or keys if key != asked]
        chosen = _candidates(rest, sample, problem, bool(table.header))
        if len(chosen) != 1 or columns.role(chosen[0]) == "key":
            doubt = f"cannot tell which column of {name} holds the predictions"
            raise InputError(f"{doubt}, so give --column; {listed}")
    return asked, chosen[0]


def _candidates(keys: list[str], rows: Sequence[Row], problem: Problem, has_header: bool) -> list:
    """The columns that may hold the predictions. One that failed in every row is among them."""
    names = {key: " ".join(columns.name_words(key.rpartition(".")[2])) for key in keys}
    roles = {key: columns.role(key) for key in keys if not _BOOKKEEPING.fullmatch(names[key])}
    texts = {key: {str(row.fields.get(key) or "") for row in rows} - {""} for key in roles}
    digits = {key: [sum(map(str.isdigit, text)) for text in texts[key]] for key in roles}
    tried = [key for key in roles if max(digits[key], default=0) * 2 >= problem.cells]
    numbers = [key for key in roles if texts[key] and all(map(_NUMBER.fullmatch, texts[key]))]
    keyed = [key for key in roles if roles[key] in ("key", "solution")]
    rest = [key for key in roles if key not in keyed and (texts[key] or roles[key] or not keyed)]

    exact = [key for key in roles if names[key] in ("prediction", "predicted", "pred")]
    if exact and (set(exact) & set(tried) or set(tried) <= set(keyed)):
        return exact
    if any(roles[key] == "prediction" for key in tried):
        # Its rivals hold boards, or nothing, or are named as predictions and hold some text.
        named = [key for key in rest if columns.role(names[key]) == "prediction"]
        named = [key for key in named if key not in numbers and names[key] != "model"]
        rivals = [key for key in rest if roles[key] != "puzzle"]
        return [key for key in rivals if key in tried + named or not (texts[key] or "." in key)]
    # Only a number can be ruled out, and beside a likely answer key only one that has no name.
    is_keyed = any(map(roles.get, tried))
    found = [k for k in roles if k in tried or k not in numbers or (is_keyed and names[k])]
    found = [key for key in found if texts[key] or not (has_header and key.isdecimal())]
    unkeyed = [key for key in found if key not in keyed]
    return unkeyed if [roles[key] for key in unkeyed] == ["output"] else found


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
