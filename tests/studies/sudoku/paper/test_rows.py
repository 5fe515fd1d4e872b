import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards.denoisers import INGREDIENTS
from rmdc.boards.marks import marks_of
from rmdc.data_gen import generate
from rmdc.errors import InputError
from rmdc.kernels.problem import sudoku
from rmdc.studies.sudoku.paper import losses, passes
from rmdc.studies.sudoku.paper.networks import Network
from rmdc.training import config as configs
from rmdc.training import run, sweep
from rmdc.training import task as tasks

KEY = jax.random.key(0)
TINY = Network(sudoku(4), "transformer", 8, 2, 2, True, True, True, False)


@pytest.fixture(scope="module")
def examples():
    return generate.generate("sudoku4", 0, "test", 8)


@pytest.mark.parametrize(
    ("row", "published"),
    [("full", 212e3), ("untied", 6.34e6), ("feed_forward", 37.9e6), ("autoregressive", 2.4e6)],
)
def test_the_paper_size_has_the_published_parameter_counts(row, published):
    config = configs.load(f"ablations:paper,{row}")
    network, boards = Network(sudoku(9), **config.model), jnp.zeros((256, 81), jnp.uint8)

    def one_step():
        params = network.init(KEY)
        lesson = losses.lesson(KEY, boards, boards, config.train, network.depth)
        return params, losses.loss(network, params, lesson)["loss"]

    params, loss = jax.eval_shape(one_step)
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == pytest.approx(published, rel=0.015)
    assert loss.shape == (config.train.batch_size,)


@pytest.mark.parametrize(
    "spec", ["ablations:transformer", "ablations:equivariant", "ablations:paper", "ingredients"]
)
def test_every_row_builds(spec):
    arms = sweep.load(spec)
    assert all("test" in tasks.build(members[0]).evaluators for members in arms.values())


def test_the_autoregressive_model_cannot_see_ahead_and_decodes_a_cell_at_a_time(examples):
    network = dataclasses.replace(TINY, name="autoregressive")
    params, puzzles = network.init(KEY), examples.puzzles
    predict = jax.jit(lambda shown: network.unroll(params, shown, jnp.ones(8), 2)[-1])
    boards = np.zeros_like(puzzles)
    for cell in range(16):  # Later cells are still zeros here, but not in the decoder.
        likeliest = predict(np.concatenate([puzzles, boards], -1))[:, cell].argmax(-1) + 1
        boards[:, cell] = np.where(puzzles[:, cell] > 0, puzzles[:, cell], likeliest)
    decoded = passes.Decoder(network, 2).decode(params, puzzles, passes.ONE_PASS)
    np.testing.assert_array_equal(decoded.boards, boards)


def test_what_each_lesson_shows_scores_and_weighs(examples):
    def lesson(**changes):
        settings = configs.overridden(configs.load("ablations"), changes).train
        return losses.lesson(KEY, examples.puzzles, examples.solutions, settings, 3)

    direct = lesson(**{"train.objective": "direct", "train.supervision": "last"})
    np.testing.assert_array_equal(direct.boards, examples.puzzles)
    np.testing.assert_array_equal(direct.is_scored, examples.puzzles == 0)
    np.testing.assert_allclose(direct.weights[0], [0, 0, 1])
    rebuilt = lesson(**{"train.all_cells": True})
    assert rebuilt.is_scored.all()
    np.testing.assert_allclose(rebuilt.weights[0], np.array([1, 2, 3]) / 6, rtol=1e-6)


def test_each_ingredient_changes_the_block(examples):
    whole = EquivariantDenoiser(16, 4, 4)
    params = whole.init(KEY)
    params["gate"] *= 0.5  # It starts at one, which is its ablation.
    marks, groups = marks_of(examples.puzzles, 4), jnp.asarray(sudoku(4).groups)

    @jax.jit
    def logits():
        denoisers = (dataclasses.replace(whole, without=name) for name in ("", *INGREDIENTS))
        state = jnp.ones_like(whole.initial_state(8))
        return [each.bind(params)(groups, marks, state, 1, 1)[1].logits for each in denoisers]

    full, *ablated = logits()
    assert all(np.abs(each - full).max() > 1e-3 for each in ablated)


def test_a_row_learns_and_chooses_its_decoder_on_validation_puzzles(tmp_path):
    changes = {
        **{"steps": 60, "data.family": "sudoku4", "data.train_size": 64, "model.depth": 4},
        **{"eval.size": 25, "eval.validation_size": 25, "eval.deepest": 1},
        "data.overlap": "allow",
        "optimiser.name": "adamw",
        "optimiser.warmup_steps": 5,
        "optimiser.learning_rate": 3e-2,
        "decoder.candidates": ("fixed_k=1", "fixed_k=12"),
        "decoder.curve": ("fixed_k=1", "fixed_k=12"),
    }
    config = configs.overridden(configs.load("ablations:equivariant"), changes)
    found = {k: v["value"] for k, v in run.run(config, tmp_path)["metrics"]["test"].items()}
    assert "chose_fixed_k_12" in found
    assert found["board_accuracy"] == found["fixed_k_board_accuracy_at_12"] > 0.7
    assert found["fixed_k_passes_at_1"] == 1
    assert found["one_pass_board_accuracy"] == found["recurrences_board_accuracy_at_4"]

    config.data.overlap = "refuse"  # 4x4 has few puzzles, so the generated splits share some.
    with pytest.raises(InputError, match="also in the generated training set"):
        tasks.build(config).train_sha256()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"decoder.candidates": ("fixed_k=0",)}, "RULE=VALUE"),
        ({"decoder.curve": ("best=1",)}, "RULE=VALUE"),
        ({"train.supervision": "all"}, "train.supervision is one of"),
        ({"model.tied": False, "decoder.recurrences": 16}, "only tied layers"),
    ],
)
def test_a_bad_setting_is_refused_before_training(changes, message):
    with pytest.raises(InputError, match=message):
        tasks.build(configs.overridden(configs.load("ablations"), changes))
