import logging

import numpy as np
import pytest

from rmdc import progress
from rmdc.boards import controls
from rmdc.boards.settings import DecoderSettings
from rmdc.data_gen.generate import generate
from rmdc.kernels.problem import SUDOKU
from tests.kernels import oracle

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def examples():
    return generate("sudoku", 0, "validation", 24)


def test_without_guesses_the_hand_rule_solves_just_what_singles_do(examples):
    def spent(window):
        settings = DecoderSettings.read({"name": "one_pass", "budget": 96, "window": window})
        return controls.hand_rule(SUDOKU, settings)(examples.puzzles)

    fixpoints = [oracle.settle(SUDOKU, oracle.start(SUDOKU, board)) for board in examples.puzzles]
    is_settled = np.array([all(len(cell) == 1 for cell in sets) for sets in fixpoints])
    by_step, by_round = spent(1), spent(2)
    assert 0 < is_settled.sum() < 24 and by_step.solved.tolist() == is_settled.tolist()
    assert by_step.spent.tolist() == by_round.spent.tolist()


def test_with_backtracking_it_solves_them_all_and_reports_progress(examples, monkeypatch):
    said = []
    monkeypatch.setattr(progress, "_FIRST_SECONDS", 0)
    monkeypatch.setattr(progress, "_LONGEST_SECONDS", 0)
    monkeypatch.setattr(logging.getLogger(progress.__name__), "info", lambda _, x: said.append(x))
    puzzles = np.tile(examples.puzzles, (8, 1))
    decoded = controls.hand_rule(SUDOKU, DecoderSettings.read({}))(puzzles)
    np.testing.assert_array_equal(decoded.boards[:24], examples.solutions)
    assert said and all(" of 192, " in line and line.endswith(" left") for line in said)
