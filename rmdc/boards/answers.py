"""`rmdc.solve`: the command's job, from Python."""

import dataclasses
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rmdc.boards.solver import SOLVERS, STATUSES, Solver
from rmdc.data_gen import reading
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import arrays, cells, cpmpy_models, layout, source, symbols
from rmdc.errors import InputError
from rmdc.kernels import contract
from rmdc.kernels.problem import Problem

if TYPE_CHECKING:
    from rmdc.boards.model import Model


@dataclasses.dataclass(frozen=True, slots=True)
class Answer:
    """One row of `rmdc solve`."""

    puzzle: str
    solution: str | None
    status: str
    solver: str
    steps: int

    @property
    def board(self) -> np.ndarray | None:
        """The solution as `uint8[cells]`."""
        return np.array(list(symbols.decode(self.solution)), np.uint8) if self.solution else None


@dataclasses.dataclass(frozen=True, slots=True)
class NamedAnswer(Answer):
    """The answer to a problem that has a name or a file, or that is a CPMpy model."""

    name: str = ""
    variables: dict[str, int | bool] | None = None  # The solution in the model's own terms.


def solve(
    puzzles: Any,
    solver: str = "auto",
    *,
    weights: "str | Path | Model | None" = None,
    problem: str | Problem | None = None,
    regions: str | Path | None = None,
    colours: int | None = None,
    budget: int | None = None,
    max_guesses: int | None = None,
    samples: int | None = None,
    seed: int | None = None,
) -> Answer | list[Answer]:
    """Solves one puzzle or many. The keywords are the flags of `rmdc solve`.

    Args:
      puzzles: Text in any format that the command reads, a path, a list of strings, or an array
        or nested list of numbers, with 0 for a blank. A `Problem`, an `Instance`, a rules file's
        record as a dict, or a CPMpy model brings its own rules, alone or in a list. A model's
        variables are left holding the first answer.
      solver: "auto", "model", "guided" or "exact".
      weights: A weights file, a work directory or a loaded model. By default, the shipped weights.
        A file is loaded once, and kept for later calls while it is unchanged.
      problem: The rules, or their name. By default, Sudoku of the boards' size.
      regions: A jigsaw's regions.
      colours: The colours of a DIMACS graph.
      budget: The network's evaluations for each puzzle.
      max_guesses: The guesses and conflicts after which exact search gives a puzzle up.
      samples: How many different solutions to draw for each puzzle, if it has that many.
      seed: The seed of those draws.

    Returns:
      An `Answer` for the text or the array of one puzzle. A list of them, in order, for a file,
      for any collection of puzzles, and with `samples`. Where the command adds a file, a name or
      variables to a row, the answer has `name` and `variables` too.

    Raises:
      InputError: If the input cannot be read. A puzzle with no solution is not an error.
    """
    run = Solver(solver, weights, budget, max_guesses, samples, seed)
    rules = reading.chosen_problem(problem, regions, colours)
    _require_one_set(problem)
    batches, is_single = _read(puzzles, rules, colours)
    answers: list[Answer] = []
    firsts: dict[Any, np.ndarray | None] = {}
    for batch, verdicts in run.stream(batches):
        for board, solution, status, found_by, steps in zip(batch.boards, *verdicts, strict=True):
            text = symbols.to_text(solution) if solution[0] else None
            row = symbols.to_text(board), text, STATUSES[status], SOLVERS[found_by], int(steps)
            name, variables = batch.name or batch.file, batch.problem.variables
            found = variables.of(solution) if variables and text else None
            answers.append(NamedAnswer(*row, name, found) if name or variables else Answer(*row))
            if variables:
                firsts.setdefault(variables, solution if text else None)
    for variables, first in firsts.items():
        variables.assign(first)
    return answers[0] if is_single and len(answers) == 1 and samples is None else answers


