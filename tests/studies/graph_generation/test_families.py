import json

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.data_gen import graph_families
from rmdc.diffusion.masked import MaskedDiffusion
from rmdc.errors import InputError
from rmdc.studies.graph_generation import families, uniformity
from rmdc.studies.graph_generation.model import sampling
from rmdc.studies.graph_generation.settings import SamplerSettings
from rmdc.training import config as configs
from rmdc.training import run, task

pytestmark = pytest.mark.slow

TREES = families.Families(["tree4"])


class Oracle(nn.Module):
    """The true conditionals of the trees on four nodes, with `tilt` added to an edge's logit."""

    def __call__(self, tokens):
        members = graph_families.members("tree4")
        agrees = ((tokens[:, None] == 0) | (tokens[:, None] == members + 1)).all(-1)
        counts = jnp.einsum("bm,mpv->bpv", 1.0 * agrees, np.eye(2)[members])
        return jnp.log(counts + 1e-9) + self.get_variable("params", "tilt") * np.arange(2)


def drawn(tilt, passes, min_probability=0, ramp=0):
    """Samples, and each member's exact chance."""
    model, params = MaskedDiffusion(Oracle()), {"tilt": np.float32(tilt)}
    decoder = SamplerSettings(setting=passes, min_probability=min_probability, ramp=ramp)
    prompts = TREES.prompts(np.zeros(4000, int))
    tokens, _ = model.sample(params, jax.random.key(0), prompts, **sampling(model, decoder, 6))
    members = graph_families.members("tree4").astype(np.int32) + 1
    return tokens - 1, uniformity.chances(model, params, prompts[:16], members, decoder)


def test_true_conditionals_are_uniform_by_bits_and_meet_the_marginals_in_one_pass():
    graphs, chances = drawn(0, 6)
    assert graph_families.contains("tree4", graphs).all()
    assert uniformity.coverage("tree4", graphs).value == pytest.approx(1)
    assert uniformity.distance("tree4", chances).value == pytest.approx(0, abs=1e-5)
    graphs, _ = drawn(0, 1)
    assert graph_families.contains("tree4", graphs).mean() == pytest.approx(16 / 64, abs=0.03)


@pytest.mark.parametrize("cut_off", [(0, 0), (0.25, 0), (0.9, 2)])
def test_exact_chances_are_the_samplers_frequencies(cut_off):
    graphs, chances = drawn(0.7, 6, *cut_off)
    codes = graph_families.codes_of(graphs)
    frequencies = (codes == graph_families.member_codes("tree4")[:, None]).mean(1)
    np.testing.assert_allclose(chances, frequencies, atol=0.025)
    variation = abs(frequencies - 1 / 16).sum() / 2
    assert uniformity.distance("tree4", chances).value == pytest.approx(variation, abs=0.03)
    assert variation > 0.15


def test_a_ramp_spares_the_first_bits():
    flat, ramped = (drawn(0, 6, 0.45, ramp)[1] for ramp in (0, 4))
    assert flat.min() == 0
    np.testing.assert_allclose(ramped, 1 / 16, rtol=1e-4)


def test_one_memorised_graph_is_valid_and_loses_on_coverage_and_distance():
    graphs, chances = drawn(5, 6, min_probability=1.0)
    assert graph_families.contains("tree4", graphs).all()
    assert uniformity.coverage("tree4", graphs).value == pytest.approx(1 / 16)
    assert uniformity.distance("tree4", chances).value == pytest.approx(15 / 16)


def test_a_batch_holds_members_of_each_rows_own_family():
    names = ("tree5", "matching6")
    built = task.build(configs.overridden(configs.load("graph_families"), {"data.families": names}))
    prompts, tokens, labels, _ = built.batch(3)
    assert (tokens == built.batch(3)[1]).all()
    assert (tokens[prompts > 0] == families.NO_EDGE).all()
    for label, name in enumerate(names):
        graphs = families.Families(names).bits(label, tokens[labels == label])
        assert len(graphs) == pytest.approx((85, 43)[label], abs=16)  # Weights of 2 and 1.
        assert graph_families.contains(name, graphs).all()


def test_a_short_run_learns_and_is_listed_and_plotted(tmp_path, capsys):
    small = {"steps": 200, "data.families": ("matching4", "tree4"), "train.batch_size": 32}
    small |= {"model.width": 16, "model.layers": 1, "optimiser.name": "adamw"}
    small |= {"optimiser.learning_rate": 0.02, "train.objective": "any_budget", "eval.size": 128}
    config = configs.overridden(configs.load("graph_families"), small)
    metrics = run.run(config, tmp_path / "run")["metrics"]
    assert metrics["test"]["validity"]["value"] > 0.6  # Fair coins give 0.15.
    assert metrics["test"]["tree4_coverage"]["value"] > 0.8

    plot = tmp_path / "plot.svg"
    assert main(["families", str(tmp_path / "run"), "--format=json", f"--plot={plot}"]) == 0
    assert "matching4" in json.dumps(json.loads(capsys.readouterr().out))
    assert "run, 8 passes" in plot.read_text()


@pytest.mark.parametrize(
    ("name", "width", "layers", "vocabulary"),
    [("graph_families", 256, 6, 3), ("molecules", 384, 8, 9)],
)
def test_the_paper_size_has_its_parameters_less_the_masks_logit(name, width, layers, vocabulary):
    published = layers * (12 * width**2 + 9 * width) + 2 * width + 2 * vocabulary * width
    params, _ = jax.eval_shape(task.build(configs.load(f"{name}:paper")).init, jax.random.key(0))
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == published - width


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("data.families", "tree6,tree6", "each family once"),
        ("model.name", "tests.own_parts:TokenNet", "one family"),
        ("decoder.setting", "0.5", "passes"),
        ("decoder.rule", "best", "not a commit rule"),
        ("eval.splits", "train", "eval.splits"),
        ("eval.passes", "0", "at least 1"),
    ],
)
def test_bad_settings_are_refused_before_training(field, value, message):
    with pytest.raises(InputError, match=message):
        configs.check(config := configs.overridden(configs.load("graph_families"), {field: value}))
        task.build(config)


def test_a_rehearsal_has_the_evaluations_metrics_and_reads_no_weights():
    sizes = {"eval.size": "8", "eval.uniformity_size": "4", "model.width": "8", "model.layers": "1"}
    config = configs.overridden(configs.load("graph_families"), sizes | {"data.families": "tree4"})
    built = task.build(config)
    real = built.evaluators["test"](built.init(jax.random.key(0))[0])
    rehearsed = built.evaluators["test"].rehearse({})
    assert ([*real.metrics], real.data_sha256) == ([*rehearsed.metrics], rehearsed.data_sha256)
    assert len(rehearsed.outcomes["validity"]) == 8
