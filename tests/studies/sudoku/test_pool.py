"""Boards enter and leave the pool when they should. The hand rule stands in for a network."""

import jax
import numpy as np
import pytest

from rmdc.boards import decoding
from rmdc.boards.marks import marks_of
from rmdc.boards.settings import DecoderSettings
from rmdc.boards.singles import HandRule
from rmdc.data_gen.families import Examples
from rmdc.kernels import sudoku
from rmdc.studies.sudoku.pool import PoolLoss
from rmdc.studies.sudoku.settings import TrainSettings

SOLUTION = np.uint8([*map(int, "1234341221434321")])


@pytest.mark.slow
def test_a_board_leaves_when_it_is_solved_doomed_for_long_or_old():
    problem, rule = sudoku(4), HandRule(16, 4)
    settings = TrainSettings(
        objective="direct", window=2, decisions=1, max_age=8, patience=4, merit_weight=0
    )
    decoder = DecoderSettings.read({"name": "one_pass", "window": 2})
    loss = PoolLoss(rule, decoding.recurrence_for(decoder, rule, problem), problem, settings)
    # One blank, which a round solves; and twice no clue, with which singles get nowhere.
    puzzles = np.uint8([[0, *SOLUTION[1:]], [0] * 16, [0] * 16])
    examples = Examples(puzzles, np.tile(SOLUTION, (3, 1)))
    step = jax.jit(lambda pool: loss({}, pool, (examples, np.zeros(3)), jax.random.key(0))[1])

    pool, _ = step(loss.empty(examples))
    wrong = marks_of(np.uint8([2] + [0] * 15), 4)
    pool = pool._replace(slots=pool.slots._replace(marks=pool.slots.marks.at[1].set(wrong)))
    ages, doomed = [pool.slots.spent.tolist()], []
    for _ in range(4):
        pool, metrics = step(pool)
        ages.append(pool.slots.spent.tolist())
        doomed.append(round(3 * float(metrics["doomed"])))
    assert np.transpose(ages).tolist() == [[2] * 5, [2, 4, 6, 2, 4], [2, 4, 6, 8, 2]]
    assert doomed == [1, 1, 0, 0]
