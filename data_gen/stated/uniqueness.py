"""Looks for a second solution, again and again, while a generator changes a few of its rules."""

from collections.abc import Iterable, Sequence

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.kernels import OUT_OF_BUDGET, host
from rmdc.kernels.encoding import Encoder
from rmdc.kernels.links import AT_LEAST_ONE, KINDS, Links
from rmdc.kernels.problem import Problem
from rmdc.kernels.rules import Rule, problem_of


class Rivals:
    """Searches boards of one size, for `budget` guesses at most. It encodes each rule only once."""

    def __init__(self, cells: int, values: int, budget: int) -> None:
        self._cells, self._values, self._budget = cells, values, budget
        self._encoded: dict[Rule, tuple[Links, int]] = {}

    def find(
        self, rules: Iterable[Rule], solution: Sequence[int], puzzle: Sequence[int] | None = None
    ) -> list[int] | None:
        """Returns another solution, or `solution` if there is no other, or None if out of budget."""
        others = np.flatnonzero(np.array(solution)[:, None] != np.arange(self._values) + 1)
        differs = Links(np.stack([others, np.full_like(others, AT_LEAST_ONE)], -1), 1)
        problem = self._joined([*map(self._encode, rules), (differs, 0)])
        board = np.array(puzzle or [0] * self._cells, np.uint8)
        found = host.solve(board, 1, problem=problem, budget=self._budget, reference_rule=True)
        if found.count == OUT_OF_BUDGET:
            return None
        return found.solution.tolist() if found.count else list(solution)

    def _encode(self, rule: Rule) -> tuple[Links, int]:
        if (known := self._encoded.get(rule)) is None:
            encoder = Encoder(self._cells, self._values)
            rule.encode(encoder)
            known = self._encoded[rule] = encoder.links(), encoder.hidden
        return known

    def _joined(self, parts: list[tuple[Links, int]]) -> Problem:
        """Moves each part's hidden cells and groups past those of the parts before it."""
        counts = np.array([(hidden, links.count) for links, hidden in parts])
        steps = (counts.cumsum(0) - counts) * (self._values, KINDS)
        shifts = np.repeat(steps, [len(links.table) for links, _ in parts], axis=0)
        table = np.concatenate([links.table for links, _ in parts])
        shifts[:, 0] *= table[:, 0] >= self._cells * self._values
        hidden, groups = counts.sum(0).tolist()
        links = Links((table + shifts)[table[:, 0] >= 0], groups)
        return Problem(links, self._cells, self._values, hidden)


def differences(solution: Sequence[int], rival: Sequence[int]) -> list[int]:
    """Returns the cells in which two boards differ."""
    return [cell for cell, value in enumerate(solution) if value != rival[cell]]


def instance_of(
    values: int, rules: Iterable[Rule], solution: Sequence[int], puzzle: Sequence[int] | None = None
) -> Instance:
    """Returns a finished puzzle, which has no clues unless they are given."""
    clues = np.array(puzzle or [0] * len(solution), np.uint8)
    return Instance(problem_of(len(solution), values, rules), clues, np.array(solution, np.uint8))
