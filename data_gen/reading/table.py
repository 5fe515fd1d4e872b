"""One puzzle a line: alone, or as a field of a table with any other columns.

Titles stand above the first puzzle. Below it every line is a puzzle, a comment or an error,
except that a title may come again, as in joined files or in "Puzzle 1", "Puzzle 2".
"""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from rmdc.data_gen.reading import cells, columns, symbols, uniform
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.columns import field_at
from rmdc.data_gen.reading.source import Line, Source, is_ignored
from rmdc.kernels.problem import Problem

_NUMBER = re.compile(r"[0-9.]+")


def read(source: Source, problem: Problem, solutions: bool) -> Iterator[Batch]:
    reader = _Reader(source, problem, solutions)
    for chunk in source.chunks:
        if reader.unfinished or b'"' in chunk.data:
            yield reader.batch(chunk.lines())
            continue
        batch, others = uniform.read(chunk, problem, reader.columns)
        if len(batch.lines) and reader.first_puzzle is None:
            reader.first_puzzle = int(batch.lines[0])
        if others:
            batch = Batch.joined([batch, reader.batch(others)])
            batch = batch.take(np.argsort(batch.lines, kind="stable"))
        yield batch
    if reader.unfinished:
        raise reader.open_quote(reader.unfinished)


class _Reader:
    """Reads line by line, and has the last word on every line that `uniform` leaves."""

    def __init__(self, source: Source, problem: Problem, solutions: bool):
        self.source, self.problem = source, problem
        found = columns.find(source, problem)
        self.columns = found if solutions else columns.Columns(found.delimiter, found.puzzle)
        self.titles: set[str] = set()
        self.header_width = 0
        self.first_puzzle: int | None = None
        self.unfinished: Line | None = None  # A row whose quoted field has not closed yet.

    def batch(self, lines: Iterable[Line]) -> Batch:
        boards, numbers, solutions = [], [], []
        has_solutions = self.columns.solution is not None
        for line, fields in self._rows(lines):
            puzzle = field_at(fields, self.columns.puzzle)
            if fault := symbols.fault(puzzle, self.problem):
                if self._is_title(line, fields):
                    continue
                hint = "" if self._has_board(line) else ". Start a line with # to skip it"
                raise self.source.error(line.number, f"the puzzle {fault}{hint}")
            self._check_alone(line, fields)
            self.first_puzzle = min(self.first_puzzle or line.number, line.number)
            boards.append(symbols.decode(puzzle))
            numbers.append(line.number)
            solution = field_at(fields, self.columns.solution)
            if solution and (fault := symbols.fault(solution, self.problem)):
                raise self.source.error(line.number, f"the solution {fault}")
            if has_solutions:
                solutions.append(symbols.decode(solution) or bytes(self.problem.cells))
        return Batch.from_bytes(self.problem, boards, numbers, solutions if has_solutions else None)

    def open_quote(self, line: Line) -> Exception:
        return self.source.error(line.number, 'a quote (") opens here and does not close')

    def _rows(self, lines: Iterable[Line]) -> Iterator[tuple[Line, list[str]]]:
        for line in lines:
            if self.unfinished:
                if self._is_puzzle(line) or len(self.unfinished.text) > csv.field_size_limit():
                    raise self.open_quote(self.unfinished)
                line = Line(self.unfinished.number, f"{self.unfinished.text} {line.text}")
                self.unfinished = None
            if is_ignored(line.text):
                continue
            try:
                fields = self.columns.split(line.text)
            except csv.Error:
                self.unfinished = line
                continue
            if any(fields):
                yield line, fields

    def _is_puzzle(self, line: Line) -> bool:
        try:
            fields = self.columns.split(line.text)
        except csv.Error:
            return False
        closes_quote = line.text.count('"') % 2
        return not closes_quote and not symbols.fault(
            field_at(fields, self.columns.puzzle), self.problem
        )

    def _has_board(self, line: Line) -> bool:
        return any(columns.resembles_board(word, self.problem) for word in cells.words(line.text))

    def _check_alone(self, line: Line, fields: list[str]) -> None:
        """Two lines that ran together must not lose the second puzzle."""
        if self.columns.delimiter is None and not self.header_width:
            others = [f for f in fields if "." in f or "0" in f if len(f) == self.problem.cells]
            if sum(not symbols.fault(field, self.problem) for field in others) > 1:
                raise self.source.error(line.number, "there are two puzzles on this line")

    def _is_title(self, line: Line, fields: list[str]) -> bool:
        if cells.is_rule(line.text) or not cells.words(line.text):
            return True
        field = field_at(fields, self.columns.puzzle)
        if self._has_board(line) or (len(field) == self.problem.cells > 25 and " " not in field):
            return False
        pattern = re.sub(r"[0-9]+", "0", " ".join(fields).strip().lower())
        if self.first_puzzle is not None and self.first_puzzle < line.number:
            return pattern in self.titles
        if columns.named(fields, columns.PUZZLE_NAMES) and not any(map(_NUMBER.fullmatch, fields)):
            self.header_width = len(fields)
        elif self._is_row(line, fields):
            return False
        self.titles.add(pattern)
        return True

    def _is_row(self, line: Line, fields: list[str]) -> bool:
        """Whether a line above the first puzzle is a row of the table, with its puzzle ruined."""
        below = (other for other in self.source.head if other.number > line.number)
        for other in itertools.takewhile(lambda other: not self._has_board(other), below):
            if columns.named(cells.words(other.text), columns.PUZZLE_NAMES):
                return False  # The table starts at that header.
        has_number = any(map(_NUMBER.fullmatch, fields))
        is_delimited = self.columns.delimiter is not None and len(fields) > 1
        has_words = re.search(r"[^\W\d]{2}", line.text) is not None
        return len(fields) == self.header_width or (has_number and (is_delimited or not has_words))
