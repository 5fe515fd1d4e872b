"""Batches, the harness under stand-in samplers, and one small run from end to end."""

import jax
import numpy as np
import pytest

from rmdc.data_gen.programs import corpus
from rmdc.data_gen.programs.graph import CONDITION, PAD
from rmdc.errors import InputError
from rmdc.studies.programs import laws, models, router, sampler
from rmdc.studies.programs.arrays import padded
from rmdc.studies.programs.data import Data
from rmdc.studies.programs.settings import ProgramSettings
from rmdc.training import config as configs
from rmdc.training import run, sweep, task, weights

pytestmark = pytest.mark.usefixtures("quick_compilation")
TINY = {
    "steps": 200,
    "optimiser.name": "adamw",
    "optimiser.warmup_steps": 5,
    "data.corpus": "curriculum",
    "data.buckets": (12,),
    "model.width": 16,
    "model.recurrent_layers": 1,
    "model.layers": 0,
    "model.blocks": 0,
    "train.nodes": 96,
    "decoder.steps": 4,
}


def tiny(variant="default", **changes):
    changes = {name.replace("__", "."): value for name, value in changes.items()}
    return configs.overridden(configs.load(f"programs:{variant}"), TINY | changes)


def settings(variant="default", **changes):
    return ProgramSettings.read(tiny(variant, **changes))


def values(evaluation):
    return {name: estimate.value for name, estimate in evaluation.metrics.items()}


def test_a_batch_is_training_graphs_of_one_bucket_and_depends_on_seed_and_step():
    config = settings(data__buckets=(9, 12))
    data, shapes = Data(config), set()
    for step in range(20):
        batch = data.batch(step)
        size, nodes = batch["motifs"].shape[1], (batch["motifs"] != PAD).sum(1)
        assert ((nodes > 9) == (size == 12)).all()
        known = padded(data.graphs("train", size), size)
        assert all((known["parents"] == row).all(1).any() for row in batch["parents"])
        shapes.add(size)
    assert shapes == {9, 12}
    np.testing.assert_equal(Data(config).batch(3), data.batch(3))
    other = Data(settings(data__buckets=(9, 12), seed=1)).batch(3)
    assert not np.array_equal(other["motifs"], data.batch(3)["motifs"])


def scored(monkeypatch, draw, evaluator="test", **changes):
    monkeypatch.setattr(sampler, "sample", lambda *args: draw(args[-1]))
    return values(task.build(tiny(**changes)).evaluators[evaluator]({}))


def test_the_truth_scores_one(monkeypatch):
    truth = np.asarray(models.true_links(padded(Data(settings()).graphs("test", 12), 12)))
    found = scored(monkeypatch, lambda _: truth)
    for name in ("typed_f1", "typed_f1_median", "unseeded_f1", "exact_match", "valid"):
        assert found[name] == 1, name
    assert found["edges"] == found["edges_true"]
    assert found["typed_f1_random"] < found["typed_f1_previous_node"] < 1


def test_an_empty_graph_is_invalid_and_scores_nothing(monkeypatch):
    found = scored(monkeypatch, lambda request: 0 * request.noise)
    assert (found["empty"], found["valid"], found["typed_f1_raw"]) == (1, 0, 0)


def test_repeating_the_seeds_earns_no_unseeded_f1(monkeypatch):
    # Off the seeds it draws edges from the entry, which no graph has.
    def echo(request):
        links = request.clamped.copy()
        links[:, 0, :, 1] = 0.4
        return links

    found = scored(monkeypatch, echo, decoder__seeding="clamp", decoder__solver="greedy")
    assert found["typed_f1_raw"] > 0.25
    assert found["unseeded_f1"] == 0


