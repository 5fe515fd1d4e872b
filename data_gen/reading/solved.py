"""Reads solved boards of a problem that nobody has named, whose sizes come from the boards."""

import collections
import contextlib
import io
import itertools
import os
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from rmdc.data_gen import reading
from rmdc.data_gen.reading import cells, columns, graphs, records, symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.rules import own_rules
from rmdc.data_gen.reading.source import HEAD_LINES, Source, open_source
from rmdc.errors import InputError
from rmdc.kernels.problem import MAX_VALUES, Problem, all_different, sizes

MAX_CELLS = 1024
_NUMBER = r"[0-9]{1,2}(?:\.[0-9]*(?:e\+0[01])?)?(?![\w.])"
_LIST = re.compile(rf"(?<![\w.]){_NUMBER}(?:[\s,;|\[\]]++{_NUMBER})+")
_FROM_ONE = "a solved board has no blank, and its values count from 1"


def read_solved(
    source: str | os.PathLike[str] | ArrayLike, count: int | None = None, values: int | None = None
) -> Batch:
    """Returns full boards, under a problem of their sizes that has no rules.

    A table's solutions are read if it has them, and need not keep the clues.

    Args:
      source: A file, "-" for standard input, the boards as text, or integers `[board, ...]`.
      count: The cells of a board. By default, as many as most of the first boards have.
      values: By default, the highest value that more than a tenth of the first boards hold.
    """
    if not isinstance(source, str | os.PathLike):
        return _of_array(source, "the array", count, values)
    with open_source(source) as text:
        if text.array is not None and text.array.dtype.kind not in "SU":
            return _of_array(text.array, text.name, count, values)
        batches = own_rules(text, solutions=True)
        if batches is None:
            if graphs.matches(text) or not (sample := _sample(text)):
                raise InputError(f"{text.name} has no solved boards")
            count = _cells(text, sample) if count is None else count
            problem = _blank(text.name, count, _values(sample) if values is None else values)
            batches = reading.batches_of(text, problem, colours=None, solutions=True)
        found: list[Batch] = []
        for batch in batches:
            size = (count or batch.problem.cells, values or batch.problem.values)
            problem = found[0].problem if found else _blank(text.name, *size)
            found.append(_solutions(text, batch, problem))
    if not sum(len(batch.boards) for batch in found):
        raise InputError(f"{text.name} has no solved boards")
    return Batch.joined(found)


def _solutions(source: Source, batch: Batch, problem: Problem) -> Batch:
    boards = batch.boards if batch.solutions is None else batch.solutions
    got, wanted = (f"{p.cells} cells and {p.values} values" for p in (batch.problem, problem))
    if got != wanted:
        raise source.error(int(batch.lines[0]), f"expected a problem of {wanted}, got {got}")
    if not boards.all():
        row, cell = np.argwhere(boards == 0)[0]
        fault = f"cell {cell + 1} is 0 or blank" if boards[row].any() else "it has no solution"
        raise source.error(int(batch.lines[row]), f"{fault}; {_FROM_ONE}")
    return Batch(problem, boards, batch.lines, None)


def _of_array(given: ArrayLike, name: str, count: int | None, values: int | None) -> Batch:
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length") from None
    if array.dtype.kind not in "iuf" or array.ndim < 2 or not array.size:
        got = f"{array.dtype}{list(array.shape)}"
        raise InputError(f"{name} must hold numbers of shape [board, ...], got {got}")
    rows = array.reshape(len(array), -1)
    if count not in (None, rows.shape[1]):
        raise InputError(f"the boards of {name} have {rows.shape[1]} cells, not {count!r}")
    values = _values(rows[:HEAD_LINES].tolist()) if values is None else values
    problem = _blank(name, rows.shape[1], values)
    if (is_wrong := ~np.isin(rows, range(1, values + 1))).any():
        row, cell = np.argwhere(is_wrong)[0]
        fault = f"row {row + 1} has {rows[row, cell]} in cell {cell + 1}"
        raise InputError(f"{name}: {fault}; {_FROM_ONE}, here to {values}")
    return Batch(problem, rows.astype(np.uint8), np.arange(len(rows)) + 1, None)


def _blank(name: str, count: int, values: int) -> Problem:
    count, values = sizes(count, values)
    if not 2 <= count <= MAX_CELLS or values < 2:
        raise InputError(
            f"rules are learned on 2 to {MAX_CELLS:,} cells and 2 to {MAX_VALUES} values, but "
            f"{name} has {count:,} and {values}"
        )
    return all_different(count, values, [])


def _sample(source: Source) -> list[list[int]]:
    """The values in each of the first lines that has a board, or a row, of the usual size."""
    texts = [line.text for line in source.head]
    if source.records is not None:
        first = list(itertools.islice(source.records, HEAD_LINES))
        source.records, texts = itertools.chain(first, source.records), list(map(str, first))
    elif source.first_chunk and records.matches(source):  # JSON, whose lines need not be rows.
        with contextlib.suppress(InputError):  # The reader of the whole source reports it.
            start = Source("its start", io.BytesIO(source.first_chunk.data))
            rows = columns.table(start, None).sample
            texts = [str(row.fields).replace("'", "") for row in rows]
    found = list(filter(None, map(_longest_board, texts)))
    lengths = collections.Counter(len(board) for board in found)
    usual = max(lengths, key=lambda length: length * lengths[length], default=0)
    return [board for board in found if len(board) == usual]


def _longest_board(text: str) -> list[int]:
    """Of two boards as long, such as a puzzle and its solution, this takes the fuller."""
    words = [w for w in re.findall(r"[\w.+]+", text) if re.search("[1-9]", w) and "+" not in w]
    readings: list[Sequence[str]] = [*words, *(cells.words(m) for m in _LIST.findall(text))]
    if len(max(words, key=len, default="")) < 12 and not re.search("[a-z]{3}", text):
        readings.append(cells.split(text))
    boards = ([cells.value(cell) for cell in each] for each in readings)
    sound = [board for board in boards if board.count(symbols.INVALID) * 5 <= len(board)]
    return max(sound, key=lambda board: (len(board), -board.count(0)), default=[])


def _cells(source: Source, sample: list[list[int]]) -> int:
    """Short lines are a grid's rows if something parts them into squares."""
    width = len(sample[0])
    rows = [number for number, text in source.head if len(_longest_board(text)) == width]
    if width > MAX_VALUES or len(rows) < width or width < 2:
        return width
    if rows[width:] and rows[width] - rows[width - 1] > 1 and rows[1] - rows[0] == 1:
        return width * width
    is_whole = len(rows) % width == 0 or len(source.head) == HEAD_LINES
    distinct = [len(set(column)) for column in zip(*sample[:width], strict=True)]
    if is_whole and distinct.count(width) * 2 > width:
        raise InputError(
            f"{source.name} reads both as boards of {width} cells and as {width}x{width} grids. "
            f"Settle it with --cells={width} or --cells={width * width}"
        )
    return width


def _values(sample: Sequence[Iterable[float]]) -> int:
    """A stray symbol is then an error in its line, and no reason to give every cell more values."""
    highest = sorted(max((v for v in board if 0 < v <= MAX_VALUES), default=1) for board in sample)
    return int(highest[-1 - len(highest) // 10])
