import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards import controls, guided
from rmdc.data_gen.generate import generate
from rmdc.kernels.problem import SUDOKU
from tests.kernels import oracle

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def boards():
    """More than a search has slots: unique, with several solutions, and with none."""
    puzzles = generate("sudoku", 0, "validation", 36).puzzles.copy()
    for board in puzzles[:12]:
        board[np.flatnonzero(board)[0]] = 0
    for board in puzzles[12:24]:
        board[np.flatnonzero(board)[0]] %= 9
        board[np.flatnonzero(board == 0)[-1]] = 5
    return puzzles


@pytest.mark.parametrize("budget", [None, 2])
def test_mrv_in_this_loop_is_the_oracles_search(boards, budget):
    got = guided.search(guided.fewest_values, boards, SUDOKU, 2, budget)
    counts, _, guesses = zip(*(oracle.solve(SUDOKU, b, 2, budget) for b in boards), strict=True)
    assert (got.count.tolist(), got.guesses.tolist()) == (list(counts), list(guesses))
    assert {0, 1, 2 if budget is None else -1} <= set(counts)


@pytest.mark.parametrize("score", [np.nan, -np.inf, "last"])
def test_a_useless_chooser_changes_no_verdict(boards, score):
    scores = jnp.arange(729.0).reshape(81, 9) if score == "last" else jnp.full((81, 9), score)
    got = guided.search(lambda candidates, problem: scores, boards, SUDOKU)
    assert got.count.tolist() == [oracle.solve(SUDOKU, board)[0] for board in boards]
    for count, solution, board in zip(got.count, got.solution, boards, strict=True):
        assert oracle.check(SUDOKU, solution.tolist(), board) == (count > 0)


def test_the_greedy_baseline_matches_a_plain_loop():
    def greedy(clues):
        board = clues.tolist()
        while 0 in board:
            legal = oracle.legal_sets(SUDOKU, board)
            cell = min((c for c in range(81) if not board[c]), key=lambda c: len(legal[c]))
            if not legal[cell]:
                return False
            board[cell] = min(legal[cell])
        return oracle.check(SUDOKU, board, clues)

    puzzles = generate("sudoku", 0, "validation", 36).puzzles
    expected = list(map(greedy, puzzles))
    assert controls.greedy_solves(puzzles, SUDOKU).tolist() == expected
    assert 0 < sum(expected) < 36
