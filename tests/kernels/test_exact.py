import os
import signal
import threading

import numpy as np
import pytest

from rmdc.boards import sampling
from rmdc.boards.solver import STATUSES, Solver
from rmdc.kernels import OUT_OF_BUDGET, AtLeastOne, all_different, clauses, exact, host, problem_of
from rmdc.kernels.clause_learning import Learner
from tests.kernels import random_rules


@pytest.fixture
def learning_alone(monkeypatch):
    monkeypatch.setattr(exact, "QUICK_GUESSES", 0)


def pigeons(holes, escape=False):
    """One pigeon too many, which takes clause learning exponential time. Cell 0 may excuse it."""
    count = holes + 1
    cell = np.arange(count * holes).reshape(count, holes) + 1
    rules = [AtLeastOne([(c, 2) for c in row] + [(0, 1)] * escape) for row in cell]
    rules += [
        AtLeastOne([(a, 1), (b, 1)]) for column in cell.T for a in column for b in column if a < b
    ]
    rules += [AtLeastOne([(0, 2), (c, 1)]) for c in cell.ravel() if escape]
    return problem_of(cell.size + 1, 2, rules), np.zeros((1, cell.size + 1), np.uint8)


@pytest.mark.parametrize("most_pairwise", [1, 16])
def test_counts_are_over_the_users_cells(learning_alone, monkeypatch, most_pairwise):
    monkeypatch.setattr(clauses, "MOST_PAIRWISE", most_pairwise)
    for seed in range(150):
        problem = random_rules.problem(seed)
        boards = random_rules.every_board(problem)
        clues = (boards[seed % len(boards)] * (np.arange(problem.cells) < seed % 3)).astype(
            np.uint8
        )
        is_right = random_rules.are_solutions(problem, boards)
        is_right &= ((boards == clues) | (clues == 0)).all(-1)
        assert exact.solve(clues, 12, problem=problem).count == min(is_right.sum(), 12)
        with Learner(problem, clues, np.random.default_rng(seed)) as learner:
            found = learner.next_solution(1000)
            assert learner.is_exhausted if found is None else is_right[(boards == found).all(-1)]


def test_samples_list_every_solution_once(monkeypatch):
    monkeypatch.setattr(sampling, "_FRESH_DRAWS", 3)
    for seed in range(60):
        monkeypatch.setattr(exact, "QUICK_GUESSES", seed % 3)
        problem = random_rules.problem(seed, cells=4, values=2 + seed % 2)
        boards = random_rules.every_board(problem)
        drawn = sampling.solutions(np.zeros(4, np.uint8), problem, np.random.default_rng(0), 999)
        wanted = boards[random_rules.are_solutions(problem, boards)]
        assert sorted(board.tolist() for board, _ in drawn) == sorted(wanted.tolist())


def test_each_board_may_have_its_own_groups(learning_alone):
    triangle, path = [(0, 1), (1, 2), (0, 2)], [(0, 1), (1, 2), (1, 2)]
    problem = all_different(3, 2, path).with_groups(np.array([triangle, path]))
    assert exact.solve([0, 0, 0], 5, problem=problem).count.tolist() == [0, 2]


def test_the_budget_covers_guesses_and_conflicts():
    problem, blank = pigeons(7)
    assert host.solve(blank, problem=problem, budget=exact.QUICK_GUESSES).count == OUT_OF_BUDGET
    count, _, steps = exact.solve(blank, problem=problem, budget=2100)
    assert (count, steps) == (OUT_OF_BUDGET, 2100)
    assert exact.solve(blank, problem=problem).count == 0


def test_more_cells_than_values_is_seen_at_once():
    problem = all_different(21, 20, [range(21)])
    assert exact.solve(np.zeros(21, int), problem=problem, budget=2001).count == 0


def test_a_board_whose_proof_is_dear_is_reported_as_solved(monkeypatch):
    monkeypatch.setattr(exact, "PROOF_CONFLICTS", 10)
    problem, blank = pigeons(7, escape=True)
    for limit, status in ((None, "solved"), (2010, "out_of_budget"), (10**6, "unique")):
        verdicts = Solver("exact", max_guesses=limit)(blank, problem)
        assert STATUSES[verdicts.status[0]] == status and (verdicts.solution == 1).all()


def test_a_wrong_board_is_never_returned(learning_alone, monkeypatch):
    monkeypatch.setattr(Learner, "_board", lambda *_: np.ones(2, np.uint8))
    with pytest.raises(RuntimeError, match="breaks the rules"):
        exact.solve([0, 0], 1, problem=problem_of(2, 2, [AtLeastOne([(0, 2), (1, 2)])]))


def test_ctrl_c_stops_clause_learning(monkeypatch):
    problem, blank = pigeons(14)
    search, threads = Learner._search, threading.active_count()

    def interrupted(self, *arguments):
        if self.conflicts == 0:
            os.kill(os.getpid(), signal.SIGINT)
        return search(self, *arguments)

    monkeypatch.setattr(Learner, "_search", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            exact.solve(blank, problem=problem, budget=10**5)
    finally:
        signal.signal(signal.SIGINT, before)
    assert threading.active_count() <= threads + 1
