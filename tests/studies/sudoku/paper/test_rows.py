import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards.denoisers import INGREDIENTS, EquivariantDenoiser
from rmdc.boards.marks import marks_of
from rmdc.data_gen import generate
from rmdc.diffusion import objectives, rules
from rmdc.diffusion.masked import MaskedDiffusion, fill_in
from rmdc.errors import InputError
from rmdc.kernels.problem import sudoku
from rmdc.studies.sudoku.paper import passes
from rmdc.studies.sudoku.paper.networks import Network
from rmdc.training import config as configs
from rmdc.training import run, sweep
from rmdc.training import task as tasks

pytestmark = pytest.mark.slow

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
    task = tasks.build(configs.overridden(config, {"data.train_size": 0}))
    params, carry = jax.eval_shape(task.init, KEY)
    loss, _ = jax.eval_shape(lambda params: task.loss(params, carry, task.batch(1), KEY), params)
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == pytest.approx(published, rel=0.015)
    assert loss.shape == ()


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
    decoder = passes.PassDecoder(MaskedDiffusion(passes.Unrolled(network, 2)), network, 2)
    decoded = decoder.decode(params, puzzles, rules.FixedK(1))
    np.testing.assert_array_equal(decoded.tokens, boards)


def loss_and_logits(*changes):
    """Of a tiny row on its first batch. Each parameter is drawn from its name, so rows share it."""
    tiny = {"data.family": "sudoku4", "data.train_size": 0, "data.overlap": "allow"}
    tiny |= {"model.width": 8, "model.heads": 2, "model.depth": 2}
    task = tasks.build(configs.overridden(configs.load("ablations"), tiny | dict(changes)))

    def drawn(path, leaf):
        rng = np.random.default_rng(list(jax.tree_util.keystr(path).encode()))
        return rng.normal(0, 0.5, leaf.shape).astype(np.float32)

    params = jax.tree.map_with_path(drawn, jax.eval_shape(task.init, KEY)[0])
    return task.loss(params, (), task.batch(1), KEY)[0], jax.jit(task.forward)(params)[-1]


plain = functools.cache(lambda name: loss_and_logits(("model.name", name)))


@pytest.mark.parametrize("name", ["transformer", "equivariant"])
@pytest.mark.parametrize(
    "switch",
    [
        ("model.tied", False),
        ("model.injection", False),
        ("model.step_embedding", False),
        ("model.budget_embedding", True),
    ],
    ids=str,
)
def test_each_switch_of_the_network_changes_its_output(name, switch):
    loss, logits = loss_and_logits(("model.name", name), switch)
    assert abs(logits - plain(name)[1]).max() > 1e-3 and abs(loss - plain(name)[0]) > 1e-4


@pytest.mark.parametrize(
    "switch",
    [
        ("train.objective", "mdlm"),
        ("train.supervision", "last"),
        ("train.all_cells", True),
        ("train.corruption", "exact"),
    ],
    ids=str,
)
def test_each_switch_of_the_training_changes_the_loss(switch):
    assert abs(loss_and_logits(switch)[0] - plain("transformer")[0]) > 1e-4


@pytest.mark.parametrize("rule", ["remasking=3", "entropy_budget=2"])
def test_the_decoder_is_the_greedy_sampler_and_the_budget_reaches_the_network(examples, rule):
    network = dataclasses.replace(TINY, budget_embedding=True)
    params, made = jax.jit(network.init)(KEY), rules.parse(rule)
    params["budgets"] *= 100
    model = MaskedDiffusion(passes.Unrolled(network, 2), objectives.AnyBudget(8))
    decoded = passes.PassDecoder(model, network, 2).decode(params, examples.puzzles, made)
    for budget in (rules.passes_of(made) or 8, 1):
        drawn = fill_in(KEY, model.denoiser(params, budget), examples.puzzles, made, greedy=True)
        assert np.array_equal(decoded.tokens, drawn.tokens) == (budget > 1)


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
        ({"decoder.curve": ("best=1",)}, "not a commit rule"),
        ({"train.supervision": "all"}, "train.supervision must be one of"),
        ({"model.tied": False, "decoder.recurrences": 16}, "only tied layers"),
    ],
)
def test_a_bad_setting_is_refused_before_training(changes, message):
    with pytest.raises(InputError, match=message):
        configs.check(configs.overridden(configs.load("ablations"), changes))
