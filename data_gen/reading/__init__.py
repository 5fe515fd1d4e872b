"""Reads puzzles as people keep them. Importing this needs no JAX.

>>> read_all("3102200002100320").boards.shape
(1, 16)
"""

import os
from collections.abc import Iterator

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import arrays, columns, formulas, graphs, grids, layout, stated, table
from rmdc.data_gen.reading.batch import Batch, are_same
from rmdc.data_gen.reading.cpmpy_models import from_cpmpy
from rmdc.data_gen.reading.rules import ANY_GRAPH, chosen_problem, own_rules
from rmdc.data_gen.reading.source import Source, files_in, open_source
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

__all__ = [
    "Batch",
    "chosen_problem",
    "from_cpmpy",
    "read_all",
    "read_instances",
    "read_puzzles",
    "states_rules",
]


def read_puzzles(
    source: str | os.PathLike[str],
    problem_name: str | Problem | None = None,
    *,
    colours: int | None = None,
    solutions: bool = True,
) -> Iterator[Batch]:
    """Streams the puzzles of one source, in order, in batches that share a problem.

    Args:
      source: A file, a folder of files, "-" for standard input, or the text of the puzzles.
      problem_name: A name or a `Problem`. By default, Sudoku of the size that the boards have.
        A rules file, a formula and a graph bring their own.
      colours: How many colours a DIMACS graph gets. A graph is one puzzle.
      solutions: Whether to read a solution column. Its boards must be full and keep the clues.

    Raises:
      InputError: At a line that cannot be read, or if there is no puzzle at all.
    """
    problem = chosen_problem(problem_name, colours=colours)
    if os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises on a long typed puzzle.)
        for file in files_in(source):
            batches = read_puzzles(file, problem, colours=colours, solutions=solutions)
            yield from (batch._replace(file=str(file)) for batch in batches)
        return
    with open_source(source) as text:
        count = 0
        for batch in batches_of(text, problem, colours, solutions):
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
    """Returns all the puzzles of one source in one batch. `read_puzzles` has the arguments.

    Raises:
      InputError: Also if the puzzles differ in their rules. `read_instances` takes those.
    """
    batches = list(read_puzzles(source, problem_name, colours=colours, solutions=solutions))
    try:
        return Batch.joined(batches)
    except InputError as error:
        raise InputError(f"{os.fspath(source):.200}: {error}") from None


def read_instances(
    source: str | os.PathLike[str],
    problem: str | Problem | None = None,
    *,
    colours: int | None = None,
    solutions: bool = True,
) -> list[Instance]:
    """Returns each puzzle of one source with its rules. `read_puzzles` has the arguments.

    Puzzles that follow one another under the same rules share one `Problem`.
    """
    batches = read_puzzles(source, problem, colours=colours, solutions=solutions)
    return [instance for batch in batches for instance in batch.instances()]


def states_rules(source: str | os.PathLike[str]) -> bool:
    """Returns whether this is a rules file or a formula, or a folder whose first file is one.

    A pipe can be read only once, so it is taken for neither.
    """
    is_folder = os.path.isdir(source)  # noqa: PTH112
    if source == "-" or not (is_folder or os.path.isfile(source)):  # noqa: PTH113
        return False
    try:
        with open_source(files_in(source)[0] if is_folder else source) as text:
            return formulas.matches(text) or stated.matches(text)
    except InputError:  # Whoever reads it next says what is wrong.
        return False


def batches_of(
    source: Source, problem: Problem | None, colours: int | None, solutions: bool
) -> Iterator[Batch]:
    """Streams the puzzles of an open source, and leaves their solutions unchecked."""
    if problem is not ANY_GRAPH and (found := own_rules(source, solutions)) is not None:
        if colours is not None and problem is None:
            raise InputError(f"--colours is for DIMACS graphs, and {source.name} is not one")
        return (_under(problem, batch, source) for batch in found)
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


def _under(problem: Problem | None, batch: Batch, source: Source) -> Batch:
    if problem is not None and not are_same(problem, batch.problem):
        raise InputError(f"{source.name} states its rules, so it takes no --problem or --regions")
    return batch


def _check_solutions(source: Source, batch: Batch) -> None:
    if batch.solutions is None:
        return
    wrong = (batch.solutions == 0) | ((batch.boards != 0) & (batch.boards != batch.solutions))
    wrong &= batch.solutions.any(axis=1, keepdims=True)
    if wrong.any():
        row, cell = np.argwhere(wrong)[0]
        fault = "differs from the clue" if batch.solutions[row, cell] else "has a blank"
        raise source.error(int(batch.lines[row]), f"the solution {fault} in cell {cell + 1}")
