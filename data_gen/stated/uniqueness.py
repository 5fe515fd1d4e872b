"""Looks for a second solution, again and again, while a generator changes a few of its rules."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.kernels import OUT_OF_BUDGET, host
from rmdc.kernels.encoding import Encoder
from rmdc.kernels.links import AT_LEAST_ONE, KINDS, Links
from rmdc.kernels.problem import Problem
from rmdc.kernels.rules import Rule, problem_of


class _Part(NamedTuple):
    """The links of one rule, as if it were the only one."""

    table: np.ndarray
    hidden: int
    groups: int


class Rivals:
    """Searches boards of one size, for `budget` guesses at most. It encodes each rule only once."""

    def __init__(self, cells: int, values: int, budget: int) -> None:
        self._cells, self._values, self._budget = cells, values, budget
        # By the rule's `id`, as hashing a table is slow. Keeping the rule keeps that `id` its own.
        self._encoded: dict[int, tuple[Rule, _Part]] = {}

    def find(
        self,
        rules: Iterable[Rule],
        solution: Sequence[int],
        puzzle: Sequence[int] | None = None,
        first_within: np.ndarray | None = None,
    ) -> list[list[int]] | None:
        """Returns some of the other solutions, or None if the budget runs out.

        Args:
          rules: The rules, which `solution` obeys.
          solution: The board that should be the only solution. If it is, the list is empty.
          puzzle: The clues, if there are any.
          first_within: Regions `bool[region, cell]`. It is quicker to look first for solutions that
            differ only within one of them.
        """
        board = np.array(solution, np.uint8)
        others = np.flatnonzero(board[:, None] != np.arange(self._values) + 1)
        differs = np.full((len(others), 2), AT_LEAST_ONE, np.int32)
        differs[:, 0] = others
        problem = self._joined([*map(self._encode, rules), _Part(differs, 0, 1)])
        stages = [] if first_within is None else [board * ~first_within]
        for clues in [*stages, np.array([puzzle or [0] * self._cells], np.uint8)]:
            found = host.solve(clues, 1, problem=problem, budget=self._budget, reference_rule=True)
            if len(rivals := found.solution[found.count == 1]):
                return rivals.tolist()
            if (found.count == OUT_OF_BUDGET).any():
                return None
        return []

    def _encode(self, rule: Rule) -> _Part:
        if (known := self._encoded.get(id(rule))) is None:
            encoder = Encoder(self._cells, self._values)
            rule.encode(encoder)
            links = encoder.links()
            table = links.table[np.lexsort(links.table.T)].astype(np.int32)
            part = _Part(table if table[0, 0] >= 0 else table[:0], encoder.hidden, links.count)
            known = self._encoded[id(rule)] = rule, part
        return known[1]

    def _joined(self, parts: list[_Part]) -> Problem:
        """Moves each part's hidden cells and groups past those of the parts before it."""
        tables, hidden, groups = zip(*parts, strict=True)
        table, lengths = np.concatenate(tables), [len(table) for table in tables]

        def before(counts: Sequence[int], step: int) -> np.ndarray:
            return np.repeat(step * np.cumsum([0, *counts[:-1]], dtype=np.int32), lengths)

        table[:, 1] += before(groups, KINDS)
        if any(hidden):
            is_hidden = table[:, 0] >= self._cells * self._values
            table[:, 0] += is_hidden * before(hidden, self._values)
        # The links are in order already, and checking that would take longer than the search.
        static = self._cells, self._values, sum(hidden), False
        return Problem.tree_unflatten(static, (Links(table, sum(groups)),))


def differences(solution: Sequence[int], rival: Sequence[int]) -> list[int]:
    """Returns the cells in which two boards differ."""
    return [cell for cell, value in enumerate(solution) if value != rival[cell]]


def instance_of(
    values: int, rules: Iterable[Rule], solution: Sequence[int], puzzle: Sequence[int] | None = None
) -> Instance:
    """Returns a finished puzzle, which has no clues unless they are given."""
    clues = np.array(puzzle or [0] * len(solution), np.uint8)
    return Instance(problem_of(len(solution), values, rules), clues, np.array(solution, np.uint8))
