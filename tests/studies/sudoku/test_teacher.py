import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards import singles
from rmdc.boards.marks import marks_of
from rmdc.boards.settings import BacktrackingSettings
from rmdc.data_gen.generate import generate
from rmdc.kernels.problem import SUDOKU, all_different
from rmdc.studies.sudoku import teacher
from tests.kernels import oracle


@pytest.fixture(scope="module")
def examples():
    return generate("sudoku", 0, "validation", 24)


def test_rounds_end_where_the_oracle_does_and_find_its_contradictions(examples):
    guessed = examples.puzzles.copy()
    for board, solution in zip(guessed, examples.solutions, strict=True):
        cell = np.flatnonzero(board == 0)[0]
        others = oracle.legal_sets(SUDOKU, board)[cell] - {solution[cell]}
        board[cell] = min(others, default=solution[cell])
    boards = np.concatenate([examples.puzzles, guessed])
    alive, in_conflict = map(np.asarray, singles.rounds(marks_of(boards, 9), SUDOKU.groups, 40))

    fixpoints = [oracle.settle(SUDOKU, oracle.start(SUDOKU, board)) for board in boards]
    contradicts = [sets is None for sets in fixpoints]
    assert in_conflict.any((1, 2, 3)).tolist() == contradicts and 0 < sum(contradicts) <= 24
    for last, sets in zip(alive[:, -1], fixpoints, strict=True):
        assert sets is None or [set(np.flatnonzero(cell) + 1) for cell in last] == sets


def test_marks_agree_with_a_solution_until_they_exclude_it(examples):
    marks = marks_of(examples.puzzles, 9)
    assert teacher.agrees(marks, examples.solutions).all()
    assert not teacher.agrees(marks, examples.solutions % 9 + 1).any()


def test_another_solution_replaces_one_that_a_guess_left_behind():
    path = all_different(3, 2, [(0, 1), (1, 2)])
    marks = marks_of(jnp.array([[1, 0, 0], [2, 0, 0], [1, 0, 2]], jnp.uint8), 2)
    found = teacher.solution_within(marks, jnp.array([[1, 2, 1]] * 3, jnp.uint8), path)
    assert found[:2].tolist() == [[1, 2, 1], [2, 1, 2]]
    assert teacher.agrees(marks, found).tolist() == [True, True, False]


@pytest.mark.slow
def test_merit_is_fitted_by_the_oracles_tree_sizes():
    puzzle = generate("sudoku", 0, "validation", 1, min_guesses=4).puzzles[0]
    sets, merit = oracle.settle(SUDOKU, oracle.start(SUDOKU, puzzle)), np.zeros((1, 81, 9), "f")
    for cell, options in enumerate(sets):
        for value in options if len(options) > 1 else ():
            sides = (
                [*sets[:cell], side, *sets[cell + 1 :]] for side in ({value}, options - {value})
            )
            tree = sum(oracle.solve(SUDOKU, puzzle, allowed=oracle.as_masks(s))[2] for s in sides)
            merit[0, cell, value - 1] = -np.log1p(tree)

    def loss(merit):
        return teacher.merit_loss(jax.random.key(0), merit, marks_of(puzzle[None], 9), SUDOKU)[0]

    # Some multiple of minus the log of the true tree fits perfectly, whatever is added to it.
    losses = [jax.jit(loss)(scale * merit + 5) for scale in range(-8, 9)]
    assert min(losses[9:]) < 1e-6 < 0.1 < min(losses[:9])


def test_one_alarm_at_any_conflict_is_enough_for_a_board():
    in_conflict = np.zeros((1, 1, 4, 2), bool)
    in_conflict[..., :2, 0] = True

    def losses(alarmed, labels=in_conflict, is_doomed=True):
        logits = np.full(labels.shape, -20, "f")
        logits[..., alarmed, 0] = 20
        arguments = logits, labels, np.array([is_doomed])
        both = teacher.board_conflict_loss, teacher.conflict_loss
        return [loss(*arguments).item() for loss in both]

    assert losses([0]) == pytest.approx([0, 10], abs=1e-3)
    assert losses([3])[0] > 19  # An alarm elsewhere does not count.
    assert losses([], in_conflict & False)[0] == pytest.approx(0, abs=1e-3)
    false_alarms = [losses([0], in_conflict & False, doomed)[0] for doomed in (False, True)]
    assert false_alarms[0] > 10 * false_alarms[1] > 0


def test_pruning_pushes_a_struck_candidate_until_the_decoder_would_drop_it():
    def push(p):
        logits, is_struck = jnp.log(jnp.array([[p, 1 - p]])), jnp.array([[True, False]])
        return jax.grad(teacher.pruning_loss)(logits, is_struck)[0, 0]

    threshold = BacktrackingSettings().prune
    assert push(0.1) > push(threshold) > 0.5 and push(threshold / 1000) < 0.01
