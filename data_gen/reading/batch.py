"""What every reader yields."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Self

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem


class Batch(NamedTuple):
    """Consecutive puzzles of one source."""

    problem: Problem
    boards: np.ndarray  # uint8[n, cells], 0 for a blank
    lines: np.ndarray  # int64[n]: the line on which each puzzle starts, from 1
    solutions: np.ndarray | None  # uint8[n, cells], zeros in a row that gives none
    file: str = ""  # The source's name, if that is a graph, a formula or one file of a folder
    name: str = ""  # What a rules file calls the problem

    @classmethod
    def from_bytes(
        cls,
        problem: Problem,
        boards: Sequence[bytes],
        lines: Sequence[int],
        solutions: Sequence[bytes] | None = None,
    ) -> Self:
        def stack(rows: Sequence[bytes]) -> np.ndarray:
            return np.frombuffer(bytearray().join(rows), np.uint8).reshape(-1, problem.cells)

        given = None if solutions is None else stack(solutions)
        return cls(problem, stack(boards), np.array(lines, np.int64), given)

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """Joins batches into one, which has the first one's names. Their rules must be the same."""
        first = batches[0]
        if other := next((b for b in batches if not are_same(b.problem, first.problem)), None):
            places = (f"{b.file} line {b.lines[0]}".strip() for b in (first, other))
            raise InputError(f"one set of rules is needed here, but {' and '.join(places)} differ")
        given = None
        if any(batch.solutions is not None for batch in batches):
            parts = [b.boards * 0 if b.solutions is None else b.solutions for b in batches]
            given = np.concatenate(parts)
        return first._replace(
            boards=np.concatenate([batch.boards for batch in batches]),
            lines=np.concatenate([batch.lines for batch in batches]),
            solutions=given,
        )

    @classmethod
    def of(cls, instance: Instance) -> Self:
        """Returns a batch of one."""
        problem, puzzle, solution, name = instance
        known = None if solution is None else solution[None]
        return cls(problem, puzzle[None], np.ones(1, np.int64), known, name=name)

    def instances(self) -> list[Instance]:
        """Returns each puzzle with the rules, under its own name or else its file's."""
        known = self.boards * 0 if self.solutions is None else self.solutions
        return [
            Instance(
                self.problem, board, solution if solution.any() else None, self.name or self.file
            )
            for board, solution in zip(self.boards, known, strict=True)
        ]

    def take(self, rows: slice | np.ndarray) -> "Batch":
        solutions = None if self.solutions is None else self.solutions[rows]
        return self._replace(boards=self.boards[rows], lines=self.lines[rows], solutions=solutions)


def identity(problem: Problem) -> Hashable:
    """Returns what is equal for problems with the same sizes and rules, in whatever order."""
    rules = frozenset(problem.rules) if problem.rules else problem.table.tobytes()
    return problem.cells, problem.values, rules


def are_same(first: Problem, second: Problem) -> bool:
    """Returns whether two problems have the same sizes, and the same groups in the same order."""
    sizes = {
        (each.cells, each.values, each.hidden, each.is_all_different) for each in (first, second)
    }
    return first is second or (len(sizes) == 1 and np.array_equal(first.table, second.table))