def read(puzzles: Any, problem: str | Problem | None = None) -> np.ndarray:
    """Returns puzzles as `uint8[board, cell]`, with 0 for a blank.

    >>> read("1..4.4....4.4..1")[0, :4].tolist()
    [1, 0, 0, 4]

    Args:
      puzzles: Anything that `solve` takes, all of one size.
      problem: The rules, or their name. By default, Sudoku of the boards' size.
    """
    batches, _ = _read(puzzles, reading.chosen_problem(problem), None)
    if len(sizes := {batch.problem.cells for batch in batches}) != 1:
        raise InputError(f"an array needs puzzles of one size, got {sorted(sizes) or 'none'}")
    return np.concatenate([batch.boards for batch in batches])


def _read(
    puzzles: Any, problem: Problem | None, colours: int | None
) -> tuple[list[reading.Batch], bool]:
    """The boards, and whether they came in the form of a single puzzle."""
    if isinstance(puzzles, str | os.PathLike):
        batches = reading.read_puzzles(puzzles, problem, colours=colours, solutions=False)
        return list(batches), isinstance(puzzles, str) and source.is_typed(puzzles)
    if isinstance(puzzles, Iterator):
        puzzles = list(puzzles)
    if _brings_rules(puzzles):
        return _with_rules(puzzles, problem), True
    if isinstance(puzzles, Sequence) and len(puzzles) and all(map(_brings_rules, puzzles)):
        return [batch for each in puzzles for batch in _with_rules(each, problem)], False
    if isinstance(puzzles, Sequence) or getattr(puzzles, "ndim", 0) == 1:
        if all(isinstance(item, str) for item in puzzles):
            return _read_strings(list(puzzles), problem) if len(puzzles) else ([], False)
    elif getattr(puzzles, "shape", ())[:1] == (0,):
        return [], False
    batch, is_single = arrays.read(puzzles, problem)
    return [batch], is_single


def _brings_rules(given: Any) -> bool:
    is_record = isinstance(given, dict) and "rules" in given
    return is_record or isinstance(given, Problem | Instance) or cpmpy_models.is_model(given)


def _with_rules(given: Any, problem: Problem | None) -> list[reading.Batch]:
    if problem is not None:
        raise InputError("these puzzles state their rules, so they take no problem or regions")
    if isinstance(given, dict):
        return list(reading.read_puzzles(json.dumps(given, default=_plain), solutions=False))
    if not isinstance(given, Instance):
        own = given if isinstance(given, Problem) else reading.from_cpmpy(given)
        given = Instance(own, np.zeros(own.cells, np.uint8))
    _require_one_set(contract.require_problem(given.problem))
    batches, _ = _read(given.puzzle, given.problem, None)
    return [batch._replace(name=given.name) for batch in batches]


def _plain(value: Any) -> Any:
    if not np.iterable(value) and not isinstance(value, np.generic):
        raise InputError(f"a record holds what JSON can, got {value!r:.60}")
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else list(value)


def _require_one_set(problem: Any) -> None:
    if isinstance(problem, Problem) and problem.groups.ndim > 2:
        raise InputError(
            "solve takes one set of groups; rmdc.kernels.solve takes one for each board"
        )


def _read_strings(
    items: Sequence[str], problem: Problem | None
) -> tuple[list[reading.Batch], bool]:
    """Each string is one puzzle, unless together they are the rows of one grid."""
    problems = layout.candidates(problem)
    is_square = all(len(cells.split(item)) == len(items) for item in items)
    if is_square and len(items) in map(layout.side_of, problems):
        return [reading.read_all("\n".join(items), problem, solutions=False)], True

    first = symbols.first_value(items[:100], layout.nearest(problems, len(items[0])), "the list")

    def read_one(index: int, item: str) -> reading.Batch:
        likeliest, word = layout.nearest(problems, len(item)), symbols.standard(item, first)
        if not symbols.fault(word, likeliest):
            return reading.Batch.from_bytes(likeliest, [symbols.decode(word)], [1])
        try:
            batch = reading.read_all(item + "\n", problem, solutions=False)
        except InputError as error:
            raise InputError(f"item {index} of the list: {error}") from None
        if len(batch.boards) > 1:
            raise InputError(f"item {index} of the list holds {len(batch.boards)} puzzles")
        return batch

    singles = (read_one(index, item) for index, item in enumerate(items))
    runs = itertools.groupby(singles, lambda batch: batch.problem)
    return [reading.Batch.joined(list(run)) for _, run in runs], False
