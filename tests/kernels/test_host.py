import subprocess
import sys

import numpy as np
import pytest

from rmdc import kernels
from rmdc.errors import InputError
from rmdc.kernels import Problem, host, library, sudoku
from tests.kernels import cases, oracle
from tests.kernels.cases import assert_same

SMALL = sudoku(4)


@pytest.mark.parametrize("has_library", [True, False])
def test_host_agrees_with_the_oracle_on_strided_arrays(has_library, monkeypatch):
    if not has_library:
        monkeypatch.setattr(library, "load", lambda name: None)
    boards = np.asfortranarray(cases.boards("sudoku4").astype(np.int64))[::-2]
    solved = host.solve(boards, 3, problem=SMALL, budget=2)
    assert all(type(part) is np.ndarray for part in solved)
    assert_same(solved, zip(*(oracle.solve(SMALL, board, 3, 2) for board in boards), strict=True))
    expected = [oracle.check(SMALL, *row) for row in zip(solved.solution, boards, strict=True)]
    assert host.check(solved.solution, boards, problem=SMALL).tolist() == expected


def test_one_board_no_boards_and_a_batch_of_graphs():
    assert host.solve([0] * 16, 1000, problem=SMALL).count == 288
    assert host.solve(np.zeros((0, 81), np.uint8)).solution.shape == (0, 81)
    graphs = Problem(np.array([[(0, 1), (1, 2), (0, 2)], [(0, 1), (1, 2), (-1, -1)]]), 3, 2)
    assert host.solve([0, 0, 0], problem=graphs).count.tolist() == [0, 2]
    assert_same(host.solve([0, 0, 0], problem=graphs), kernels.solve([0, 0, 0], problem=graphs))


def test_a_board_of_the_wrong_size_is_refused():
    with pytest.raises(InputError, match="81"):
        host.solve(np.zeros(80, np.uint8))


@pytest.mark.skipif(library.load("verifier") is None, reason="not built")
def test_solving_does_not_import_jax():
    code = "from rmdc.kernels import host; import sys; host.solve([0] * 81); print(*sys.modules)"
    assert "jax" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
