import dataclasses
import itertools

import numpy as np

from rmdc.boards import violations
from rmdc.boards.violations import BROKEN, OPEN, SATISFIED
from rmdc.kernels.rules import AllDifferent, AtMostOne, Rule, Sum, Table, WeightedSum
from tests.kernels import random_rules


def test_a_verdict_holds_for_every_filling_and_a_full_board_gets_one():
    seen = set()
    for seed in range(150):
        problem = random_rules.problem(seed, cells=3, values=1 + seed % 4)
        full = random_rules.every_board(problem)
        partial = np.uint8(list(itertools.product(range(problem.values + 1), repeat=3)))
        fills = ((partial[:, None] == full) | (partial[:, None] == 0)).all(-1)
        states = violations.find(problem.rules, partial, problem.values).states
        for rule, state in zip(problem.rules, states.T, strict=True):
            obeys = np.array([random_rules.obeys(rule, board) for board in full.tolist()])
            assert not (fills & obeys)[state == BROKEN].any()
            assert not (fills & ~obeys)[state == SATISFIED].any()
            assert (state[partial.all(-1)] != OPEN).all()
            seen |= {rule.key for _ in np.flatnonzero(state[~partial.all(-1)] == BROKEN)}
    assert len(seen) >= 7  # Each kind of rule is also caught before the board is full.


def test_only_the_cells_at_fault_are_blamed():
    board = np.uint8([[1, 1, 2, 0]])
    for rule, blamed in (
        (AllDifferent(range(4)), [0, 1]),
        (Sum([0, 1, 2], 4, distinct=True), [0, 1]),
        (Sum([1, 2, 3], 3), [1, 2]),
        (Table([2, 3], [[1, 1]]), [2]),
        (AtMostOne([(0, 1), (1, 3), (2, 2)]), [0, 2]),
    ):
        assert np.flatnonzero(violations.find([rule], board, 3).blamed).tolist() == blamed


def test_a_weighted_sum_is_judged_by_what_its_blanks_could_add():
    rule = WeightedSum([(0, 2), (1, 2), (2, 1)], [3, -2, 1], at_least=1)
    boards = np.uint8([[2, 0, 0], [1, 2, 0], [1, 0, 0], [1, 1, 1], [1, 1, 2]])
    states = violations.find([rule], boards, 2).states[:, 0].tolist()
    assert states == [SATISFIED, BROKEN, OPEN, SATISFIED, BROKEN]


def test_a_users_own_rule_is_judged_on_full_boards():
    @dataclasses.dataclass
    class Even(Rule):
        require_within = encode = None

        def holds(self, boards):
            return boards.sum(-1) % 2 == 0

    states, _ = violations.find([Even()], np.uint8([[1, 0], [1, 1], [1, 2]]), 2)
    assert states[:, 0].tolist() == [OPEN, SATISFIED, BROKEN]
