"""Decides from a source's first lines which problem it holds, and how its boards are laid out.

Each line votes for the reading that it fits best, and the majority wins. The readers then hold
every line to that reading, so a damaged line is an error rather than a change of format.
"""

import collections
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from rmdc.data_gen.reading import cells, symbols
from rmdc.data_gen.reading.source import HEAD_LINES, Source
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem, sudoku

SIDES = (4, 6, 9, 16, 25)
TWO_SIZES = (
    "reads equally well as 4x4 puzzles, one a line, and as 16x16 grids. "
    "Settle it with --problem=sudoku4 or --problem=sudoku16"
)


class Layout(NamedTuple):
    problem: Problem
    width: int | None  # Cells in a row of a grid, or None for a table with a board in one field.


def side_of(problem: Problem) -> int | None:
    """Returns the side of a problem that can be drawn as a square."""
    side = math.isqrt(problem.cells)
    return side if side * side == problem.cells and side > 1 else None


def candidates(problem: Problem | None) -> list[Problem]:
    return [problem] if problem else [sudoku(side) for side in SIDES]


def nearest(problems: Sequence[Problem], length: int) -> Problem:
    return min(problems, key=lambda problem: abs(math.log(max(length, 1) / problem.cells)))


def detect(source: Source, problem: Problem | None) -> Layout:
    problems = candidates(problem)
    rows = [line.text for line in source.head if not cells.is_rule(line.text)]
    if sum(map(_has_pencil_marks, rows)) * 2 > len(rows):
        raise InputError(f"{source.name} has several digits in a cell: {symbols.PENCIL_MARKS}")
    votes: collections.Counter[Layout] = collections.Counter()
    undecided = []
    for text in rows:
        fitting = _layouts(text, problems)
        if len(fitting) == 1:
            votes[fitting[0]] += len(text)  # A short title says less than a board.
        elif fitting:
            undecided.append(fitting)
    if 16 * len(undecided) > votes.total():
        fills_grids = len(undecided) % 16 == 0 or len(source.head) == HEAD_LINES
        if fills_grids and not any(votes[layout] for layout in undecided[0]):
            raise InputError(f"{source.name} {TWO_SIZES}")
        return max(undecided[0], key=votes.__getitem__)
    if votes:
        return votes.most_common(1)[0][0]
    if not rows:
        raise InputError(f"{source.name} has no puzzles")
    number, text = next(line for line in source.head if line.text == rows[0])
    raise source.error(
        number, f"expected a puzzle or a row of a grid, got {symbols.quoted(text.strip())}"
    )


def sizes_of_sixteen(values: Sequence[int]) -> tuple[bool, bool]:
    """Says whether 16 cells could be a 4x4 board, and whether a row of a 16x16 one."""
    clues = [value for value in values if value]
    repeats = len(set(clues)) < len(clues)
    return repeats or max(clues, default=0) <= 4, not repeats


def _has_pencil_marks(text: str) -> bool:
    marks = re.findall(r"[^\s|:*]+", text)
    rise = all(mark and re.fullmatch("1?2?3?4?5?6?7?8?9?", mark) for mark in marks)
    return len(marks) in (9, 81) and rise and len(set(map(len, marks))) > 1


def _layouts(text: str, problems: list[Problem]) -> list[Layout]:
    """The readings that one line fits best: none for a title, and two only for 16 cells."""
    words = cells.words(text)
    if len(problems) == 1 and any(
        not symbols.fault(symbols.standard(word), problems[0]) for word in words
    ):
        return [Layout(problems[0], None)]
    length = max(map(symbols.apparent_length, words), default=0)
    table = Layout(nearest(problems, length), None)
    if length == table.problem.cells > 16:
        return [table]

    row = cells.split(text)
    values = [cells.value(cell) for cell in row]

    def fits(problem: Problem) -> bool:
        return any(row) and sum(value <= problem.values for value in values) * 3 >= len(row) * 2

    if len(row) == 16 and len(problems) > 1 and fits(sudoku(16)):
        small = Layout(sudoku(4), None if 16 in map(len, words) else 16)
        both = (small, Layout(sudoku(16), 16))
        return [layout for layout, ok in zip(both, sizes_of_sixteen(values), strict=True) if ok]

    grids = [
        Layout(problem, width)
        for problem in reversed(problems)  # On a tie, a row of 16x16 rather than all of 4x4.
        for width in (side_of(problem), problem.cells)
        if width and fits(problem)
    ]
    exact = [layout for layout in grids if layout.width == len(row)]
    is_long = length >= min(12, table.problem.cells)
    if length == table.problem.cells or (is_long and not exact):
        return [table]
    if len(row) < 3:
        return []
    return sorted(grids, key=lambda layout: abs((layout.width or 0) + 0.4 - len(row)))[:1]
