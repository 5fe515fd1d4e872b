"""Problems and seeded boards for the verifier's tests."""

import functools

import numpy as np

from rmdc.kernels import SUDOKU, all_different, sudoku
from rmdc.kernels.problem import lines
from tests.kernels import oracle

PROBLEMS = {
    "sudoku": SUDOKU,
    "sudoku4": sudoku(4),
    # Groups of three sizes, so that some are padded and only some must hold every value.
    "mixed": all_different(
        18, 4, [*lines(4), (0, 5, 10), (3, 6), (12, 16), (15, 16), (1, 16, 17), (2, 17)]
    ),
}


@functools.cache
def full_boards(name, count=4):
    return np.array([oracle.full_board(PROBLEMS[name], seed) for seed in range(count)], np.uint8)


@functools.cache
def boards(name):
    """37 boards: blank, full, with one, many and no solutions, and with bytes out of range."""
    problem, rng = PROBLEMS[name], np.random.default_rng(0)
    full = full_boards(name)[np.arange(37) % 4]
    boards = full * (rng.random(full.shape) < np.linspace(0.25, 0.6, 37)[:, None])
    for board in boards[2::3]:  # A clue that is wrong, though it may clash with no other.
        cell = rng.choice(np.flatnonzero(board == 0))
        board[cell] = max(oracle.legal_sets(problem, board)[cell])
    boards[0], boards[1], boards[3], boards[4] = 0, full[1], full[3], full[4]
    boards[3, 0] = boards[3, 1]
    boards[4, -1], boards[6, 5], boards[7, 2] = problem.values + 1, 255, 33
    boards[9] = rng.integers(0, 256, problem.cells)
    return boards


@functools.cache
def allowed(name):
    """Masks that bar one candidate in sixteen, and that set bits beyond the last value."""
    words = np.random.default_rng(1).integers(0, 2**32, (4, *boards(name).shape), np.uint32)
    return np.bitwise_or.reduce(words)


def seeds(count):
    return np.random.default_rng(2).integers(0, 2**32, (count, 2), np.uint32)


def orders(count, cells):
    return np.argsort(np.random.default_rng(3).random((count, cells))).astype(np.int32)


def assert_same(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
