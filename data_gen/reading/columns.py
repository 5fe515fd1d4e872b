"""Finds a table's delimiter, and which of its columns hold the puzzles and the solutions."""

import collections
import csv
import dataclasses
import re

from rmdc.data_gen.reading import cells, symbols
from rmdc.data_gen.reading.source import Line, Source
from rmdc.kernels.problem import Problem

PUZZLE_NAMES = ("puzzle", "question", "quiz", "quizze", "sudoku", "board", "grid", "input")
SOLUTION_NAMES = ("solution", "answer", "solved", "target", "output")
_DELIMITERS = ",;\t|:"
_PADDING = " \t'\"="  # Spreadsheets keep digits as text with '003 and ="003".


@dataclasses.dataclass(frozen=True)
class Columns:
    delimiter: str | None  # None: words, between any separators. Then columns may count from -1.
    puzzle: int = 0
    solution: int | None = None

    def split(self, text: str) -> list[str]:
        """Raises csv.Error for a quoted field that goes on in the next line."""
        if self.delimiter is None:
            return cells.words(text)
        if '"' not in text:
            fields = text.split(self.delimiter)
        else:
            # An open quote swallows the sentinel row.
            rows = list(csv.reader([text, "."], delimiter=self.delimiter, skipinitialspace=True))
            if len(rows) < 2:
                raise csv.Error("open quote")
            fields = rows[0]
        return [field.strip(_PADDING) for field in fields]


def field_at(fields: list[str], column: int | None) -> str:
    return fields[column] if column is not None and -len(fields) <= column < len(fields) else ""


def named(fields: list[str], names: tuple[str, ...]) -> list[int]:
    """The columns of a header that have one of `names`, the first name first."""
    found = [field.strip().lower().removesuffix("s") for field in fields]
    return [found.index(name) for name in names if name in found]


def resembles_board(word: str, problem: Problem) -> bool:
    is_long = symbols.apparent_length(word) >= max(min(12, problem.cells), problem.cells // 4)
    return is_long or not symbols.fault(word, problem)


def find(source: Source, problem: Problem) -> Columns:
    """Goes by the header where there is one, and else by which boards have blanks."""
    lines = [
        line
        for line in source.head
        if any(resembles_board(word, problem) for word in cells.words(line.text))
    ]
    if not lines:
        return Columns(None)
    columns = Columns(_delimiter(lines, problem))
    rows = _split_all(columns, lines)
    titles = _split_all(columns, [line for line in source.head if line < lines[0]])
    header = next((row for row in titles[::-1] if named(row, PUZZLE_NAMES + SOLUTION_NAMES)), [])

    maps = [field_at(rows[0], i) for i in named(header, ("region",))]
    if problem.is_sudoku9 and problem.cells in map(len, maps):
        raise source.error(lines[0].number, "a column of regions is not read; use --regions")

    indices = range(max(map(len, rows), default=1))
    if columns.delimiter is None and _aligned_right(rows, problem):
        indices, header = range(-len(indices), 0), []
    kinds = {i: _kind([field_at(row, i) for row in rows], problem) for i in indices}
    solutions = [i for i in named(header, SOLUTION_NAMES) if i in kinds]

    def of_kind(kind: str) -> list[int]:
        return [i for i in kinds if kinds[i] == kind and i not in solutions]

    by_name = named(header, PUZZLE_NAMES)
    by_content = of_kind("open") or of_kind("damaged") or of_kind("full")
    holds_boards = [i for i in by_name if kinds.get(i) in ("open", "damaged", "full")]
    if not holds_boards and len(of_kind("open")) > 1:
        first, second = (i % len(indices) + 1 for i in of_kind("open")[:2])
        raise source.error(
            lines[0].number,
            f"columns {first} and {second} both hold boards with blanks; put one puzzle on a "
            "line, or add a header that names one column `puzzle`",
        )
    puzzle = (holds_boards or by_content or by_name or solutions or [0])[0]
    solution = next((i for i in solutions + of_kind("full") if i != puzzle), None)
    if solution is not None and kinds[solution] not in ("full", "empty", "damaged"):
        solution = None
    return Columns(columns.delimiter, puzzle, solution)


def _delimiter(lines: list[Line], problem: Problem) -> str | None:
    """The delimiter that most often stands next to a board."""
    votes: collections.Counter[str | None] = collections.Counter()
    for _, text in lines:
        word = max(
            (word for word in cells.words(text) if resembles_board(word, problem)),
            key=symbols.apparent_length,
        )
        before, _, after = text.partition(word)
        neighbours = after.lstrip(" '\"")[:1] + before.rstrip(" '\"=")[-1:]
        votes[next((mark for mark in neighbours if mark in _DELIMITERS), None)] += 1
    return votes.most_common(1)[0][0]


def _split_all(columns: Columns, lines: list[Line]) -> list[list[str]]:
    rows = []
    for line in lines:
        try:
            rows.append(columns.split(line.text))
        except csv.Error:
            rows.append(columns.split(line.text.replace('"', "")))
    return rows


def _aligned_right(rows: list[list[str]], problem: Problem) -> bool:
    """Whether labels of several words shift the boards, which keep their place from the end."""
    places = [
        (i, i - len(row))
        for row in rows
        for i in [i for i, word in enumerate(row) if not symbols.fault(word, problem)][:1]
    ]
    return len({left for left, _ in places}) > 1 and len({right for _, right in places}) == 1


def _kind(fields: list[str], problem: Problem) -> str:
    """What most of a column holds: "open", "full" or "damaged" boards, "other", or "empty"."""

    def kind(field: str) -> str:
        if not symbols.fault(field, problem):
            return "open" if re.search("[.0]", field) else "full"
        is_near = problem.cells / 2 < symbols.apparent_length(field) < problem.cells * 1.5
        return "damaged" if is_near else "other"

    votes = collections.Counter(kind(field) for field in fields if field)
    if votes["open"] and votes["open"] + votes["full"] > votes["damaged"] + votes["other"]:
        return "open" if votes["open"] * 4 > votes["full"] else "full"
    return votes.most_common(1)[0][0] if votes else "empty"
