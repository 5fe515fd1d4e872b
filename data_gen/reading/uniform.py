"""The fast path of `table`: takes the plainly sound lines of a chunk at once, with NumPy."""

from typing import NamedTuple

import numpy as np

from rmdc.data_gen.reading import symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.source import Chunk, Line
from rmdc.kernels.problem import Problem

_NEWLINE = ord("\n")


class Columns(NamedTuple):
    delimiter: str | None
    puzzle: int
    solution: int | None


def read(chunk: Chunk, problem: Problem, columns: Columns) -> tuple[Batch, list[Line]]:
    """Returns the lines that need no judgement, and all the others. The chunk has no quotes."""
    data, ends = chunk.data, chunk.ends
    # Padding lets a field at the very end be cut out at full length.
    codes = np.frombuffer(data + b"\n" * (problem.cells + 1), np.uint8)
    starts = np.concatenate([[0], ends[:-1] + 1])
    delimiter = ord(columns.delimiter or " ")
    has_later_column = columns.puzzle or columns.solution is not None
    delimiters = np.flatnonzero(codes == delimiter) if has_later_column else ends[:0]
    delimiters = np.append(delimiters, len(data) - 1)

    def column(index: int) -> tuple[np.ndarray, np.ndarray]:
        at = starts
        if index:
            before = np.searchsorted(delimiters, starts) + index - 1
            at = delimiters.take(before, mode="clip") + 1
        fields = symbols.windows(codes, problem.cells)[at].view(np.uint8).reshape(len(at), -1)
        is_float = problem.cells == 16 and (fields[:, -2:] == tuple(b".0")).all(axis=1)
        boards, is_board = _decode(fields, problem)
        is_board &= np.logical_not(is_float)
        after = codes[at + problem.cells]
        return boards, is_board & (at < ends) & ((after == delimiter) | (after == _NEWLINE))

    boards, sound = column(columns.puzzle)
    solutions = None
    if columns.solution is not None:
        solutions, has_solution = column(columns.solution)
        sound &= has_solution
    if has_later_column:  # The line could be a comment.
        sound &= ~np.isin(codes[starts], list(b"#/ \t")) & (codes[starts] < 128)
    if columns.delimiter is None:  # Words need judgement, unless they are a short note.
        sound &= (ends - starts < 2 * problem.cells) & (not has_later_column)

    batch = Batch(problem, boards, chunk.first_line + np.arange(len(starts)), solutions)
    others = [
        Line(chunk.first_line + i, data[starts[i] : ends[i]].decode())
        for i in np.flatnonzero(~sound).tolist()
    ]
    return (batch.take(sound) if others else batch), others


def _decode(fields: np.ndarray, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The fields' values, and which fields are boards. Overwrites `fields`."""
    if problem.values > 9:
        boards = symbols.decode_array(fields)
        has_two_blanks = (fields == ord(".")).any(axis=1) & (fields == ord("0")).any(axis=1)
        return boards, (boards.max(axis=1) <= problem.values) & ~has_two_blanks
    is_clue = (fields != ord(".")).view(np.uint8)
    boards = np.subtract(fields, np.uint8(ord("0")), out=fields)
    boards *= is_clue
    if boards.max() <= problem.values:  # The usual case, and far quicker than a maximum by row.
        return boards, np.ones(len(boards), bool)
    return boards, boards.max(axis=1) <= problem.values
