"""Grades predictions with the verifier, and sums the grades up. This needs no JAX."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from rmdc.boards import Boards
from rmdc.boards.predictions import Predictions
from rmdc.data_gen import canonical
from rmdc.data_gen.reading import Batch, symbols
from rmdc.data_gen.reading.batch import identity
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.tables import Cell, Figure, Table
from rmdc.kernels import exact, host
from rmdc.kernels.problem import Problem

# A prediction gets the first that applies.
GRADES = ("missing", "not_a_board", "changes_a_clue", "has_blanks", "breaks_a_rule", "correct")
_COUNTS = {0: "none", 1: "unique", 2: "multiple"}


class Grades(NamedTuple):
    """Predictions, with what the verifier says of them and of their puzzles."""

    given: Predictions
    grade: np.ndarray  # int[sample], an index into GRADES
    solutions: np.ndarray  # int[puzzle]: its solutions, up to 2; negative if unknown
    key: np.ndarray  # uint8[puzzle, cells]: one of them
    is_seen: np.ndarray | None = None  # bool[puzzle]: whether it was trained on, up to symmetry
    overlap: canonical.Overlap | None = None  # Where, if the training puzzles were given

    @property
    def is_correct(self) -> np.ndarray:
        return self.grade == GRADES.index("correct")

    def totals(self, values: np.ndarray | None = None) -> np.ndarray:
        """Sums a value of each sample for each puzzle. By default this counts the samples."""
        return np.bincount(self.given.puzzle_of, values).astype(int)

    @property
    def shared_groups(self) -> Problem | None:
        """The one problem of all the puzzles, if it has only groups of cells that must differ."""
        (problem, *_), *others = self.given.runs()
        return problem if problem.is_all_different and not others else None

    def with_overlap(self, train: Iterable[Batch]) -> "Grades":
        """Marks the puzzles that are also in `train`: up to symmetry, under `shared_groups`."""
        if problem := self.shared_groups:
            plain = (batch for batch in train if batch.problem.is_all_different)
            same = (batch for batch in plain if canonical.same_rules(batch.problem, problem))
            chunks = ((batch.boards, batch.lines) for batch in same)
            overlap = canonical.overlap(self.given.puzzles, chunks, problem)
        else:
            keys = _keys(self.given)
            line_of = dict.fromkeys(keys, 0)
            for batch in train:
                rules = identity(batch.problem)
                for board, line in zip(batch.boards, batch.lines.tolist(), strict=True):
                    if line_of.get(key := (rules, board.tobytes())) == 0:
                        line_of[key] = line
            lines = np.array([line_of[key] for key in keys])
            overlap = canonical.Overlap(lines, lines > 0)
        return self._replace(is_seen=overlap.lines > 0, overlap=overlap)

    def with_seen(self, fingerprints: np.ndarray) -> "Grades":
        """Marks the puzzles that weights with these stored fingerprints were trained on."""
        if not (problem := self.shared_groups):
            raise InputError("under rules of this kind, --train takes a file of the puzzles")
        views = canonical.views(self.given.puzzles, problem)
        return self._replace(is_seen=np.asarray(np.isin(views, fingerprints).any(-1)))


def graded(given: Predictions) -> Grades:
    """Grades each prediction, and counts the solutions of each puzzle."""
    grade, count = np.empty(len(given.boards), int), np.empty(len(given.puzzles), int)
    key = np.zeros_like(given.puzzles)
    for problem, own, samples in given.runs():
        cells = slice(problem.cells)
        puzzles, boards = (
            given.puzzles[given.puzzle_of[samples], cells],
            given.boards[samples, cells],
        )
        faults = [
            ~given.is_given[samples],
            ~given.is_board[samples],
            ((puzzles > 0) & (boards != puzzles)).any(-1),
            (boards == 0).any(-1),
            ~host.check(boards, puzzles, problem=problem),
        ]
        grade[samples] = np.select(faults, list(range(len(faults))), len(faults))
        solved = exact.solve(given.puzzles[own, cells], 2, problem=problem, patient=False)
        count[own], key[own, cells] = solved.count, solved.solution
    return Grades(given, grade, count, key)


def _keys(given: Predictions) -> list[tuple[Hashable, bytes]]:
    """What two puzzles share if they have the same rules and clues."""
    keys = []
    for problem, own, _ in given.runs():
        rules = identity(problem)
        keys += [(rules, board.tobytes()) for board in given.puzzles[own, : problem.cells]]
    return keys


def pass_at(k: int, samples: np.ndarray, correct: np.ndarray) -> np.ndarray:
    """Returns, for each puzzle, the chance that k distinct samples of it include a right one.

    This is the unbiased estimator 1 - C(n - c, k) / C(n, k), for c right samples among n.
    A puzzle with no right sample has 0, however few it has.

    >>> pass_at(2, np.array([4, 4, 1]), np.array([1, 3, 0])).tolist()
    [0.5, 1.0, 0.0]
    """
    all_wrong = np.ones(len(samples))
    for drawn in range(k):
        all_wrong *= np.maximum(1 - correct / np.maximum(samples - drawn, 1), 0)
    return 1 - all_wrong


def cell_accuracy(
    boards: Boards, solved: np.ndarray, puzzles: Boards, solutions: Boards
) -> statistics.Estimates:
    """Returns a model's `blank_cell_accuracy`, or nothing if no blank has a known answer.

    A board that is `solved` is right in every cell, even if it is not the solution on record.
    """
    is_scored = (puzzles == 0) & (solved | solutions.all(-1))[:, None]
    is_right = is_scored & (solved[:, None] | (boards == solutions))
    if not is_scored.any():
        return {}
    return {"blank_cell_accuracy": statistics.clustered_share(is_right.sum(-1), is_scored.sum(-1))}


def summary(grades: Grades) -> Table:
    """Returns the table of `rmdc score`: a count and a share for each metric."""
    given, is_correct, count = grades.given, grades.is_correct, grades.solutions
    rows = [_of_samples("board_accuracy", grades, is_correct), *_passes(grades)]
    rows += _cell_rows(grades)
    rows += [_of_samples(name, grades, grades.grade == i) for i, name in enumerate(GRADES[:-1])]
    rows.append(_share("puzzles_with_several_solutions", count > 1))
    firsts = list({key: at for at, key in reversed(list(enumerate(_keys(given))))}.values())
    oddities = {
        "puzzles_with_no_solution": count == 0,
        "puzzles_too_hard_to_count": count < 0,
        "repeated_puzzles": ~np.isin(np.arange(len(count)), firsts),
    }
    rows += [_share(name, found) for name, found in oddities.items() if found.any()]
    if grades.overlap is not None:
        rows.append(_share("in_train_exactly", grades.overlap.is_exact))
    if (is_seen := grades.is_seen) is not None:
        if problem := grades.shared_groups:
            rows.append(_share(f"in_train_up_to_{canonical.symmetries(problem)}", is_seen))
        parts = {"board_accuracy_in_train": is_seen, "board_accuracy_not_in_train": ~is_seen}
        rows += [_of_samples(name, grades, is_correct, p) for name, p in parts.items() if p.any()]
    unreadable = given.lines[grades.grade == GRADES.index("not_a_board")]
    notes = [f"The first prediction that is not a board is on line {n}." for n in unreadable[:1]]
    if (first := given.first_value) != 1:
        top = max(problem.values for problem in given.problems)
        notes.append(
            f"The predictions' values {first} to {top + first - 1} were read as 1 to {top}."
        )
    return Table(f"Predictions in {given.origin}", ["metric", "count", "of", "share"], rows, notes)


def by_puzzle(grades: Grades) -> Table:
    """Returns a row for each sample, which is one for each puzzle unless they have several."""
    given, of = grades.given, grades.given.puzzle_of
    columns: dict[str, list] = {
        "line": [line or None for line in given.lines.tolist()],
        "puzzle": [symbols.to_text(given.puzzles[at, : given.problems[at].cells]) for at in of],
        "grade": [GRADES[grade] for grade in grades.grade],
        "solutions": [_COUNTS.get(count, "unknown") for count in grades.solutions[of].tolist()],
    }
    if any(given.names):
        columns["name"] = [given.names[at] for at in of]
    if len(of) > len(given.puzzles):
        columns["sample"] = (np.arange(len(of)) - np.searchsorted(of, of) + 1).tolist()
    if grades.overlap is not None:
        columns["line_in_train"] = [line or None for line in grades.overlap.lines[of].tolist()]
    elif grades.is_seen is not None:
        columns["in_train"] = ["yes" if each else "no" for each in grades.is_seen[of]]
    return Table("Each puzzle", list(columns), list(zip(*columns.values(), strict=True)))


def _share(name: str, outcomes: np.ndarray) -> list[Cell]:
    return _row(name, int(outcomes.sum()), statistics.share(outcomes))


def _of_samples(
    name: str, grades: Grades, outcomes: np.ndarray, puzzles: np.ndarray | slice = slice(None)
) -> list[Cell]:
    """Each puzzle weighs the same, and the interval is over puzzles: its samples fail together."""
    found, samples = grades.totals(outcomes)[puzzles], grades.totals()[puzzles]
    if samples.max() == 1:
        return _share(name, found > 0)
    return _row(name, int(found.sum()), _mean_share(found / samples)._replace(n=int(samples.sum())))


def _passes(grades: Grades) -> list[list[Cell]]:
    """pass@k for the usual k, up to the fewest samples of a puzzle that has any."""
    samples, correct = grades.totals(), grades.totals(grades.is_correct)
    has_any = (samples > 1) | (grades.totals(grades.given.is_given) > 0)
    most = int(samples[has_any].min(initial=samples.max()))
    usual = {5, 10, 100, most, *(2**power for power in range(most.bit_length()))}
    rows: list[list[Cell]] = []
    for k in sorted(k for k in usual if k <= most and samples.max() > 1):
        row = _row(f"pass@{k}", 0, _mean_share(pass_at(k, samples, correct)))
        rows.append([row[0], None, *row[2:]])  # An estimate is no count.
    return rows


def _mean_share(shares: np.ndarray) -> statistics.Estimate:
    return statistics.clustered_share(shares, np.ones(len(shares), int))


def _row(name: str, count: int, estimate: statistics.Estimate) -> list[Cell]:
    return [name, count, estimate.n, Figure.of(estimate._asdict(), is_share=True)]


def _cell_rows(grades: Grades) -> list[list[Cell]]:
    """Over puzzles with one solution: elsewhere, a cell of a wrong board is not right or wrong."""
    is_scored = (grades.given.puzzles == 0) & (grades.key > 0) & (grades.solutions == 1)[:, None]
    if not is_scored.any():
        return []
    of = grades.given.puzzle_of
    is_right = is_scored[of] & (grades.given.boards == grades.key[of])
    right, scored = grades.totals(is_right.sum(-1)), grades.totals() * is_scored.sum(-1)
    estimate = statistics.clustered_share(right, scored)
    return [_row("blank_cell_accuracy", int(is_right.sum()), estimate)]
