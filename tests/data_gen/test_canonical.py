import itertools

import numpy as np
import pytest

from rmdc.data_gen import canonical
from rmdc.kernels.problem import all_different, box_shape, lines, sudoku
from tests.data_gen.reading.samples import solved

# One of each kind that 4x4 Sudoku has.
GRIDS = np.uint8([list(map(int, grid)) for grid in ("1234341221434321", "1234342121434312")])


def overlap(boards, others, problem):
    chunks = [
        (others[i : i + 7], np.arange(i, len(others))[:7] + 1) for i in range(0, len(others), 7)
    ]
    return canonical.overlap(np.array(boards, np.uint8), chunks, problem)


def image(board, random):
    side = int(len(board) ** 0.5)
    height, width = box_shape(side)

    def order(size):
        return [
            b * size + i for b in random.permutation(side // size) for i in random.permutation(size)
        ]

    grid = board.reshape(side, side)[order(height)][:, order(width)]
    grid = grid.T if height == width and random.random() < 0.5 else grid
    return np.uint8([0, *random.permutation(side) + 1])[grid.ravel()]


def least_image(board):
    """Over all 3,072 symmetries of 4x4 Sudoku."""
    orders = [p for p in itertools.permutations(range(4)) if p[0] // 2 == p[1] // 2]
    grid = np.arange(16).reshape(4, 4)
    moves = [g[np.ix_(r, c)].ravel() for g in (grid, grid.T) for r in orders for c in orders]
    labels = np.array([(0, *p) for p in itertools.permutations(range(1, 5))])
    return (labels[:, board[np.array(moves)]] @ 5 ** np.arange(16)).min()


@pytest.mark.parametrize("clues", [3, 5, 12])
def test_4x4_agrees_with_trying_every_symmetry(clues):
    random = np.random.default_rng(clues)
    grids = GRIDS
    boards = np.array([grids[i % 2] * (random.permutation(16) < clues) for i in range(80)])
    ours, theirs = boards[:50], np.array([image(board, random) for board in boards[50:]])
    known = [least_image(board) for board in theirs]
    expected = [least_image(board) in known for board in ours]
    found = overlap(ours, theirs, sudoku(4))
    assert 0 < sum(expected) < 50
    assert (found.lines > 0).tolist() == expected
    for board, line in zip(ours, found.lines, strict=True):
        assert not line or least_image(board) == known[line - 1]


@pytest.mark.parametrize("side", [6, 9, 16, 25])
def test_images_are_found_at_every_size(side):
    random = np.random.default_rng(side)
    shares = (0, 0.1, 0.3, 0.6, 0.95, 1)
    boards = np.uint8([solved(side) * (random.random(side**2) < share) for share in shares])
    found = overlap(boards, np.array([image(board, random) for board in boards]), sudoku(side))
    assert (found.lines > 0).all()
    assert found.is_exact.tolist() == [share == 0 for share in shares]


def test_the_answer_does_not_rest_on_the_fingerprint(monkeypatch):
    random = np.random.default_rng(0)
    board = np.uint8(solved(9) * (random.random(81) < 0.3))
    across_bands = board.reshape(9, 9)[[3, 1, 2, 0, 4, 5, 6, 7, 8]].ravel()
    monkeypatch.setattr(canonical, "fingerprints", lambda boards, _: np.zeros(len(boards), int))
    others = np.array([across_bands, image(board, random), image(board, random)])
    assert overlap([board], others, sudoku(9)).lines.tolist() == [2]


def test_full_grids_are_told_apart():
    """Every line of a full grid looks like every other, so here the search does all the work."""
    one, other = GRIDS
    assert least_image(one) != least_image(other)
    assert overlap([one, other], other[None, ::-1], sudoku(4)).lines.tolist() == [0, 1]


def test_an_exact_copy_is_named_before_an_image():
    board = np.uint8(solved(4)) * (np.arange(16) < 6)
    found = overlap([board, board], np.array([board[::-1], board]), sudoku(4))
    assert (found.lines.tolist(), found.is_exact.tolist()) == ([2, 2], [True, True])


def test_other_problems_are_only_relabelled():
    boards = [[1, 2, 0, 0], [1, 0, 2, 0], [1, 1, 0, 0]]
    found = overlap(boards, np.uint8([[2, 1, 0, 0]]), all_different(4, 2, lines(2)))
    assert found.lines.tolist() == [1, 0, 0]


def test_fingerprints_agree_with_brute_force_on_small_puzzles():
    random = np.random.default_rng(0)
    boards = np.uint8([image(GRIDS[i % 2], random) * (random.random(16) < 0.3) for i in range(200)])
    kinds = [*zip(canonical.views(boards, sudoku(4)).min(1), map(least_image, boards), strict=True)]
    assert len(set(kinds)) == len({a for a, _ in kinds}) == len({b for _, b in kinds}) < 200


def test_fingerprints_never_change_and_depend_on_the_rules_but_not_on_their_order():
    latin = all_different(16, 4, lines(4))
    reordered = all_different(16, 4, [line[::-1] for line in lines(4)[::-1]] + [[]])
    found = [canonical.fingerprints(GRIDS[:1], each)[0] for each in (sudoku(4), latin, reordered)]
    assert found == [7384606576391759031, *[8129666413223699990] * 2]
