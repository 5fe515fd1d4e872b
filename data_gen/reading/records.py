"""JSON: an array of puzzles or one a line, each a string or an object as `rmdc solve` writes."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from rmdc.data_gen.reading import columns, layout, symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.source import MAX_LINE_BYTES, Source, is_ignored
from rmdc.kernels.problem import Problem

_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*("[^"]{16}|\]\s*$)')
_BETWEEN = re.compile(r"[\s,\[\]]*")
_BATCH = 4096


def matches(source: Source) -> bool:
    return _OPENING.match("\n".join(line.text for line in source.head[:3])) is not None


def read(source: Source, problem: Problem | None, solutions: bool) -> Iterator[Batch]:
    records = _records(source)
    has_solutions = None
    while some := list(itertools.islice(records, _BATCH)):
        lines = [line for line, _ in some]
        puzzles = [_field(record, columns.PUZZLE_NAMES) for _, record in some]
        answers = [
            _field(record, columns.SOLUTION_NAMES) if solutions else "" for _, record in some
        ]
        lengths = sorted(map(len, puzzles))
        problem = layout.nearest(layout.candidates(problem), lengths[len(lengths) // 2])
        for line, puzzle, answer in zip(lines, puzzles, answers, strict=True):
            if fault := symbols.fault(puzzle, problem):
                raise source.error(line, f"the puzzle {fault}")
            if answer and (fault := symbols.fault(answer, problem)):
                raise source.error(line, f"the solution {fault}")
        has_solutions = any(answers) if has_solutions is None else has_solutions
        given = [symbols.decode(answer) or bytes(problem.cells) for answer in answers]
        boards = [symbols.decode(puzzle) for puzzle in puzzles]
        yield Batch.from_bytes(problem, boards, lines, given if has_solutions else None)


def _field(record: dict[str, Any], names: tuple[str, ...]) -> str:
    values = list(record.values())
    return next((_text(values[i]) for i in columns.named(list(record), names)), "")


def _text(board: Any) -> str:
    """A board as symbols, from a string or from lists of numbers."""
    if isinstance(board, list):
        return "".join(
            _symbol(item) if not isinstance(item, list) else _text(item) for item in board
        )
    return "" if board is None else str(board).strip()


def _symbol(cell: Any) -> str:
    if isinstance(cell, int):
        return symbols.SYMBOLS[cell] if 0 <= cell < len(symbols.SYMBOLS) else "?"
    return str(cell or ".")


def _records(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each string or object with its line, holding no more than a chunk and one record."""
    decoder = json.JSONDecoder(parse_int=lambda digits: int(digits) if len(digits) < 3 else digits)
    text, line, failure = "", 0, ""
    for chunk in source.chunks:
        more = "".join("\n" if is_ignored(each) else each + "\n" for _, each in chunk.lines())
        text, line, at, failure = text + more, line or chunk.first_line, 0, ""
        while (start := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            try:
                record, end = decoder.raw_decode(text, start)
            except RecursionError:
                raise source.error(line, "this JSON is nested too deeply") from None
            except json.JSONDecodeError as error:
                failure = f"not valid JSON: {error.msg}"
                if error.pos < len(text):
                    raise source.error(line + text.count("\n", at, error.pos), failure) from None
                break  # The record goes on in the next chunk.
            line += text.count("\n", at, start)
            yield line, record if isinstance(record, dict) else {"puzzle": record}
            line += text.count("\n", start, end)
            at = end
        line, text = line + text.count("\n", at, start), text[start:]
        if len(text) > MAX_LINE_BYTES:
            raise source.error(line, f"a record may have {MAX_LINE_BYTES:,} characters")
    if failure:
        raise source.error(line, "the file ends inside the record that starts here")
