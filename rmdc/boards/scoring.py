"""Grades predictions with the verifier, and sums the grades up. This needs no JAX."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rmdc.boards.predictions import Predictions
from rmdc.data_gen import canonical
from rmdc.data_gen.reading import Batch, symbols
from rmdc.evidence import statistics
from rmdc.evidence.tables import Cell, Figure, Table
from rmdc.kernels import host
from rmdc.kernels.contract import MAX_GUESSES

# A prediction gets the first that applies.
GRADES = ("missing", "not_a_board", "changes_a_clue", "has_blanks", "breaks_a_rule", "correct")
_COUNTS = {0: "none", 1: "unique", 2: "multiple"}


class Grades(NamedTuple):
    given: Predictions
    grade: np.ndarray  # int[n], an index into GRADES
    solutions: np.ndarray  # int[n]: the puzzle's solutions, up to 2; negative if unknown
    key: np.ndarray  # uint8[n, cells]: one of them
    overlap: canonical.Overlap | None = None

    @property
    def is_correct(self) -> np.ndarray:
        return self.grade == GRADES.index("correct")

    def with_overlap(self, train: Iterable[Batch]) -> "Grades":
        chunks = ((batch.boards, batch.lines) for batch in train)
        return self._replace(
            overlap=canonical.overlap(self.given.puzzles, chunks, self.given.problem)
        )


def graded(given: Predictions) -> Grades:
    puzzles, boards = given.puzzles, given.boards
    faults = [
        ~given.is_given,
        ~given.is_board,
        ((puzzles > 0) & (boards != puzzles)).any(-1),
        (boards == 0).any(-1),
        ~host.check(boards, puzzles, problem=given.problem),
    ]
    grade = np.select(faults, list(range(len(faults))), len(faults))
    solved = host.solve(puzzles, 2, problem=given.problem, budget=MAX_GUESSES)
    return Grades(given, grade, solved.count, solved.solution)


def summary(grades: Grades) -> Table:
    given, is_correct, count = grades.given, grades.is_correct, grades.solutions
    rows = [_share("board_accuracy", is_correct), *_cell_accuracy(grades)]
    rows += [_share(name, grades.grade == index) for index, name in enumerate(GRADES[:-1])]
    rows.append(_share("puzzles_with_several_solutions", count > 1))
    _, firsts = np.unique(given.puzzles, axis=0, return_index=True)
    oddities = {
        "puzzles_with_no_solution": count == 0,
        "puzzles_too_hard_to_count": count < 0,
        "repeated_puzzles": ~np.isin(np.arange(len(count)), firsts),
    }
    rows += [_share(name, found) for name, found in oddities.items() if found.any()]
    if grades.overlap is not None:
        is_seen = grades.overlap.lines > 0
        rows.append(_share("in_train_exactly", grades.overlap.is_exact))
        rows.append(_share(f"in_train_up_to_{canonical.symmetries(given.problem)}", is_seen))
        parts = {"board_accuracy_in_train": is_seen, "board_accuracy_not_in_train": ~is_seen}
        rows += [_share(name, is_correct[part]) for name, part in parts.items() if part.any()]
    unreadable = given.lines[grades.grade == GRADES.index("not_a_board")]
    notes = [f"The first prediction that is not a board is on line {n}." for n in unreadable[:1]]
    return Table(f"Predictions in {given.origin}", ["metric", "count", "of", "share"], rows, notes)


def by_puzzle(grades: Grades) -> Table:
    given = grades.given
    columns: dict[str, list] = {
        "line": [line or None for line in given.lines.tolist()],
        "puzzle": [symbols.to_text(puzzle) for puzzle in given.puzzles],
        "grade": [GRADES[grade] for grade in grades.grade],
        "solutions": [_COUNTS.get(count, "unknown") for count in grades.solutions.tolist()],
    }
    if grades.overlap is not None:
        columns["line_in_train"] = [line or None for line in grades.overlap.lines.tolist()]
    return Table("Each puzzle", list(columns), list(zip(*columns.values(), strict=True)))


def _share(name: str, outcomes: np.ndarray) -> list[Cell]:
    return _row(name, int(outcomes.sum()), statistics.share(outcomes))


def _row(name: str, count: int, estimate: statistics.Estimate) -> list[Cell]:
    return [name, count, estimate.n, Figure.of(estimate._asdict(), is_share=True)]


def _cell_accuracy(grades: Grades) -> list[list[Cell]]:
    """Over puzzles with one solution: elsewhere, a cell of a wrong board is not right or wrong."""
    is_scored = (grades.given.puzzles == 0) & (grades.solutions == 1)[:, None]
    if not is_scored.any():
        return []
    is_right = is_scored & (grades.given.boards == grades.key)
    estimate = statistics.clustered_share(is_right.sum(-1), is_scored.sum(-1))
    return [_row("blank_cell_accuracy", int(is_right.sum()), estimate)]
