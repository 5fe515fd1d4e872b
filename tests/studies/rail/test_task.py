import json
import shutil

import jax
import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.configs import rail
from rmdc.data_gen.rail import rectangles
from rmdc.errors import InputError
from rmdc.studies.rail import evaluation, objective, task
from rmdc.studies.rail.data import Data
from rmdc.studies.rail.model import Model
from rmdc.studies.rail.networks import straight_through
from rmdc.studies.rail.settings import SELECTOR_LOSSES, RailSettings
from rmdc.training import config as configs
from rmdc.training import run, weights

pytestmark = pytest.mark.usefixtures("quick_compilation")
TINY = {
    "steps": 150,
    "log_every": 10,
    "optimiser.name": "adamw",
    "optimiser.warmup_steps": 5,
    "data.train_size": 2,
    "data.held_out_size": 64,
    "data.batch_size": 8,
    "model.width": 16,
    "model.graph_layers": 1,
    "model.step_layers": 1,
    "eval.size": 64,
}


def tiny(variant="treatment", **changes):
    return configs.overridden(rail.get_config(variant), TINY | changes)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rail") / "run"
    run.run(tiny(), folder)
    return folder


@pytest.mark.slow
def test_it_learns_its_batch_and_reports_with_hashes(folder):
    last = json.loads((folder / "metrics.jsonl").read_text().splitlines()[-1])
    assert last["program_accuracy"] == 1 and last["answer_loss"] < 0.1
    report = json.loads((folder / "report.json").read_text())
    assert {"selector_accuracy", "strict_world", "strict_command"} < {*report["metrics"]["test"]}
    file_sha256 = report["hashes"]["test"]["registry_file_sha256"]
    assert f"{file_sha256}  registry.json\n" in (folder / "SHA256SUMS").read_text()
    assert main(["audit", str(folder)]) == 0


@pytest.mark.slow
def test_a_run_without_its_registry_is_not_evaluated(folder, tmp_path, capsys):
    copy = shutil.copytree(folder, tmp_path / "run")
    (copy / "registry.json").unlink()
    assert main(["eval", f"--workdir={copy}"]) == 2
    assert "registry.json is missing" in capsys.readouterr().err


@pytest.mark.slow
def test_validation_scores_the_validation_split(folder):
    found = task.build(tiny()).validation(weights.read(folder).params)
    expected = rectangles.generate(Data(RailSettings.read(tiny())).sizes, 0, "validation", 64)
    assert found.data_sha256 == expected.sha256 and found.metrics["factual"].n == 4 * 64


@pytest.mark.slow
def test_no_query_answer_target_or_oracle_program_changes_a_schedule(folder):
    settings = RailSettings.read(tiny())
    data = Data(settings)
    system = Model(data.sizes, data.registry, settings.model).system(weights.read(folder).params)

    def autonomous_schedule(episodes):
        made = []

        def compile(*inputs):
            made.append(jax.device_get(system.compile(*inputs)))
            return made[-1]

        evaluation.evaluate(system._replace(compile=compile), episodes, data.registry, data.sizes)
        return np.stack(made[0])

    episodes = data.scored("test", 64)
    other, expected = rectangles.take(episodes, np.s_[::-1]), autonomous_schedule(episodes)
    assert (data.registry.classes(expected[0]) >= 0).all()
    changed = [episodes._replace(query=other.query)] + [
        episodes._replace(truth=episodes.truth._replace(**{name: value}))
        for name, value in other.truth._asdict().items()
    ]
    assert all((autonomous_schedule(each) == expected).all() for each in changed)
    assert (autonomous_schedule(episodes._replace(source=other.source)) != expected).any()


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "selects"), [("control", False), ("balanced", True)])
def test_the_other_architectures_trace(variant, selects):
    rectangles.generate.cache_clear()  # The episodes are then made during a trace.
    built = task.build(tiny(variant))
    params, _ = jax.eval_shape(built.init, jax.random.key(0))
    loss, (_, metrics) = jax.eval_shape(built.loss, params, (), built.batch(1), None)
    assert loss.shape == () and ("selector_loss" in metrics) == selects
    assert ("programs" in params["compiler"]) == selects
    compiled, answers = jax.eval_shape(built.forward, params)
    assert len(answers) == 1 and (compiled.skeletons is not None) == selects


def test_the_selection_is_hard_with_a_soft_gradient():
    scores = np.log(np.array([0.2, 0.5, 0.3], np.float32))
    assert jax.jit(straight_through)(scores).tolist() == [0, 1, 0]
    gradient = jax.jit(jax.grad(lambda x: straight_through(x)[0]))(scores)
    np.testing.assert_allclose(gradient, [0.16, -0.1, -0.06], atol=1e-6)


def test_the_selector_losses_on_a_selector_with_no_opinion():
    losses = jax.jit(objective.skeleton_loss, static_argnums=(0, 3))
    plain, adjusted, balanced = (
        losses(kind, np.zeros((2, 2)), np.arange(2), (3, 1)) for kind in SELECTOR_LOSSES
    )
    np.testing.assert_allclose(plain, np.log([2, 2]), 1e-5)
    np.testing.assert_allclose(adjusted, -np.log([0.75, 0.25]), 1e-5)
    np.testing.assert_allclose(balanced, np.log(2) * np.array([2 / 3, 2]), 1e-2)


def test_an_ordering_changes_the_batches_and_the_seed_does_not():
    def answers(**changes):
        data = Data(RailSettings.read(tiny(**{"data.train_size": 4} | changes)))
        return np.concatenate([data.batch(step)[0].truth.answer for step in (1, 2)]).tolist()

    assert answers() == answers(seed=5) != answers(**{"data.ordering": 12})
    assert sorted(answers()) == sorted(answers(**{"data.ordering": 12}))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("model.selector", "best"),
        ("selector_loss", "focal"),
        ("model.heads", 5),
        ("data.batch_size", 0),
        ("eval.size", 65),
        ("eval.splits", "dev"),
        ("sizes.slots", 65),
        ("sizes.values", 1),
        ("sizes.steps", 0),
    ],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(InputError, match=field):
        configs.check(tiny(**{field: value}))
