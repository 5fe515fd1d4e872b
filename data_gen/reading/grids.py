"""Boards written cell by cell: plain or boxed grids, and ranges from a spreadsheet.

Titles may stand between grids, and rules and blank lines anywhere.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rmdc.data_gen.reading import cells, symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.source import HEAD_LINES, Line, Source, is_ignored
from rmdc.kernels.problem import Problem

_BATCH_CELLS = 1 << 17


class _Row(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool


def read(source: Source, problem: Problem, width: int) -> Iterator[Batch]:
    reader = _Reader(source, problem, width)
    grids = reader.grids()
    sample = list(itertools.islice(grids, HEAD_LINES))
    words = ["".join(map(cells.symbol, reader.written(grid))) for grid in sample]
    first = symbols.first_value(words, problem, source.name)
    boards = ((reader.board(grid, first), grid[0].line) for grid in itertools.chain(sample, grids))
    while some := list(itertools.islice(boards, max(1, _BATCH_CELLS // problem.cells))):
        yield Batch.from_bytes(problem, *zip(*some, strict=True))


def _puzzle_sections(lines: Iterable[Line]) -> Iterator[Line]:
    """SadMan Sudoku saves the state of play and its options in sections beside the [Puzzle]."""
    section = "[puzzle]"
    for line in lines:
        if re.fullmatch(r"\[[A-Za-z ]{4,}\]", line.text.strip()):
            section = line.text.strip().lower()
        if section == "[puzzle]":
            yield line


class _Reader:
    def __init__(self, source: Source, problem: Problem, width: int):
        self.source, self.problem, self.width = source, problem, width
        self.height = problem.cells // width
        drawn = (cells.split(line.text) for line in source.head if not cells.is_rule(line.text))
        rows = list(filter(self._is_whole_row, drawn))
        self.marks = symbols.OTHER_BLANKS.intersection(itertools.chain(*rows))
        # Only where blanks are not written out can an empty row be part of a grid.
        self.has_empty_rows = self.height > 1 and not any(
            sum(map(bool, row)) == width and any(cell and not cells.value(cell) for cell in row)
            for row in rows
        )

    def grids(self) -> Iterator[list[_Row]]:
        for is_title, run in itertools.groupby(self._rows(), lambda row: row is None):
            if not is_title:
                rows = (row for row in run if row)
                yield from self._placed(list(rows)) if self.has_empty_rows else self._stacked(rows)

    def written(self, grid: list[_Row]) -> list[str]:
        start, empty = self._first_column(grid), [""] * self.width
        rows = (row.cells[start : start + self.width] if any(row.cells) else empty for row in grid)
        return list(itertools.chain.from_iterable(rows))

    def board(self, grid: list[_Row], first: int) -> bytes:
        written = self.written(grid)
        word = symbols.standard("".join(map(cells.symbol, written)), first)
        board = symbols.decode(word)
        if fault := symbols.fault(word, self.problem):
            for at in (at for at, value in enumerate(board) if value > self.problem.values):
                found = f"column {at % self.width + 1} has {symbols.quoted(written[at])}"
                line = grid[at // self.width].line
                raise self.source.error(line, f"{found}; {symbols.allowed(self.problem)}")
            raise self.source.error(grid[0].line, f"the grid {fault}")
        return board

    def _rows(self) -> Iterator[_Row | None]:
        """The source's rows, and None for each title."""
        after_gap = False
        preamble, head = self._preamble(), self.source.head
        # pandas numbers a grid's columns and, by default, its rows.
        top, numbers = cells.split(head[0].text), list(map(str, range(self.width)))
        has_index = top == ["", *numbers]
        if has_index or (top == numbers and len(head) == self.height + 1 > 2):
            preamble = [head[0].number]
        lines = self.source.lines()
        if any(line.text.strip().lower() in ("[puzzle]", "[state]") for line in self.source.head):
            lines = _puzzle_sections(lines)
        for number, text in lines:
            row = cells.split(text)[has_index:]
            is_empty = not any(row) and not (self.has_empty_rows and len(row) >= self.width)
            if is_ignored(text) or is_empty or number in preamble:
                after_gap = True
            elif cells.is_rule(text) and not (len(row) == self.width and {*row} <= self.marks):
                continue
            elif self._is_title(text, row):
                yield None
            else:
                if any(row) and not self._is_whole_row(row):
                    hint = symbols.lost_zeros_hint(text.strip(), self.width)
                    raise self.source.error(
                        number,
                        f"the row {symbols.quoted(text.strip())} has {len(row)} cells, expected "
                        f"{self.width}{hint}. For another size of board, give --problem",
                    )
                yield _Row(number, row, after_gap)
                after_gap = False

    def _preamble(self) -> list[int]:
        """The two lines that open an `inst*.txt` file: the box size, and a number to skip."""
        lines = self.source.head[:2]
        numbers = [line.text.strip(' \t,;"') for line in lines]
        if len(lines) == 2 and all(re.fullmatch("-?[0-9]{1,3}", number) for number in numbers):
            return [line.number for line in lines if int(numbers[0]) ** 2 == self.width]
        return []

    def _is_title(self, text: str, row: list[str]) -> bool:
        valid = sum(cells.value(cell) <= self.problem.values for cell in row if cell)
        has_cells = len(row) >= self.width and valid * 3 >= sum(map(bool, row)) * 2 and "" in row
        if has_cells or valid * 3 >= self.width * 2:
            return False
        if any(symbols.apparent_length(word) >= self.width for word in cells.words(text)):
            return False
        return re.search(r"[^\W\d]{2}", text) is not None or (valid == 0 and "" not in row)

    def _is_whole_row(self, row: list[str]) -> bool:
        """Whether the row is as wide as a grid, but for empty columns around it."""
        filled = [column for column, cell in enumerate(row) if cell]
        return bool(filled) and filled[-1] - filled[0] < self.width <= len(row)

    def _stacked(self, rows: Iterable[_Row]) -> Iterator[list[_Row]]:
        """Cuts rows into grids. A paragraph may be part of a grid or several, but not both."""
        grid: list[_Row] = []
        for row in rows:
            if len(grid) == self.height:
                gaps = [index for index, each in enumerate(grid) if index and each.after_gap]
                if gaps and not row.after_gap:
                    raise self._wrong_height(grid[: gaps[-1]])
                yield grid
                grid = []
            grid.append(row)
        if len(grid) < self.height:
            raise self._wrong_height(grid)
        yield grid

    def _placed(self, rows: list[_Row]) -> Iterator[list[_Row]]:
        """As `_stacked`, where an empty row may be part of a grid or stand between two."""
        filled = [any(row.cells) for row in rows]
        # ways[i] counts, up to 2, the ways to cover the filled rows from i on with whole grids.
        ways = [0] * len(rows) + [1] + [0] * self.height
        for i in reversed(range(len(rows))):
            starting_here = ways[i + self.height] if any(filled[i : i + self.height]) else 0
            ways[i] = min(2, starting_here + (0 if filled[i] else ways[i + 1]))
        if not ways[0]:
            yield from self._stacked(rows)  # Names the grid that is short.
        kept, i = [], 0
        while i < len(rows):
            if filled[i] or not ways[i + 1]:
                kept += rows[i : i + self.height]
                i += self.height
            elif ways[i + self.height] and any(filled[i : i + self.height]):
                raise self.source.error(
                    rows[i].line,
                    "cannot tell whether this empty row belongs to the grid below; "
                    "write 0 in a cell of each empty row that belongs to a grid",
                )
            else:
                i += 1
        yield from self._stacked(kept) if kept else ()

    def _first_column(self, grid: list[_Row]) -> int:
        rows = [row.cells for row in grid if any(row.cells)]
        if all(len(row) == self.width for row in rows):
            return 0
        filled = [column for row in rows for column, cell in enumerate(row) if cell]
        first = max(0, max(filled) + 1 - self.width)
        last = min(min(filled), min(map(len, rows)) - self.width)
        if first != last:
            raise self.source.error(
                grid[0].line,
                f"cannot tell which {self.width} of {max(map(len, rows))} columns hold the grid "
                "that starts here; remove the others",
            )
        return first

    def _wrong_height(self, grid: list[_Row]) -> Exception:
        return self.source.error(
            grid[0].line,
            f"the grid that starts here ends on line {grid[-1].line}, after {len(grid)} of its "
            f"{self.height} rows",
        )
