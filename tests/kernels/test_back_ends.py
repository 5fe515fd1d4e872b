"""Every back end against the oracle."""

import functools

import numpy as np
import pytest

from rmdc import kernels
from rmdc.kernels import OUT_OF_BUDGET, library
from tests.kernels import cases, oracle
from tests.kernels.cases import PROBLEMS, assert_same

pytestmark = pytest.mark.slow

_PAIRS = [
    *((back_end, "sudoku") for back_end in ("native", "portable", "xla", "pallas")),
    *((back_end, "mixed") for back_end in ("native", "xla")),
]


class Verifier:
    """The ops of one back end on one problem."""

    def __init__(self, implementation, name):
        self.implementation, self.name, self.problem = implementation, name, PROBLEMS[name]
        self.boards, self.allowed = cases.boards(name), cases.allowed(name)

    def __getattr__(self, op):
        options = {"problem": self.problem, "implementation": self.implementation}
        return functools.partial(getattr(kernels, op), **options)


@pytest.fixture(params=_PAIRS, ids="-".join)
def verifier(request, monkeypatch):
    back_end, name = request.param
    if back_end in ("native", "portable") and library.load("verifier") is None:
        pytest.skip("the native verifier was not built")
    monkeypatch.setenv("RMDC_PORTABLE", str(int(back_end == "portable")))
    return Verifier("native" if back_end == "portable" else back_end, name)


@functools.cache
def expected_search(name, limit, budget=None, within_allowed=False):
    allowed = cases.allowed(name) if within_allowed else [None] * len(cases.boards(name))
    rows = zip(cases.boards(name), allowed, strict=True)
    results = [oracle.solve(PROBLEMS[name], board, limit, budget, masks) for board, masks in rows]
    return [np.array(column) for column in zip(*results, strict=True)]


@functools.cache
def expected_minimal(name, budget):
    problem, order = PROBLEMS[name], cases.orders(3, PROBLEMS[name].cells)
    boards = cases.full_boards(name)[:3].copy()
    boards[1, order[1, -2:]] = 0  # Not full.
    order[2, 1:4] = -1, problem.cells, order[2, 0]  # Skipped, skipped and repeated.
    rows = zip(boards, order, strict=True)
    return boards, order, [oracle.minimise(problem, *row, budget) for row in rows]


def test_check(verifier):
    boards = np.concatenate([verifier.boards, *[cases.full_boards(verifier.name)] * 2])
    clues = np.concatenate([verifier.boards, verifier.boards[12:16], verifier.boards[13:17]])
    expected = [oracle.check(verifier.problem, *row) for row in zip(boards, clues, strict=True)]
    assert 1 < sum(expected) < 9
    assert verifier.check(boards, clues).tolist() == expected
    assert verifier.check(boards).tolist() == [oracle.check(verifier.problem, b, b) for b in boards]


def test_legal_sets(verifier):
    expected = [oracle.as_masks(oracle.legal_sets(verifier.problem, b)) for b in verifier.boards]
    assert verifier.legal_sets(verifier.boards).tolist() == expected


@pytest.mark.parametrize("hidden_singles", [False, True])
def test_propagate(verifier, hidden_singles):
    problem, boards, allowed = verifier.problem, verifier.boards, verifier.allowed.copy()
    allowed[::2] = 2**32 - 1
    starts = [oracle.start(problem, *row) for row in zip(boards, allowed, strict=True)]
    expected = [oracle.settle(problem, sets, hidden_singles) for sets in starts]
    got = verifier.propagate(boards, hidden_singles=hidden_singles, allowed=allowed)
    assert got.contradiction.tolist() == [sets is None for sets in expected]
    assert got.candidates.tolist() == [oracle.as_masks(s or [()] * problem.cells) for s in expected]


def test_the_reference_rule_finds_the_same_solution_with_the_same_guesses(verifier):
    expected = expected_search(verifier.name, 3)
    assert set(expected[0]) == {0, 1, 2, 3}
    assert_same(verifier.solve(verifier.boards, 3, reference_rule=True), expected)


def test_any_rule_counts_right_and_gives_a_solution_or_a_blank_board(verifier):
    is_free_to_differ = verifier.implementation == "native"  # The others have one rule.
    got = verifier.solve(verifier.boards, 3, reference_rule=not is_free_to_differ)
    assert got.count.tolist() == expected_search(verifier.name, 3)[0].tolist()
    for board, count, solution in zip(verifier.boards, *map(np.asarray, got[:2]), strict=True):
        assert oracle.check(verifier.problem, solution, board) if count else not solution.any()


def test_a_search_keeps_to_its_budget_and_its_allowed_values(verifier):
    expected = expected_search(verifier.name, 2, budget=2, within_allowed=True)
    assert {OUT_OF_BUDGET, 0} <= set(expected[0])
    got = verifier.solve(verifier.boards, budget=2, allowed=verifier.allowed, reference_rule=True)
    assert_same(got, expected)


@pytest.mark.parametrize("budget", [None, 0])
def test_minimise(verifier, budget):
    boards, order, expected = expected_minimal(verifier.name, budget)
    assert verifier.minimise(boards, order, budget=budget).tolist() == expected


def test_fill_gives_the_same_full_boards_on_every_back_end(verifier):
    seeds = cases.seeds(9)
    boards = np.asarray(verifier.fill(seeds))
    assert all(oracle.check(verifier.problem, board, board) for board in boards)
    assert len(np.unique(boards, axis=0)) > 6
    reference = kernels.fill(seeds, problem=verifier.problem, implementation="xla")
    np.testing.assert_array_equal(boards, reference)


def test_an_empty_batch(verifier):
    cells = verifier.problem.cells
    none = np.zeros((0, cells), np.uint8)
    assert verifier.check(none).shape == (0,)
    assert verifier.legal_sets(none).shape == (0, cells)
    assert [part.shape for part in verifier.propagate(none)] == [(0, cells), (0,)]
    assert [part.shape for part in verifier.solve(none)] == [(0,), (0, cells), (0,)]
    assert verifier.fill(cases.seeds(0)).shape == (0, cells)
    assert verifier.minimise(none, none).shape == (0, cells)


@pytest.mark.parametrize("name", ["sudoku4", "mixed"])
def test_the_oracle_counts_as_brute_force_does(name):
    for board in cases.boards(name)[1:]:
        count = oracle.solve(PROBLEMS[name], board, limit=10**6)[0]
        assert count == oracle.count_by_brute_force(PROBLEMS[name], board)
