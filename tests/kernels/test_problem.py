import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import rmdc
from rmdc import kernels
from rmdc.data_gen.problems import diagonal
from rmdc.kernels import SUDOKU, Problem, all_different, host
from rmdc.kernels.problem import boxes, lines
from tests.kernels import oracle

DIAGONAL = diagonal().groups


@pytest.mark.parametrize(
    "make",
    [
        lambda: dataclasses.replace(SUDOKU, groups=DIAGONAL),
        lambda: jax.tree.map(lambda _: DIAGONAL, SUDOKU),
        lambda: jax.tree.map(lambda _: jnp.asarray(DIAGONAL), SUDOKU),
    ],
)
def test_other_groups_leave_the_tuned_path(make):
    board = host.solve(np.zeros(81, np.uint8), problem=make()).solution
    assert oracle.check(diagonal(), board.tolist(), [0] * 81)


def test_traced_groups_are_obeyed():
    plain = host.solve(np.zeros(81, np.uint8)).solution
    assert not oracle.check(diagonal(), plain.tolist(), [0] * 81)
    check = jax.jit(lambda groups: kernels.check(plain, problem=SUDOKU.with_groups(groups)))
    assert check(SUDOKU.groups) and not check(DIAGONAL)


def test_the_tuned_path_follows_from_the_groups_and_survives_jit():
    problem = all_different(81, 9, lines(9) + boxes(9))
    assert problem.is_sudoku9 and jax.jit(lambda problem: problem.is_sudoku9)(problem)


def test_the_groups_cannot_change_afterwards_and_padding_may_come_first():
    groups = np.array([[-1, 0, 1]])
    problem = Problem(groups, 2, 3)
    groups[0, 1] = 99
    assert host.solve([0, 0], 10, problem=problem).count == 6


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dataclasses.replace(SUDOKU, cells=16, values=4), "from 0 to 15"),
        (lambda: Problem(np.array([[0, 2]]), 2, 2), "group 0 needs distinct cells"),
        (lambda: Problem(np.array([[[0, 1], [1, 1]]]), 2, 2), "group 1 needs distinct cells"),
        (lambda: Problem(np.array([[0, -2]]), 2, 2), "group 0"),
        (lambda: Problem(np.array([[0, 2**32 + 1]]), 2, 2), "group 0"),
        (lambda: Problem(np.array([[0, 1]]), 2, 33), "1 to 32 values"),
        (lambda: Problem(np.array([[0, 1]]), 2, 0), "1 to 32 values"),
        (lambda: Problem(np.array([[0.0, 1.5]]), 2, 2), "must be integers"),
        (lambda: Problem([[0, 1], [0]], 2, 2), "differ in length"),
        (lambda: all_different(3, 2, [(0, 1.9)]), "1.9"),
        (lambda: all_different(3, 2.5, [(0, 1)]), "2.5"),
        (lambda: all_different(3, 2, [0, 1]), "lists of cells"),
        (lambda: kernels.sudoku(0), "got 0"),
        (lambda: host.solve([[0] * 81, [0] * 80]), "differ in length"),
    ],
)
def test_an_invalid_problem_cannot_be_made(make, message):
    with pytest.raises(rmdc.InputError, match=message):
        make()
