"""The shipped weights, through the model and its evaluation."""

import copy
import json

import numpy as np
import pytest

from rmdc.boards import guided
from rmdc.boards import model as models
from rmdc.boards.settings import DECODER
from rmdc.data_gen.generate import generate
from rmdc.kernels import host, ops
from rmdc.kernels.problem import SUDOKU, sudoku
from rmdc.studies.sudoku import evaluation
from rmdc.studies.sudoku.data import Puzzles
from rmdc.studies.sudoku.settings import Config
from rmdc.training import config as configs
from rmdc.training import weights
from tests.kernels import oracle

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model():
    return models.load()


@pytest.fixture(scope="module")
def hard():
    return generate("sudoku", 7, "validation", 40, min_guesses=8)


def with_decoder(model, **settings):
    config = copy.deepcopy(model.config)
    config["decoder"] |= settings
    return models.Model(model.params, config)


def test_the_recipe_and_the_report_are_those_of_the_weights():
    shipped = weights.read(weights.SHIPPED)
    report = json.loads((weights.SHIPPED / "report.json").read_text())
    assert report["weights_sha256"] == shipped.sha256
    assert report["config"] == shipped.config == configs.plain(configs.load("sudoku:shipped"))


def test_it_solves_hard_puzzles_with_no_exact_step_but_the_check(hard, monkeypatch):
    for op in ("solve", "propagate", "legal_sets"):
        monkeypatch.delattr(ops, op)
    monkeypatch.delattr(host, "solve")
    proposal = with_decoder(models.load()).propose(hard.puzzles, SUDOKU)
    np.testing.assert_array_equal(proposal.solution, hard.solutions)


def test_an_answer_does_not_depend_on_its_batch_or_on_a_larger_budget(model, hard):
    together = model.propose(hard.puzzles, SUDOKU)
    assert model.propose(hard.puzzles[7:8], SUDOKU).steps[0] == together.steps[7]
    short = model.propose(hard.puzzles[::-1], SUDOKU, budget=32)
    np.testing.assert_array_equal(short.solved[::-1], together.steps <= 32)
    assert 0 < short.solved.sum() < 40 and not short.solution[~short.solved].any()


def test_it_solves_a_size_that_it_never_saw(model):
    examples = generate("sudoku16", 0, "validation", 2)
    proposal = model.propose(examples.puzzles, sudoku(16))
    np.testing.assert_array_equal(proposal.solution, examples.solutions)


def test_a_trace_replays_the_decode(model, hard):
    steps = model.propose(hard.puzzles, SUDOKU).steps
    row = steps.argmax()
    trace = model.trace(hard.puzzles[row], SUDOKU)
    assert trace.solved and len(trace.beliefs) == steps[row]
    np.testing.assert_array_equal(trace.beliefs[-1].argmax(-1) + 1, hard.solutions[row])
    assert {kind for _, kind, _, _ in trace.events} >= {"commit", "retreat"}
    for frame, kind, cell, value in trace.events:
        assert kind == "restart" or trace.marks[frame, cell, value - 1] == 1 + (kind == "retreat")


def test_guided_search_needs_fewer_guesses_than_mrv(model, hard):
    ours = model.guided(hard.puzzles, SUDOKU)
    plain = guided.search(guided.fewest_values, hard.puzzles, SUDOKU)
    assert (ours.count == 1).all() and (ours.solution == hard.solutions).all()
    assert ours.guesses.sum() < 0.7 * plain.guesses.sum()


@pytest.mark.parametrize("name", [*DECODER.built_in][1:])
def test_every_decoder_solves_easy_puzzles_and_keeps_the_clues(model, hard, name):
    easy = np.where(np.arange(81) % 3 == 0, hard.solutions, hard.puzzles)[:8]
    boards = np.concatenate([easy, hard.puzzles[:8]])
    decoded = with_decoder(model, name=name, recurrences=8).decode(boards, SUDOKU, budget=64)
    assert decoded.solved[:8].all() and decoded.boards.all()
    assert ((decoded.boards == boards) | (boards == 0)).all()
    assert decoded.solved.tolist() == [
        oracle.check(SUDOKU, board.tolist(), clues)
        for board, clues in zip(decoded.boards, boards, strict=True)
    ]


def test_evaluation_scores_boards_by_the_rules_and_cells_on_blanks_alone(model, hard):
    puzzles, solutions = hard.puzzles.copy(), hard.solutions.copy()
    puzzles[0, np.arange(81) < 70] = solutions[0, :70]
    solutions[0] = solutions[0] % 9 + 1  # A valid board counts, whatever is on record.
    puzzles[1, :2], solutions[1] = 5, 0  # It has no solution: a failed board with no cells.
    brief = with_decoder(model, budget=16)
    evaluator = evaluation.Evaluator(Config.read(brief.config | {"eval": {"untrained_size": 4}}))
    metrics = evaluator.whole(Puzzles(puzzles, solutions, SUDOKU, "hard"), model.params).metrics

    boards = brief.decode(puzzles, SUDOKU).boards
    solved = [oracle.check(SUDOKU, b.tolist(), p) for b, p in zip(boards, puzzles, strict=True)]
    assert solved[:2] == [True, False]
    assert metrics["board_accuracy"][:2] == (np.mean(solved), 40)
    assert metrics["board_accuracy_within_16"] == metrics["board_accuracy"]
    is_right = np.delete(boards == hard.solutions, 1, 0)[np.delete(puzzles, 1, 0) == 0]
    assert metrics["blank_cell_accuracy"][:2] == (pytest.approx(is_right.mean()), len(is_right))
    assert sum(value.n for name, value in metrics.items() if name.endswith("_clues")) == 40
    assert metrics["untrained_board_accuracy"].n == 4


def test_the_shipped_transformer_is_its_recipes_and_solves_without_the_groups():
    folder = weights.named()["transformer"]
    report = json.loads((folder / "report.json").read_text())
    assert report["weights_sha256"] == weights.read(folder).sha256
    assert report["config"] == configs.plain(configs.load("transformer:long"))
    examples, model = generate("sudoku", 7, "validation", 24), models.load("transformer")
    proposal = model.propose(examples.puzzles, SUDOKU)
    assert proposal.solved.sum() >= 18  # Singles would solve about ten.
    assert (proposal.solution == examples.solutions)[proposal.solved].all()
