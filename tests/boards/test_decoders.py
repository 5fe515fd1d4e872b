import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards import decoders
from rmdc.boards.marks import Beliefs, board_of, marks_of, obeying
from rmdc.diffusion import rules

RULES = {
    "fixed_k": rules.FixedK(4),
    "random_order": rules.RandomOrder(4),
    "threshold": rules.Threshold(0.9),
    "entropy_budget": rules.EntropyBudget(0.5),
    "remasking": rules.Remasking(4),
}


def committed(rule, top, is_masked=(1, 1, 1, 1), number=1):
    top = jnp.array(top)
    probabilities = jnp.stack([top, 1 - top], -1)
    state = rules.Pass(
        probabilities, jnp.array(is_masked, bool), jnp.ones(4, bool), top, number, None
    )
    return np.flatnonzero(rule(state)).tolist()


def test_fixed_k_takes_an_equal_share_most_confident_first():
    assert committed(rules.FixedK(2), [0.6, 0.9, 0.7, 0.8]) == [1, 3]
    assert committed(rules.FixedK(2), [0.6, 0.9, 0.7, 0.8], (1, 0, 1, 0), 2) == [0, 1, 2, 3]


def test_threshold_takes_the_sure_or_else_the_best():
    assert committed(rules.Threshold(0.75), [0.6, 0.9, 0.7, 0.8]) == [1, 3]
    assert committed(rules.Threshold(0.95), [0.6, 0.9, 0.7, 0.8]) == [1]


def test_entropy_budget_sums_entropies():
    top = [0.5, 0.99, 0.9, 0.8]  # 0.693, 0.056, 0.325 and 0.500 nats
    assert committed(rules.EntropyBudget(0.39), top) == [1, 2]
    assert committed(rules.EntropyBudget(0.37), top) == [1]
    assert committed(rules.EntropyBudget(0), top) == [1]


def test_remasking_takes_back_a_doubtful_commit():
    arguments = [0.55, 0.9, 0.7, 0.8], (0, 1, 1, 1), 2
    assert committed(rules.Remasking(4), *arguments) == [1, 3]
    assert committed(rules.FixedK(4), *arguments) == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_every_pass_keeps_the_clues_and_gains_a_cell(name):
    decoder, rng = decoders.InPasses(RULES[name], recurrences=2), np.random.default_rng(0)
    decide = jax.jit(decoder.decide)
    for _ in range(10):
        clues = rng.integers(1, 5, 16, np.uint8) * (rng.random(16) < 0.3)
        marks = marks_of(clues, 4)
        memory, gives_up, passes = decoder.start(marks), False, 0
        while not gives_up:
            passes += 1
            logits = obeying(marks, 3 * rng.normal(size=(16, 4)).astype("f"))
            beliefs, before = Beliefs(logits, logits, logits), board_of(marks)
            midway = decide(marks, memory, beliefs, 2 * passes - 1)
            assert (midway.marks == marks).all() and not midway.resets
            marks, memory, resets, gives_up = decide(marks, memory, beliefs, 2 * passes)
            board = board_of(marks)
            assert resets and (board > 0).sum() > (before > 0).sum()
            assert ((board == clues) | (clues == 0)).all()
        assert board.all()
        assert passes == 4 or name in ("threshold", "entropy_budget")


def test_passes_can_keep_the_state():
    marks, logits = marks_of(np.zeros(4, np.uint8), 2), jnp.zeros((4, 2))
    decoder = decoders.InPasses(rules.FixedK(2), recurrences=2, keeps_state=True)
    beliefs = Beliefs(logits, logits, logits)
    decision = decoder.decide(marks, decoder.start(marks), beliefs, jnp.int32(2))
    assert not decision.resets and (board_of(decision.marks) > 0).sum() == 2


def test_restarts_draw_new_guesses_in_doubtful_cells_from_the_first_attempts_beliefs():
    clues = marks_of(np.uint8([1, 0, 0, 0, 0, 0]), 3)
    doubtful, sure = [0.0, 0.0, -30.0], [30.0, 0.0, 0.0]
    first, later = jnp.array([sure, sure, sure, *[doubtful] * 3]), jnp.eye(3)[np.full(6, 2)] * 30
    decoder, marks, boards = decoders.Restarts(recurrences=2, guesses=2), clues, set()
    decide, memory = jax.jit(decoder.decide), decoder.start(clues)
    for spent in range(1, 41):
        logits, before = obeying(marks, first if spent <= 2 else later), marks
        marks, memory, resets, _ = decide(marks, memory, Beliefs(logits, logits, logits), spent)
        assert resets == (spent % 2 == 0) and (resets or (marks == before).all())
        boards |= {tuple(board_of(marks).tolist())} if resets else set()
    assert len(boards) > 6  # Of 12 that there are.
    assert all(b[:3] == (1, 0, 0) and b[3:].count(0) == 1 and 3 not in b for b in boards)
