"""Reads puzzles as people keep them. Importing this needs no JAX.

>>> read_all("3102200002100320").boards.shape
(1, 16)
"""

import os
from collections.abc import Iterator

import numpy as np

from rmdc.data_gen.reading import arrays, columns, graphs, grids, layout, table
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.rules import ANY_GRAPH, chosen_problem
from rmdc.data_gen.reading.source import Source, open_source
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

__all__ = ["Batch", "chosen_problem", "read_all", "read_puzzles"]


def read_puzzles(
    source: str | os.PathLike[str],
    problem_name: str | Problem | None = None,
    *,
    colours: int | None = None,
    solutions: bool = True,
) -> Iterator[Batch]:
    """Streams the puzzles of one source, in order, in batches that share a problem.

    Args:
      source: A path, "-" for standard input, or the text of the puzzles.
      problem_name: A name or a `Problem`. By default, Sudoku of the size that the boards have.
      colours: How many colours a DIMACS graph gets. A graph is one puzzle.
      solutions: Whether to read a solution column. Its boards must be full and keep the clues.

    Raises:
      InputError: At a line that cannot be read, or if there is no puzzle at all.
    """
    problem = chosen_problem(problem_name, colours=colours)
    with open_source(source) as text:
        count = 0
        for batch in _batches(text, problem, colours, solutions):
            _check_solutions(text, batch)
            if len(batch.boards):
                count += len(batch.boards)
                yield batch
        if not count:
            raise InputError(f"{text.name} has no puzzles")


def read_all(
    source: str | os.PathLike[str],
    problem_name: str | Problem | None = None,
    *,
    colours: int | None = None,
    solutions: bool = True,
) -> Batch:
    """Returns all the puzzles of one source in one batch. `read_puzzles` has the arguments."""
    batches = read_puzzles(source, problem_name, colours=colours, solutions=solutions)
    return Batch.joined(list(batches))


def _batches(
    source: Source, problem: Problem | None, colours: int | None, solutions: bool
) -> Iterator[Batch]:
    if problem is ANY_GRAPH or graphs.matches(source):
        if problem not in (None, ANY_GRAPH):
            raise InputError(f"{source.name} is a graph, so it takes no --problem or --regions")
        return iter([graphs.read(source, colours, solutions)])
    if colours is not None and problem is None:
        raise InputError(f"--colours is for DIMACS graphs, and {source.name} is not one")
    if source.array is not None and source.array.dtype.kind not in "SU":
        return iter([arrays.read(source.array, problem, source.name)[0]])
    rows = columns.table(source, problem)
    likeliest, count = columns.likeliest(rows.sample[:10], problem)
    # Rows of 16 cells with no header may as well be those of a 16x16 grid.
    is_table = count * 2 > len(rows.sample[:10]) and (likeliest.cells > 16 or bool(rows.header))
    is_table |= likeliest.cells > 25 and len(rows.header) >= likeliest.cells
    if rows.is_text and not is_table:
        likeliest, width = layout.detect(source, problem)
        if width:
            return grids.read(source, likeliest, width)
    if rows.is_text and not problem:
        rows = columns.table(source, likeliest)
    return table.read(rows, likeliest, solutions)


def _check_solutions(source: Source, batch: Batch) -> None:
    if batch.solutions is None:
        return
    wrong = (batch.solutions == 0) | ((batch.boards != 0) & (batch.boards != batch.solutions))
    wrong &= batch.solutions.any(axis=1, keepdims=True)
    if wrong.any():
        row, cell = np.argwhere(wrong)[0]
        fault = "differs from the clue" if batch.solutions[row, cell] else "has a blank"
        raise source.error(int(batch.lines[row]), f"the solution {fault} in cell {cell + 1}")