def test_validation_scores_the_validation_graphs(monkeypatch):
    batch = padded(Data(settings()).graphs("validation", 12)[:128], 12)
    monkeypatch.setattr(sampler, "sample", lambda *_: np.asarray(models.true_links(batch)))
    assert values(task.build(tiny()).validation({}))["exact_match"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(("method", "steps"), [("euler", 1), ("euler", 4), ("heun", 4)])
def test_the_task_counts_the_samplers_evaluations(monkeypatch, method, steps):
    calls = []

    def velocity(self, condition, state, t):
        jax.debug.callback(calls.append, t)
        return state

    monkeypatch.setattr(models.DiT, "condition", lambda *_: None)
    monkeypatch.setattr(models.DiT, "velocity", velocity)
    monkeypatch.setattr(sampler, "_flow", sampler._flow.__wrapped__)  # Keeps the stand-in uncached.
    built = task.build(tiny(decoder__method=method, decoder__steps=steps, eval__size=2))
    built.validation({})
    assert len(calls) == built.evaluations


def test_the_swap_probe_exposes_a_model_that_ignores_its_bill(monkeypatch):
    found = scored(monkeypatch, lambda request: request.noise, "swap")
    assert found["jaccard_other_bill"] == 1
    assert found["jaccard_other_noise"] < 0.5


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return folder, run.run(tiny(), folder)["metrics"]


@pytest.mark.slow
def test_a_short_run_beats_the_trivial_rule(trained):
    test = {name: estimate["value"] for name, estimate in trained[1]["test"].items()}
    assert test["typed_f1_raw"] > test["typed_f1_previous_node"] + 0.1
    assert test["valid_with_solver"] == 1


@pytest.mark.slow
def test_seeded_links_are_kept_and_a_bias_moves_the_others(trained):
    config, params = settings(), weights.read(trained[0]).params
    batch = padded(Data(config).graphs("test", 12), 12)
    truth, sizes = np.asarray(models.true_links(batch)), (batch["motifs"] != PAD).sum(1)
    plain = sampler.Request.plain(batch["motifs"], sampler.noise([[0]] * len(sizes), sizes, 12))

    def drawn(request, **changes):
        decoder = settings(**changes).decoder
        return sampler.sample(config.model, params, decoder, [12], request) > 0.5

    assert not (drawn(plain) == truth).all()
    assert (drawn(plain._replace(clamped=truth)) >= truth).all()
    assert (drawn(plain._replace(given=plain.given._replace(known=truth))) >= truth).all()
    assert (drawn(plain, decoder__bias="in_degree") != drawn(plain)).any()


@pytest.mark.slow
def test_the_training_hash_covers_the_weights_that_a_run_starts_from(trained):
    started = task.build(tiny(start_from=str(trained[0])))
    assert started.train_sha256() != task.build(tiny()).train_sha256()


@pytest.mark.slow
def test_routing_gives_lawful_graphs_or_says_why_not(trained, tmp_path):
    bill = next(graph.motifs for graph in corpus.load("curriculum", 12).test if len(graph) == 12)
    graphs = router.route(trained[0], bill, samples=3)
    assert [(graph.motifs, laws.broken_laws(graph)) for graph in graphs] == [(bill, [])] * 3
    for motifs, message in ((bill * 2, "2 to 12 nodes"), ([CONDITION] * 12, "no lawful graph")):
        with pytest.raises(InputError, match=message):
            router.route(trained[0], motifs)
    with pytest.raises(InputError, match="no model of program graphs"):
        router.route(weights.SHIPPED, bill)

    stored = weights.read(trained[0])
    wrapped = weights.Weights(stored.params, stored.config | {"task": "mine:build"})
    (tmp_path / "mine.safetensors").write_bytes(weights.to_bytes(wrapped))
    assert router.route(tmp_path / "mine.safetensors", bill, samples=3) == graphs


def test_the_edge_list_draws_each_edge_with_its_probability():
    config = settings("edge_list", model__recurrent_layers=0)
    shape, motifs = config.model, np.tile([0, 5], (4096, 1))
    like, rng = models.initial.eval_shape(shape, jax.random.key(0)), np.random.default_rng(1)
    params = jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype(np.float32), like)
    noise = np.random.default_rng(0).standard_normal((4096, 2, 2, 2), np.float32)
    request = sampler.Request.plain(motifs, noise)
    links = sampler.sample(shape, params, config.decoder, [2], request)[:, 1, 0]
    np.testing.assert_allclose((links > 0.5).mean(0), links.min(0) / 0.25, atol=0.03)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("decoder.method", "rk4"),
        ("decoder.steps", 0),
        ("data.buckets", (32, 16)),
        ("data.buckets", (4096,)),
        ("eval.seeded", 1.5),
        ("eval.splits", ()),
        ("model.width", 15),
    ],
)
def test_a_bad_value_is_refused_by_name(field, value):
    with pytest.raises(InputError, match=field):
        configs.check(tiny(**{field: value}))


@pytest.mark.parametrize("spec", ["programs", "programs:large", "program_arms"])
def test_every_arm_builds(spec):
    arms = {name: members[0] for name, members in sweep.load(spec).items()}
    assert all("test" in task.build(config).evaluators for config in arms.values())
