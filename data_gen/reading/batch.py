"""What every reader yields."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from rmdc.kernels.problem import Problem


class Batch(NamedTuple):
    """Consecutive puzzles of one source."""

    problem: Problem
    boards: np.ndarray  # uint8[n, cells], 0 for a blank
    lines: np.ndarray  # int64[n]: the line on which each puzzle starts, from 1
    solutions: np.ndarray | None  # uint8[n, cells], zeros in a row that gives none
    graph: str = ""  # The name of the source, if that is a graph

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
    def joined(cls, batches: Sequence["Batch"]) -> Self:
        """Joins batches of the same source into one."""
        problems, boards, lines, solutions, graphs = zip(*batches, strict=True)
        given = None if solutions[0] is None else np.concatenate(solutions)
        return cls(problems[0], np.concatenate(boards), np.concatenate(lines), given, graphs[0])

    def take(self, rows: slice | np.ndarray) -> "Batch":
        solutions = None if self.solutions is None else self.solutions[rows]
        return self._replace(boards=self.boards[rows], lines=self.lines[rows], solutions=solutions)
