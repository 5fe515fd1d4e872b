"""The decoding loop and the backtracking decoder, on denoisers whose behaviour is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards.backtracking import Backtracking
from rmdc.boards.decoders import OnePass
from rmdc.boards.marks import Beliefs, board_of, obeying
from rmdc.boards.recurrence import Queue, Recurrence, unfinished
from rmdc.boards.settings import BacktrackingSettings, GuessSettings

pytestmark = pytest.mark.slow

NO_GROUPS = np.zeros((1, 1), np.int32)


def decode(
    decoder, denoise, check, puzzles, values, budget, slots, window=1, count=None, halts=True
):
    recurrence = Recurrence(decoder, check, window, values, jnp.zeros, halts)
    count = len(puzzles) if count is None else count
    queue = Queue(jnp.asarray(puzzles, jnp.uint8), NO_GROUPS, jnp.int32(count), jnp.int32(budget))
    advance = jax.jit(lambda progress: recurrence.advance(denoise, queue, progress, 50))
    progress = recurrence.begin(queue, slots)
    while unfinished(queue, progress):
        progress = advance(progress)
    return jax.device_get(progress)


def beliefs_of(marks, logits, conflict=-9.0):
    conflicts = jnp.zeros(marks.shape) + jnp.reshape(conflict, (-1, 1, 1))
    heads = obeying(marks, logits), conflicts, jnp.zeros(marks.shape)
    return Beliefs(*(head[:, None] for head in heads))


def counting(groups, marks, state, steps, reported):
    """Believes that every blank holds the number of applications so far."""
    state += steps
    return state, beliefs_of(marks, jax.nn.one_hot(state.astype(int) - 1, 20)[:, None])


@pytest.mark.parametrize("slots", [1, 3, 32])
def test_each_board_halts_when_valid_and_the_budget_is_never_passed(slots):
    needs = np.random.default_rng(0).integers(1, 21, 25)
    puzzles = np.stack([needs, 0 * needs], -1)

    def check(boards, clues, groups):
        return boards[:, 1] >= clues[:, 0]

    done = decode(OnePass(), counting, check, puzzles, 20, 13, slots, window=2, count=23)
    np.testing.assert_array_equal(done.solved[:23], needs[:23] <= 12)
    np.testing.assert_array_equal(done.spent[:23], np.minimum(needs + needs % 2, 12)[:23])
    np.testing.assert_array_equal(done.boards[:23, 0], needs[:23])
    assert not done.spent[23:].any()


def test_without_the_check_a_board_that_was_valid_on_the_way_does_not_count():
    def check(boards, clues, groups):
        return boards[:, 1] == clues[:, 0]

    puzzles = np.array([[3, 0], [6, 0]])
    done = decode(OnePass(), counting, check, puzzles, 20, budget=6, slots=2, halts=False)
    assert (done.solved.tolist(), done.spent.tolist()) == ([False, True], [6, 6])


SECRET = jnp.array([3, 1, 2, 3, 2, 1], jnp.uint8)
BLANK = np.zeros((1, 6))


def is_secret(boards, clues, groups):
    return (boards == SECRET).all(-1)


def knows_nothing(groups, marks, state, steps, reported):
    return state, beliefs_of(marks, jnp.zeros(marks.shape))


def notices_wrong_guesses(groups, marks, state, steps, reported):
    board = board_of(marks)
    is_wrong = ((board > 0) & (board != SECRET)).any(-1)
    return state, beliefs_of(marks, jnp.zeros(marks.shape), jnp.where(is_wrong, 9.0, -9.0))


def backtracking(**settings):
    defaults = dict(prune=1e-3, stall=10, conflict=0, noise=1, caution=1.5)
    return Backtracking(
        BacktrackingSettings(**defaults | settings), GuessSettings(merit=1, options=1)
    )


def test_backtracking_is_complete_and_conflicts_make_it_quick():
    blind = decode(backtracking(), knows_nothing, is_secret, BLANK, 3, 3 * 3**6, 1)
    warned = decode(backtracking(), notices_wrong_guesses, is_secret, BLANK, 3, 3 * 3**6, 1)
    assert blind.solved[0] and warned.solved[0]
    assert warned.spent[0] <= 6 * 2 * 3 < blind.spent[0]


@pytest.mark.parametrize("logit", [-7, -14])
def test_restarts_recover_a_wrongly_pruned_value(logit):
    def overconfident(groups, marks, state, steps, reported):
        _, beliefs = notices_wrong_guesses(groups, marks, state, steps, reported)
        return state, beliefs._replace(logits=beliefs.logits.at[:, :, 0, 2].add(logit))

    assert decode(backtracking(), overconfident, is_secret, BLANK, 3, 4000, 1).solved[0]
    assert not decode(backtracking(caution=0), overconfident, is_secret, BLANK, 3, 4000, 1).solved[
        0
    ]


def test_no_retreat_reaches_a_clue():
    done = decode(backtracking(), notices_wrong_guesses, is_secret, [[1, 1, 0, 0, 0, 0]], 3, 200, 1)
    assert not done.solved[0]
    assert done.boards[0, :2].tolist() == [1, 1]


def test_an_answer_does_not_depend_on_its_batch():
    puzzles = np.asarray(SECRET) * (np.random.default_rng(0).random((12, 6)) < 0.3)
    forwards = decode(backtracking(), knows_nothing, is_secret, puzzles, 3, 3000, 5)
    backwards = decode(backtracking(), knows_nothing, is_secret, puzzles[::-1], 3, 3000, 2)
    np.testing.assert_array_equal(forwards.spent, backwards.spent[::-1])
    assert len(set(forwards.spent)) > 3
