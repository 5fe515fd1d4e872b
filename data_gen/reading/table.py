"""Puzzles in a table: one in each row, alone or beside any other fields."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from rmdc.data_gen.reading import columns, fields, symbols, uniform
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.rows import Row, Table
from rmdc.kernels.problem import Problem

_BATCH = 4096


def read(table: Table, problem: Problem, solutions: bool) -> Iterator[Batch]:
    source = table.source
    words = {key: columns.boards(table.sample, key, problem) for key in columns.keys(table.sample)}
    puzzle, solution, first = _columns(table, words, problem)
    solution = solution if solutions else None

    def batch(rows: Iterable[Row]) -> Batch:
        boards, lines, given = [], [], []
        for row in rows:
            boards.append(fields.board(source, row, puzzle, problem, first))
            lines.append(row.line)
            if table.is_text and len(row.fields) > 1:
                _check_alone(table, row, puzzle, problem)
            if solution and row.fields.get(solution):
                given.append(fields.board(source, row, solution, problem, first, "solution"))
            elif solution:
                given.append(bytes(problem.cells))
        return Batch.from_bytes(problem, boards, lines, given if solution else None)

    places = {key: at for at, key in enumerate([*table.header, *list(words)[len(table.header) :]])}
    is_plain = table.is_text and first == 1 and "-1" not in words and len(table.header) < 16
    if not (is_plain and puzzle in places):
        while some := list(itertools.islice(table, _BATCH)):
            yield batch(some)
        return
    where = uniform.Columns(table.delimiter, places[puzzle], places.get(solution or ""))
    for chunk in source.chunks:
        if b'"' in chunk.data:
            yield batch(table.parse(chunk.lines()))
            continue
        found, others = uniform.read(chunk, problem, where)
        if others:
            found = Batch.joined([found, batch(table.parse(others))])
            found = found.take(np.argsort(found.lines, kind="stable"))
        yield found


def _columns(
    table: Table, words: dict[str, list[str]], problem: Problem
) -> tuple[str, str | None, int]:
    """The column of the puzzles, that of the solutions if there is one, and the lowest value."""
    found = columns.puzzles(table.source, words, problem)
    first = symbols.first_value(words.get(found or "", []), problem, table.source.name)
    kinds = {
        key: columns.kind([symbols.standard(word, first) for word in column], problem)
        for key, column in words.items()
    }
    for key, column in words.items():
        is_map = columns.name_words(key) == ["region"] and len(column[0]) == problem.cells
        if is_map and problem.is_sudoku9:
            fault = "a column of regions is not read; use --regions"
            raise table.source.error(table.sample[0].line, fault)
    keyed = [key for key in kinds if columns.role(key) in ("key", "solution", "output")]
    named = [key for key in table.header or kinds if columns.role(key) == "puzzle"]
    damaged, full = (
        [key for key in kinds if kinds[key] == kind and not columns.role(key)]
        for kind in ("damaged", "full")
    )
    keyed = [key for kind in ("full", "damaged", "empty") for key in keyed if kinds[key] == kind]
    puzzle = found or [*damaged, *named, *full, *keyed, *kinds, "1"][0]
    return puzzle, next((key for key in keyed + full if key != puzzle), None), first


def _check_alone(table: Table, row: Row, key: str, problem: Problem) -> None:
    """Lines that ran together, or a stray quote that joins them, must not lose a puzzle."""
    for other, text in row.fields.items():
        if other == key or len(text) < problem.cells:
            continue
        if table.delimiter is None:
            if not (table.header or symbols.fault(text, problem)) and symbols.has_blank(text):
                raise table.source.error(row.line, "there are two puzzles on this line")
        elif "\n" in text:
            for line in text.split("\n")[1:]:
                inner = dict(zip(row.fields, line.split(table.delimiter), strict=False))
                if len(inner) > 1 and not symbols.fault(inner.get(key, "").strip(), problem):
                    raise table.source.error(row.line, 'a quote (") opens here and does not close')
