import jax
import numpy as np
import optax
import pytest

from rmdc import chunks
from rmdc.errors import InputError
from rmdc.training import config as configs
from rmdc.training import loop, run, weights
from rmdc.training import task as tasks

pytestmark = pytest.mark.slow

PROBLEMS = ("sudoku4", "sudoku6", "sudoku16", "sudoku25", "diagonal", "jigsaw", "latin")


def config_of(spec, **fields):
    overrides = {name.replace("__", "."): str(value) for name, value in fields.items()}
    return configs.overridden(configs.load(spec), overrides)


@pytest.mark.parametrize(
    "spec",
    [
        "sudoku",
        "sudoku:gpu",
        "transformer:paper",
        "transformer:search",
        "transformer_table:claims,untied",
        *(f"problems:{name}" for name in PROBLEMS),
    ],
)
def test_shipped_configs_fit_together_at_full_size(spec):
    config = config_of(spec, data__train_size=0, data__min_guesses=0)
    task, key = tasks.build(config), jax.random.key(0)

    def one_step():
        params, carry = task.init(key)
        return carry, task.loss(params, carry, task.batch(1), key)

    carry, (loss, (next_carry, _)) = jax.eval_shape(one_step)
    assert loss.shape == ()
    assert jax.tree.map(np.shape, carry) == jax.tree.map(np.shape, next_carry)


def test_training_from_nothing_beats_greedy_and_the_untrained_network(tmp_path):
    config = config_of(
        "problems:colouring",
        steps=400,
        data__family="colouring:nodes=24,colours=3",
        data__train_size=200,
        decoder__budget=128,
        eval__splits="test",
        eval__size=100,
    )
    metrics = run.run(config, tmp_path)["metrics"]["test"]
    assert metrics["board_accuracy"]["low"] > metrics["greedy_board_accuracy"]["high"]
    assert metrics["board_accuracy"]["low"] > metrics["untrained_board_accuracy"]["high"]


TINY = dict(data__family="sudoku4", data__train_size=64, train__pool=4, model__width=8)
TINY["data__augment"] = False


def test_chunks_leave_the_gradient_and_the_pool_as_they_are():
    whole, in_chunks = (
        tasks.build(config_of("transformer:short", **TINY, train__chunk=chunk, train__window=1))
        for chunk in (0, 2)
    )
    key = jax.random.key(0)
    arguments = *whole.init(key), whole.batch(1), key
    results = (
        jax.jit(jax.grad(each.loss, has_aux=True))(*arguments) for each in (whole, in_chunks)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), *results)


def test_a_rehearsal_has_the_metrics_and_the_puzzles_of_the_evaluation():
    fields = dict(eval__size=6, eval__untrained_size=0, eval__hand_rule=False, decoder__budget=8)
    config = config_of("transformer", **TINY, **fields, eval__decoders="one_pass")
    task = tasks.build(config)
    params, _ = task.init(jax.random.key(0))
    real, rehearsed = task.evaluators["test"](params), task.evaluators["test"].rehearse(params)
    assert (list(real.metrics), real.data_sha256) == ([*rehearsed.metrics], rehearsed.data_sha256)
    spent = [each.outcomes["one_pass_mean_evaluations"].max() for each in (real, rehearsed)]
    assert spent == [8, 1]


def test_the_transformer_overfits_a_batch():
    config = config_of(
        "transformer", data__family="sudoku4", data__train_size=0, train__pool=4, model__width=16
    )
    task, key, optimiser = tasks.build(config), jax.random.key(0), optax.adam(1e-2)
    (params, carry), batch = task.init(key), task.batch(1)

    @jax.jit
    def update(params, moments):
        gradients, (_, metrics) = jax.grad(task.loss, has_aux=True)(params, carry, batch, key)
        changes, moments = optimiser.update(gradients, moments)
        return optax.apply_updates(params, changes), moments, metrics

    moments, solved = optimiser.init(params), []
    for _ in range(200):
        params, moments, metrics = update(params, moments)
        solved.append(float(metrics["solved"]))
    assert solved[0] < 0.5 and solved[-1] == 1


@pytest.mark.parametrize(
    ("spec", "fields", "message"),
    [
        ("sudoku", {"decoder__name": "beam"}, "'beam'"),
        ("sudoku", {"decoder__budget": 2}, "window"),
        ("sudoku", {"decoder__name": "fixed_k", "decoder__recurrences": 6}, "multiple"),
        ("sudoku", {"model__width": 24, "model__implementation": "native"}, "width"),
        ("sudoku", {"model__name": "mlp"}, "'mlp'"),
        ("sudoku", {"train__chunk": 5}, "must divide train.pool"),
        ("sudoku", {"eval__decoders": "beam"}, "'beam'"),
    ],
)
def test_a_bad_setting_is_refused_before_training(spec, fields, message):
    with pytest.raises(InputError, match=message):
        tasks.build(config_of(spec, **fields))


def test_search_starts_from_the_plain_transformers_answers_and_not_the_other_way(tmp_path):
    def config(**fields):
        return config_of("transformer:short", **TINY, **fields)

    def stored(name, own):
        params, _ = tasks.build(own).init(jax.random.key(1))
        found = weights.Weights(params, **configs.as_document(own))
        (tmp_path / name).write_bytes(weights.to_bytes(found))
        return str(tmp_path / name)

    def started(own):
        return loop.prepared(tasks.build(own), own, 0)[0].init(jax.random.key(0))[0]

    plain, searching = stored("a", config()), stored("b", config(model__searches=True))
    params, before = started(config(start_from=plain, model__searches=True)), weights.read(plain)
    assert not params.pop("excluded").any() and not params.pop("search_readout")["kernel"].any()
    jax.tree.map(np.testing.assert_array_equal, params, before.params)
    with pytest.raises(InputError, match="is another model"):
        started(config(start_from=searching))


def test_a_search_has_the_same_gradient_whether_its_chunks_run_in_turn_or_at_once(monkeypatch):
    fields = dict(start_from="", data__min_guesses=0, train__chunk=2, train__window=2)
    task, key = tasks.build(config_of("transformer:search", **TINY, **fields)), jax.random.key(0)
    arguments = *task.init(key), task.batch(1), key
    in_turn = jax.jit(jax.grad(task.loss, has_aux=True))(*arguments)
    mean_loss = chunks.mean_loss
    monkeypatch.setattr(chunks, "mean_loss", lambda *args: mean_loss(*args[:3], in_turn=False))
    at_once = jax.jit(jax.grad(task.loss, has_aux=True))(*arguments)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), in_turn, at_once)
    assert {"pruning_loss", "conflict_loss", "merit_loss"} <= {*in_turn[1][1]}
    assert in_turn[0]["search_readout"]["kernel"].any()
