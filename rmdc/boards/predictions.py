"""Reads another system's predictions. A bad puzzle is an error; a bad prediction is just wrong."""

import ast
import collections
import contextlib
import itertools
import json
import re
from collections.abc import Hashable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import Batch, cells, columns, fields, formulas, records, stated, symbols
from rmdc.data_gen.reading.batch import identity
from rmdc.data_gen.reading.rows import Row
from rmdc.data_gen.reading.source import HEAD_LINES, Source, open_source
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

# The last word in the name of a column that holds no boards. `rmdc solve` writes the first four.
_BOOKKEEPING = re.compile(
    "(.* )?(statu|solver|step|file|id|index|hash|source|split|level|difficulty|rating|clue|error)"
    "|score|(model )?name"
)
_LIST_FROM_PANDAS = re.compile(r"""\[(\[|'|"|None, ')""")
_NUMBER = re.compile(r"[0-9]{1,7}(\.[0-9]+)?")
_LITERALS = re.compile(rb"[\[,]\s*-[0-9]+\s*[,\]]")


class Predictions(NamedTuple):
    """One sample or more for each puzzle. A puzzle that has none gets one that is not given.

    Where the puzzles differ in size, zeros pad the smaller ones and their boards.
    """

    problems: Sequence[Problem]  # One for each puzzle.
    names: Sequence[str]  # The same, and "" for a puzzle that has none.
    puzzles: np.ndarray  # uint8[puzzle, cells]
    puzzle_of: np.ndarray  # int[sample], in rising order
    boards: np.ndarray  # uint8[sample, cells], zeros where there is none
    is_given: np.ndarray  # bool[sample]
    is_board: np.ndarray  # bool[sample]
    lines: np.ndarray  # int[sample], 0 for a puzzle that has no row
    origin: str  # The file and the column.
    first_value: int  # How the predictions write the value 1.

    def runs(self) -> Iterator[tuple[Problem, slice, slice]]:
        """Yields each problem with the puzzles in a row that have it, and with their samples."""
        start = 0
        for problem, run in itertools.groupby(self.problems):
            end = start + len(list(run))
            yield problem, slice(start, end), slice(*np.searchsorted(self.puzzle_of, (start, end)))
            start = end


