"""Exact search for the puzzles that users bring, at any size. Importing this needs no JAX.

The verifier's own search goes first, since it settles most puzzles in less time than a SAT solver
takes to load them. What it leaves goes to clause learning. Generators never call this, so that
their data does not depend on that solver.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np
from numpy.typing import ArrayLike

from rmdc.kernels import contract, host
from rmdc.kernels.contract import MAX_GUESSES, OUT_OF_BUDGET, Solved
from rmdc.kernels.problem import SUDOKU, Problem
from rmdc.kernels.rules import AllDifferent

QUICK_GUESSES = 2000  # These take about as long as loading a puzzle into the SAT solver.
PROOF_CONFLICTS = 20_000


def solve(
    boards: ArrayLike,
    limit: int = 2,
    *,
    problem: Problem = SUDOKU,
    budget: int = MAX_GUESSES,
    patient: bool = True,
) -> Solved:
    """Counts solutions as `rmdc.kernels.host.solve` does, with clause learning for hard puzzles.

    Ctrl-C stops it, and each solution is checked against the rules as they were stated.

    Args:
      boards: `[..., cells]`, with 0 for a blank.
      limit: The count at which to stop.
      problem: The rules.
      budget: The steps for each board: our guesses, and then the SAT solver's conflicts.
      patient: Whether the whole budget may go on counting. If not, a puzzle that has a solution
        gets twice the conflicts that this took, and at least `PROOF_CONFLICTS`, for the next.

    Returns:
      The counts, the first solutions and the steps. An undecided count is `OUT_OF_BUDGET`, and
      keeps any solution that was found.
    """
    return start(boards, limit, problem=problem, budget=budget, patient=patient)()


def start(
    boards: ArrayLike, limit: int, *, problem: Problem, budget: int, patient: bool
) -> Callable[[], Solved]:
    """Starts `solve` on another thread, and returns the function that finishes it.

    Native code is deaf to Ctrl-C, but waiting for it is not.
    """
    puzzles = np.asarray(contract.as_boards("boards", boards, problem))
    quick = quick_budget(problem, contract.guess_budget(budget))
    outcome: Future[Solved] = Future()

    def search() -> None:
        try:
            outcome.set_result(host.solve(puzzles, limit, problem=problem, budget=quick))
        except Exception as error:
            outcome.set_exception(error)

    def finish() -> Solved:
        count, solution, steps = solved = outcome.result()
        if problem.is_sudoku9 and not problem.variables:
            return solved
        clues = np.broadcast_to(puzzles, solution.shape)
        for at in map(tuple, np.argwhere((count == OUT_OF_BUDGET) & (quick < budget))):
            own = _of_board(problem, at, count.shape)
            count[at], solution[at], conflicts = _counted(
                own, clues[at], solution[at], limit, budget - quick, patient
            )
            steps[at] += conflicts
        require_right(solution, clues, problem)
        return solved

    threading.Thread(target=search, daemon=True).start()
    return finish


def quick_budget(problem: Problem, budget: int) -> int:
    """Returns our own search's share of a budget. On 9x9 Sudoku it is the faster at any depth."""
    return budget if problem.is_sudoku9 else min(budget, QUICK_GUESSES)


def require_right(solutions: np.ndarray, puzzles: np.ndarray, problem: Problem) -> None:
    """Raises if a board that is not all blank breaks the rules or the clues."""
    if (
        solutions.any()
        and (solutions.any(-1) & ~host.check(solutions, puzzles, problem=problem)).any()
    ):
        raise RuntimeError("search returned a board that breaks the rules or the clues")


def _of_board(problem: Problem, at: tuple[int, ...], shape: tuple[int, ...]) -> Problem:
    if problem.groups.ndim == 2:
        return problem
    tables = np.broadcast_to(problem.table, shape + problem.table.shape[-2:])
    return problem.with_groups(tables[at])


def _counted(
    problem: Problem, puzzle: np.ndarray, first: np.ndarray, limit: int, budget: int, patient: bool
) -> tuple[int, np.ndarray, int]:
    """Counts by clause learning, from the solution that our search found, if it found one."""
    from rmdc.kernels.clause_learning import Learner

    if _has_too_many_cells(problem):
        return 0, first, 0
    with Learner(problem, puzzle) as learner:
        if count := int(first.any()):
            learner.exclude(first)
        while count < limit:
            left = budget - learner.conflicts
            if count and not patient:
                left = min(left, max(PROOF_CONFLICTS, 2 * learner.conflicts))
            if (found := learner.next_solution(left)) is None:
                break
            first, count = first if count else found, count + 1
        is_decided = count == limit or learner.is_exhausted
        return count if is_decided else OUT_OF_BUDGET, first, min(learner.conflicts, budget)


def _has_too_many_cells(problem: Problem) -> bool:
    """More cells than values cannot all differ, which clause learning takes for ever to prove."""
    if problem.is_all_different:
        return bool((problem.groups[:, problem.values :] >= 0).any())
    return any(isinstance(r, AllDifferent) and len(r.cells) > problem.values for r in problem.rules)
