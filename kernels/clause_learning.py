"""Finds one solution after another with CaDiCaL, through `python-sat`. This needs no JAX."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import numpy as np
from pysat.solvers import Cadical300

from rmdc.kernels.clauses import Formula
from rmdc.kernels.problem import Problem

# CaDiCaL cannot be interrupted, so it works in turns, between which Python hears Ctrl-C. A turn has
# fewer conflicts on a larger formula, where each costs more.
_MOST_CONFLICTS, _FEWEST_CONFLICTS, _CLAUSES_TIMES_CONFLICTS = 2000, 100, 10**8
# On a formula, CaDiCaL's local search gets about as much time as each of a search's first turns.
_WALKS, _WALK_TICKS = 32, 4_000_000
_ROWS = 2**16  # How many clauses are held as Python lists at a time.


class Learner:
    """One puzzle in the solver, which keeps what it has learnt from one search to the next.

    Args:
      problem: The rules, with one set of groups.
      puzzle: `uint8[cells]`, with 0 for a blank.
      rng: If given, the variables are shuffled and negated, so that solutions differ by seed.

    Attributes:
      conflicts: How many conflicts all searches have had.
      is_exhausted: Whether it is proved that there is no further solution.
    """

    def __init__(
        self, problem: Problem, puzzle: np.ndarray, rng: "np.random.Generator | None" = None
    ) -> None:
        formula = Formula(problem, puzzle, simplify=True)
        names = np.arange(formula.variables) + 1
        if rng is not None:
            names = rng.permutation(names) * rng.choice([-1, 1], len(names))
        renamed = np.concatenate([[0], names, -names[::-1]])  # Indexed by a literal of either sign.
        self.conflicts, self.is_exhausted = 0, False
        self._literals, self._is_open = renamed[formula.literals], formula.is_open
        self._variables = formula.variables
        turn = _CLAUSES_TIMES_CONFLICTS // max(len(formula), 1)
        self._turn = min(max(turn, _FEWEST_CONFLICTS), _MOST_CONFLICTS)
        # On the main thread PySAT would take over SIGINT, and jump out of the solver on it.
        self._thread = ThreadPoolExecutor(1)
        self._solver = Cadical300()
        # A solver of its own, since a walk would overwrite the values that clause learning prefers.
        self._walker = Cadical300() if problem.values == 2 and not problem.hidden else None
        for block in formula.blocks:
            for at in range(0, len(block), _ROWS):
                self._add(renamed[block[at : at + _ROWS]].tolist())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        for solver in filter(None, (self._solver, self._walker)):
            solver.delete()

    def exclude(self, solution: np.ndarray) -> None:
        """Rules one board out, whatever the hidden cells hold, so that no board counts twice."""
        chosen = self._literals[np.arange(len(solution)), solution.astype(int) - 1]
        self._add([(-chosen[self._is_open.sum(-1) > 1]).tolist()])

    def next_solution(self, conflicts: int) -> np.ndarray | None:
        """Returns and excludes a solution, or None if that many more conflicts find none."""
        end, walks = self.conflicts + conflicts, _WALKS
        while self.conflicts < end and not self.is_exhausted:
            turn = self._thread.submit(
                self._search, min(self._turn, end - self.conflicts), walks > 0
            )
            if (model := turn.result()) is not None:
                solution = self._board(model)
                self.exclude(solution)
                return solution
            walks -= 1
        return None

    def _add(self, clauses: Iterable[list[int]]) -> None:
        for clause in clauses:
            self.is_exhausted |= not clause
            self._solver.add_clause(clause)
            if self._walker:
                self._walker.add_clause(clause)

    def _search(self, conflicts: int, walks_first: bool) -> list[int] | None:
        if walks_first and self._walker:
            model, _ = self._walker.flip_bits(budget=_WALK_TICKS)
            if model is not None:
                return model
        self._solver.conf_budget(conflicts)
        is_satisfiable = self._solver.solve_limited()
        # A turn that decided nothing counts in full, so that a search always ends.
        least = self.conflicts + conflicts * (is_satisfiable is None)
        self.conflicts = max(least, self._solver.accum_stats()["conflicts"])
        self.is_exhausted = is_satisfiable is False
        return (self._solver.get_model() or []) if is_satisfiable else None

    def _board(self, model: list[int]) -> np.ndarray:
        """A variable that is in no clause is missing from the model, and taken as false."""
        is_true = np.zeros(self._variables + 1, bool)
        is_true[[literal for literal in model if literal > 0]] = True
        holds = is_true[np.abs(self._literals, dtype=int)] == (self._literals > 0)
        return (holds.argmax(-1) + 1).astype(np.uint8)