def read(
    path: str,
    problem: Problem | None,
    column: str | None = None,
    test_set: Sequence[Batch] | None = None,
) -> Predictions:
    """Reads the predictions in a file.

    Args:
      path: The file, or "-" for standard input.
      problem: The rules. By default, Sudoku of the size that the boards have.
      column: The predictions' name or number. By default, the only column that can hold them.
      test_set: All the puzzles, if the file may lack some or has no column for them.
    """
    if test_set:
        problem = min((batch.problem for batch in test_set), key=lambda each: each.cells)
    with open_source(path) as source:
        rows, has_header, stated_here = _rows(source, problem, column)
    if not rows:
        raise InputError(f"{source.name} has no predictions")
    if stated_here and not test_set:
        if problem is not None:
            raise InputError(f"{source.name} states its rules, so it takes no --problem")
        problem = min((each.problem for each in stated_here), key=lambda each: each.cells)
    sample = rows[:: max(len(rows) // HEAD_LINES, 1)]
    problem = problem or columns.likeliest(sample[::10] + sample[:9], None)[0]
    has_own_rules = any(b.file or b.name or b.problem is not problem for b in test_set or ())
    needs_puzzles = not (test_set or stated_here or problem.variables)
    asked, answered = _columns(source, has_header, rows, sample, problem, column, needs_puzzles)

    if stated_here and not test_set:
        keys = [(identity(each.problem), each.puzzle.tobytes()) for each in stated_here]
        wanted, groups = _matched(source, rows, keys, None)
        instances = list(map(dict(zip(keys, stated_here, strict=True)).__getitem__, wanted))
    elif test_set and has_own_rules:
        instances = [each for batch in test_set for each in batch.instances()]
        clues = asked if asked and columns.role(asked) == "puzzle" else "puzzle"
        groups = _matched_by_labels(source, rows, test_set, clues)
    else:
        boards, groups = _matched_by_clues(source, rows, sample, asked, problem, test_set)
        instances = [Instance(problem, board) for board in boards]
    return _parsed(source, instances, groups, answered)


def _rows(
    source: Source, problem: Problem | None, column: str | None
) -> tuple[list[Row], bool, list[Instance]]:
    """The rows, whether they have a header, and each row's problem if the file states them."""
    if formulas.has_answers(source):
        return formulas.answers(source), False, []
    if stated.matches(source):
        found = list(stated.with_other_keys(source))
        lines = [(int(batch.lines[0]), record) for batch, record in found]
        rows = [Row(line, records.flat(source, line, record)) for line, record in lines]
        return rows, False, [batch.instances()[0] for batch, _ in found]
    has_literals = source.first_chunk and _LITERALS.search(source.first_chunk.data[:100_000])
    is_json = source.head and records.matches(source)
    if problem and is_json and (problem.variables or (problem.rules and has_literals)):
        rows, name = [], problem.variables and problem.variables.names[0]
        for line, record, _ in records.json_values(source, json.JSONDecoder()):
            rows.append(Row(line, records.flat(source, line, _with_text(record, name))))
        return rows, False, []
    table = columns.table(source, problem, column or "", prose=True)
    rows = list(table)
    for line, row in rows if table.header else ():
        if any(row[key] for key in row if key.isdecimal() and key not in table.header):
            counts = f"{len(row)} fields under {len(table.header)} headings"
            raise source.error(line, f"{counts}; quote any field with {table.delimiter!r} in it")
    return rows, bool(table.header), []


def _with_text(value: Any, name: str | None, depth: int = 0) -> Any:
    """An object with the variable `name`, or a list of literals, is one field and not several."""
    are_literals = isinstance(value, list) and any(type(n) is int and n < 0 for n in value)
    if are_literals or (isinstance(value, dict) and name in value):
        return json.dumps(value)
    if isinstance(value, dict) and depth < records.MAX_DEPTH:
        return {key: _with_text(each, name, depth + 1) for key, each in value.items()}
    if isinstance(value, list) and depth < records.MAX_DEPTH:
        return [_with_text(each, name, depth + 1) for each in value]
    return value


def _parsed(
    source: Source, instances: list[Instance], groups: list[list[Row]], column: str
) -> Predictions:
    problems, clues, _, names = zip(*instances, strict=True)
    samples = []  # The puzzle, the line, whether anything is given, and the board's text.
    for index, (problem, group) in enumerate(zip(problems, groups, strict=True)):
        for line, row in group or [Row(0, {})]:
            for reply in _samples(row.get(column), problem):
                if isinstance(reply, str) and symbols.ROUNDED.fullmatch(reply):  # Not its fault.
                    raise source.error(line, f"the prediction {symbols.fault(reply, problem)}")
                samples.append((index, line, reply not in (None, ""), _answer(reply, problem)))
    puzzle_of, lines, is_given, words = zip(*samples, strict=True)
    width, own = max(map(len, clues)), [problems[index] for index in puzzle_of]
    puzzles = _stacked([each.tobytes() for each in clues], width)
    first = _first_value(words, puzzles[list(puzzle_of)], own)
    words = tuple(symbols.standard(word, first) for word in words)
    is_board = [not symbols.fault(*pair) for pair in zip(words, own, strict=True)]
    given = _stacked([symbols.decode(w) * ok for w, ok in zip(words, is_board, strict=True)], width)
    arrays = np.array(puzzle_of), given, np.array(is_given), np.array(is_board), np.array(lines)
    return Predictions(problems, names, puzzles, *arrays, f"{source.name}, column {column}", first)


def _stacked(boards: Sequence[bytes], width: int) -> np.ndarray:
    padded = b"".join(board.ljust(width, b"\0") for board in boards)
    return np.frombuffer(padded, np.uint8).reshape(-1, width)


def _samples(value: Any, problem: Problem) -> list[Any]:
    """The replies in one field. The cells or the rows of one board, even a bad one, are one."""
    if isinstance(value, str) and _LIST_FROM_PANDAS.match(value):
        with contextlib.suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            value = ast.literal_eval(value)
    is_model = isinstance(value, list) and formulas.from_literals(str(value), problem) is not None
    if not isinstance(value, list) or is_model or cells.is_one_board(value):
        return [None if isinstance(value, list) and not any(value) else value]
    are_short = all(len(fields.spelt(item, 0)) * 2 < problem.cells for item in value)
    if are_short and not all(re.search("[a-zA-Z]{2}|^$", str(item)) for item in value):
        return [value]
    return [reply for item in value or [None] for reply in _samples(item, problem)]


def _answer(reply: Any, problem: Problem) -> str:
    """The one board that a reply gives. It may also quote the puzzle, or its steps on the way."""
    if (board := _in_variables(str(reply), problem)) is not None:
        return symbols.to_text(board)
    found = fields.answers(reply, problem)
    found = [word for word in found if not (found[1:] and symbols.has_blank(word))]
    return found[0] if len(found) == 1 else ""


def _in_variables(text: str, problem: Problem) -> np.ndarray | None:
    """The board of a reply that is a formula's literals, or JSON of a CPMpy model's variables."""
    if problem.variables and text.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return problem.variables.board(json.loads(text))
    return formulas.from_literals(text, problem) if len(text) > problem.cells else None


def _first_value(words: Sequence[str], puzzles: np.ndarray, problems: Sequence[Problem]) -> int:
    """Predictions may be classes from 0 or tokens from 2. Then most clues come back shifted."""
    rows = [row for row, word in enumerate(words) if word][: 10 * HEAD_LINES]
    given = _stacked([symbols.decode(words[row]) for row in rows], puzzles.shape[1]).astype(int)
    if not (clues := puzzles[rows]).any():  # As with a formula's 0 and 1, the highest is missing.
        is_own = all(problems[row].rules for row in rows)
        has_top = any(symbols.SYMBOLS[problems[row].values] in words[row].upper() for row in rows)
        return 0 if is_own and not has_top and any("0" in words[row] for row in rows) else 1
    for first, proof in ((0, "0"), (2, symbols.SYMBOLS[1 + puzzles.max() :][:1])):
        kept = (given - (first - 1) == clues)[clues > 0]
        if kept.sum() * 2 > kept.size and any(proof in words[row].upper() for row in rows):
            return first
    return 1


def _columns(
    source: Source,
    has_header: bool,
    rows: Sequence[Row],
    sample: Sequence[Row],
    problem: Problem,
    column: str | None,
    needs_puzzles: bool,
) -> tuple[str | None, str]:
    """The puzzles' column, if there is one, and the predictions'."""
    name, keys = source.name, columns.keys(rows)
    listed = f"its columns: {', '.join(keys[:50])}"
    wanted = (column or "").lower()
    chosen = [key for key in keys if key.lower() == wanted]
    chosen = chosen or [key for key in keys if key.lower().startswith(f"{wanted}.")]
    chosen = chosen or [key for number, key in enumerate(keys, 1) if str(number) == wanted]
    if column is not None and not chosen:
        raise InputError(f"{name} has no column {column!r}; {listed}")
    others = [key for key in keys if key not in chosen and columns.role(key) in ("puzzle", None)]
    words = {key: columns.boards(sample, key, problem) for key in others}
    asked = columns.puzzles(source, words, problem) if needs_puzzles or keys[1:] else None
    if needs_puzzles and asked is None:  # Reading a column of damaged puzzles names the fault.
        damaged = (key for key in others if columns.kind(words[key], problem) == "damaged")
        if not (asked := next(filter(columns.role, others), None) or next(damaged, None)):
            raise InputError(f"{name} has no column of puzzles, so give --puzzles; {listed}")
    if problem.variables and {"solution", "variables"} <= set(keys):  # As `rmdc solve` writes.
        keys.remove("variables")
    if len(chosen) != 1:
        rest = [
            key for key in chosen or keys if key != asked and (needs_puzzles or key != "puzzle")
        ]
        chosen = _candidates(rest, sample, problem, has_header)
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


def _matched_by_clues(
    source: Source,
    rows: list[Row],
    sample: list[Row],
    asked: str | None,
    problem: Problem,
    test_set: Sequence[Batch] | None,
) -> tuple[np.ndarray, list[list[Row]]]:
    """The puzzles to grade, under one set of rules, and the rows of each."""
    puzzles = None if test_set else [bytes(problem.cells)] * len(rows)
    if asked is not None:
        first = symbols.first_value(columns.boards(sample, asked, problem), problem, source.name)
        puzzles = [fields.board(source, row, asked, problem, first) for row in rows]
    listed = [board.tobytes() for batch in test_set for board in batch.boards] if test_set else None
    wanted, groups = _matched(source, rows, puzzles, listed)
    return _stacked(wanted, problem.cells), groups


def _matched_by_labels(
    source: Source, rows: list[Row], test_set: Sequence[Batch], clues: str
) -> list[list[Row]]:
    """The rows of each puzzle, by whichever of its file, its name and its clues the rows give."""
    keys = columns.keys(rows)
    is_nested = len({b.file for b in test_set}) > len({PurePath(b.file).name for b in test_set})
    has_files, has_names = (any(getattr(b, part) for b in test_set) for part in ("file", "name"))

    def file(text: str) -> str:
        return str(PurePath(text)) if is_nested else PurePath(text).name

    def label(batch: Batch, board: np.ndarray) -> dict[str, str]:
        name = batch.name if has_names else batch.file
        return {"file": batch.file, "name": name, clues: symbols.to_text(board)}

    readers: dict[str, Any] = {
        "file": file if has_files else None,
        "name": str if has_names else file,
        clues: lambda text: (
            symbols.standard("".join(text.split())).replace("0", ".").upper().rstrip(".")
        ),
    }
    used = {key: reader for key, reader in readers.items() if reader and key in keys}
    if not all(isinstance(row.fields.get(clues), str | None) for row in rows):
        del used[clues]

    def key(labels: dict[str, Any]) -> tuple[str, ...]:
        # A spreadsheet's ' stands before text that is like a formula.
        texts = {part: str(labels.get(part) or "").lstrip("'").strip() for part in used}
        return tuple(used[part](text) for part, text in texts.items())

    listed = [key(label(batch, board)) for batch in test_set for board in batch.boards]
    is_telling = len(set(listed)) == len(listed)  # Otherwise a missing row would shift the others.
    if not is_telling and len(rows) != len(listed):
        raise _count_differs(source, len(rows), len(listed), "a name column")
    given = [key(row.fields) for row in rows]
    return _matched(source, rows, given, listed, are_samples=is_telling)[1]


def _matched(
    source: Source,
    rows: list[Row],
    puzzles: Sequence[Hashable] | None,
    test_set: list[Any] | None,
    are_samples: bool = False,
) -> tuple[list[Any], list[list[Row]]]:
    """The puzzles to grade, and the rows of each. If all come several times, those are samples."""
    if test_set is not None and puzzles is None:
        if len(test_set) != len(rows):
            raise _count_differs(source, len(rows), len(test_set), "a puzzle column")
        return test_set, [[row] for row in rows]
    left: dict[Hashable, collections.deque[Row]] = collections.defaultdict(collections.deque)
    for puzzle, row in zip(puzzles or (), rows, strict=True):
        left[puzzle].append(row)
    are_samples |= min(map(len, left.values())) > 1
    wanted = list(left if are_samples else puzzles or ())
    if test_set is not None:
        wanted = test_set
        are_samples &= len(set(wanted)) == len(wanted)
    groups = [
        [left[each].popleft() for _ in range(len(left[each]) if are_samples else bool(left[each]))]
        for each in wanted
    ]
    for puzzle in (puzzle for puzzle in left if left[puzzle]):
        fault = "has a prediction already" if puzzle in wanted else "is not in --puzzles"
        raise source.error(left[puzzle][0].line, f"this puzzle {fault}")
    return wanted, groups


def _count_differs(source: Source, rows: int, puzzles: int, column: str) -> InputError:
    return InputError(
        f"{source.name} has {rows:,} predictions for {puzzles:,} puzzles. Add {column}, or write "
        "`none` where a prediction is missing."
    )
