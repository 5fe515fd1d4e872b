import functools

import jax
import numpy as np
import pytest

from rmdc.data_gen import splits
from rmdc.data_gen.problems import problem_named
from rmdc.data_gen.symmetries import augment
from rmdc.kernels import SUDOKU, fill
from tests.kernels import cases, oracle

pytestmark = pytest.mark.slow


def augmented(problem, count, *boards):
    keys = jax.random.split(jax.random.key(0), count)
    return map(np.asarray, jax.jit(jax.vmap(lambda key: augment(key, problem, *boards)))(keys))


@functools.cache
def orbits():
    """200 symmetric copies of each of 300 solutions."""
    (boards,) = augmented(SUDOKU, 200, fill(cases.seeds(300)))
    return boards.transpose(1, 0, 2)


@pytest.mark.parametrize("name", ["sudoku", "sudoku6", "diagonal"])
def test_a_symmetry_keeps_the_rules_and_treats_boards_alike(name):
    problem = problem_named(name)
    solution = np.asarray(fill(cases.seeds(1), problem=problem))[0]
    puzzle = solution * (np.arange(problem.cells) % 5 == 0)
    puzzles, solutions = augmented(problem, 30, puzzle, solution)
    assert all(oracle.check(problem, *pair) for pair in zip(solutions, puzzles, strict=True))
    assert set((puzzles > 0).sum(1)) == {(puzzle > 0).sum()}
    assert len(np.unique(solutions, axis=0)) > 25
    assert ((puzzles > 0) == (puzzle > 0)).all() == (name == "diagonal")


def test_every_symmetry_of_4x4_sudoku_occurs():
    # One board a cell, stacked, shows where each cell went.
    (marks,) = augmented(problem_named("sudoku4"), 3000, np.eye(16, dtype=np.uint8))
    assert len(np.unique(marks.argmax(-1), axis=0)) == 2 * 8 * 8
    assert set(marks.max((1, 2))) == {1, 2, 3, 4}


def test_the_rectangle_fingerprint_is_constant_on_orbits_and_tells_them_apart():
    prints = np.asarray(jax.jit(splits.rectangle_fingerprint)(orbits().reshape(-1, 81)))
    prints = prints.reshape(300, 200)
    assert (prints == prints[:, :1]).all()
    assert len(set(prints[:, 0])) > 295


def test_the_partition_fingerprint_ignores_relabelling_only():
    boards = orbits()[0]
    labels = np.array([0, 4, 9, 1, 7, 2, 8, 3, 6, 5], np.uint8)
    prints = splits.partition_fingerprint(boards).tolist()
    assert prints == splits.partition_fingerprint(labels[boards]).tolist()
    assert len(set(prints)) == 200
