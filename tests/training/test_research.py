"""What everyday research needs of the trainer, on the toy task."""

import dataclasses
import json
import os
import shutil
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.errors import InputError
from rmdc.evidence import checksums
from rmdc.experiments import audit
from rmdc.training import flops, optimiser, stopping, weights
from rmdc.training import run as runs
from rmdc.training.optimiser import OptimiserSettings
from tests.training import tasks

pytestmark = pytest.mark.slow


def validated(config):
    task = tasks.steered(config)

    def validation(params):
        if "TOY_SIGINT_IN_VALIDATION" in os.environ:
            os.kill(os.getpid(), signal.SIGINT)
            raise AssertionError("The signal ends a validation at once.")
        return task.evaluators["test"](params)

    def forward(params):
        return jnp.ones((1, 4)) @ params["linear"]["weight"]

    return dataclasses.replace(task, validation=validation, forward=forward, evaluations=3)


def config(**fields):
    return tasks.config(task=f"{__name__}:validated", **fields)


def records(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").open()]


def weight(folder):
    return weights.read(folder).params["linear"]["weight"]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return folder, runs.run(config(), folder)


def test_validation_and_a_profile_leave_the_weights_as_they_were(plain, tmp_path):
    folder = tmp_path / "run"
    report = runs.run(config(eval_every=15), folder, profile=tmp_path / "profile")
    assert report["weights_sha256"] == plain[1]["weights_sha256"]
    curve = {r["step"]: r["validation.accuracy"] for r in records(folder) if len(r) > 5}
    assert list(curve) == [15, 30, 40]
    assert curve[40] == report["metrics"]["test"]["accuracy"]["value"]
    (events,) = folder.glob("tensorboard/events*")
    assert events.read_bytes().count(b"validation/accuracy") == 3
    assert list((tmp_path / "profile").rglob("*.xplane.pb"))


def test_a_signal_during_validation_saves_and_stops(tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_SIGINT_IN_VALIDATION", "1")
    with pytest.raises(stopping.Stopped):
        runs.run(config(eval_every=15), tmp_path)
    assert (tmp_path / "checkpoints/16").is_dir()


def test_eval_every_never_falls_back_on_test_data(tmp_path):
    with pytest.raises(InputError, match="needs validation data"):
        runs.run(tasks.config(eval_every=5), tmp_path)


def test_a_run_starts_from_other_weights_and_resumes_without_them(plain, tmp_path, monkeypatch):
    start = tmp_path / "start.safetensors"
    start.write_bytes((plain[0] / "weights.safetensors").read_bytes())
    still = config(start_from=str(start), seed=5, **{"optimiser.learning_rate": 0.0})
    monkeypatch.setenv("TOY_CRASH_AT", "25")
    with pytest.raises(RuntimeError):
        runs.run(still, tmp_path / "run")
    monkeypatch.delenv("TOY_CRASH_AT")
    start.unlink()
    report = runs.run(still, tmp_path / "run")
    assert report["weights_sha256"] == report["start_sha256"] == plain[1]["weights_sha256"]
    with pytest.raises(InputError, match="shipped is another model"):
        runs.run(config(start_from="shipped"), tmp_path / "other")


def test_the_average_of_the_weights_is_what_is_stored(tmp_path):
    every = dict(steps=4, checkpoint_every=1, checkpoints_kept=4)
    runs.run(config(**every), tmp_path / "raw")
    runs.run(config(**every, **{"optimiser.ema": 0.5}), tmp_path / "ema")
    path = [weight(tmp_path / f"raw/checkpoints/{step}") for step in (1, 2, 3, 4)]
    np.testing.assert_allclose(weight(tmp_path / "ema"), np.average(path, 0, [1, 2, 4, 8]), 1e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cosine", [0.5, 1, 0.55, 0.1]),
        ("linear", [0.5, 1, 0.55, 0.1]),
        ("constant", [0.5, 1, 1, 1]),
        ("trapezoid", [0.5, 1, 1, 0.1]),
        ("inverse_sqrt", [0.5, 1, 6**-0.5, 11**-0.5]),
    ],
)
def test_schedules(name, expected):
    settings = OptimiserSettings(schedule=name, learning_rate=1, warmup_steps=10, final_share=0.1)
    rate = optimiser.schedule(settings, 110)
    assert [rate(step) for step in (5, 10, 60, 110)] == pytest.approx(expected, rel=1e-5)


def test_an_optax_optimiser_gets_its_own_settings_and_weight_decay():
    fields = dict(name="optax:sgd", momentum=0.5, learning_rate=0.1, weight_decay=0.2)
    settings = OptimiserSettings.read(fields | dict(schedule="constant", warmup_steps=0))
    update, params = optimiser.build(settings, 10), jnp.ones(1)
    _, state = update.update(jnp.full(1, 0.4), update.init(params), params)
    changes, _ = update.update(jnp.zeros(1), state, params)
    assert changes[0] == pytest.approx(-0.1 * (0.5 * 0.4 + 0.2))


def test_a_flag_names_an_optimiser_and_sets_its_field(tmp_path, capsys):
    lion = {"optimiser.name": "optax:lion", "optimiser.b1": 0.8, "optimiser.learning_rate": 0.03}
    assert main(tasks.flags(tmp_path / "lion", **lion)) == 0
    assert weights.read(tmp_path / "lion").config["optimiser"]["b1"] == 0.8
    assert main(tasks.flags(tmp_path / "bad", **{"optimiser.name": "numpy:load"})) == 2
    assert "is not an optimiser" in capsys.readouterr().err


def test_muon_orthogonalises_a_kernel_of_three_axes_unless_told_not_to():
    gradients = {"query": {"kernel": jax.random.normal(jax.random.key(0), (6, 2, 3))}}

    def change(gradients, **fields):
        settings = OptimiserSettings(warmup_steps=0, weight_decay=0, **fields)
        update = optimiser.build(settings, 10)
        changes, _ = update.update(gradients, update.init(gradients), gradients)
        return changes["query"]["kernel"].reshape(6, 6)

    flat = jax.tree.map(lambda leaf: leaf.reshape(6, 6), gradients)
    np.testing.assert_allclose(change(gradients), change(flat), atol=1e-6)
    by_adam = change(gradients, adam_for=("query/*",))
    assert np.ptp(abs(by_adam)) < 1e-5 < np.ptp(abs(change(flat)))


def test_muon_updates_stacked_layers_as_it_would_each_alone():
    kernels, biases = (jax.random.normal(jax.random.key(0), s) for s in ((2, 4, 6), (2, 6)))
    update = optimiser.build(OptimiserSettings(warmup_steps=0, clip_norm=0), 10)
    apart = {str(n): {"kernel": kernels[n], "bias": biases[n]} for n in range(2)}
    stacked = {"stacked_layers": {"kernel": kernels, "bias": biases}}
    apart, stacked = (update.update(g, update.init(g), g)[0] for g in (apart, stacked))
    for name, found in stacked["stacked_layers"].items():
        np.testing.assert_allclose(found, [apart[n][name] for n in "01"], atol=1e-6)


def test_flops_are_counted_through_loops_and_reported(plain):
    def power(x):
        return jax.lax.scan(lambda y, _: (jax.jit(jnp.matmul)(y, x), None), x[:2], length=5)

    assert flops.count(power, jnp.ones((3, 3))) == 5 * 2 * 2 * 3 * 3
    assert plain[1]["flops"] == {"evaluation": 8, "example": 24, "training": 3 * 40 * 8 * 8}


def test_a_finished_run_survives_more_steps(tmp_path, monkeypatch):
    first = runs.run(config(), tmp_path)
    longer = config(steps=6000)
    monkeypatch.setenv("TOY_SIGINT_AT", "90")
    with pytest.raises(stopping.Stopped):
        runs.run(longer, tmp_path)
    assert not audit.run_faults(tmp_path) and runs.run(config(), tmp_path) == first

    monkeypatch.setattr(shutil, "rmtree", _killed_in(tmp_path / "checkpoints"))
    with pytest.raises(KeyboardInterrupt):
        runs.run(config(steps=50), tmp_path)
    monkeypatch.undo()
    second = runs.run(config(steps=50), tmp_path)
    runs.run(config(steps=60), tmp_path)
    for steps, report in {40: first, 50: second}.items():
        assert weights.read(tmp_path / f"earlier/{steps}").sha256 == report["weights_sha256"]
        assert not audit.run_faults(tmp_path / f"earlier/{steps}")
    assert not checksums.faults(tmp_path)
    with pytest.raises(InputError, match=r"kept in .*earlier/40"):
        runs.run(config(), tmp_path)


def _killed_in(folder, rmtree=shutil.rmtree):
    def remove(path, **options):
        rmtree(path, **options)
        if path == folder:
            raise KeyboardInterrupt

    return remove


def test_no_file_of_a_run_holds_its_path(plain):
    files = [path for path in plain[0].rglob("*") if path.is_file()]
    assert not [path for path in files if str(plain[0]).encode() in path.read_bytes()]


def test_a_misspelt_field_is_refused_before_any_work(tmp_path):
    misspelt = config()
    with misspelt.unlocked():
        misspelt.checkpoint_kept, misspelt.optimiser.learning_rte = 5, 0.1
    with pytest.raises(InputError, match=r"(?s)optimiser.learning_rate\?.*checkpoints_kept\?"):
        runs.run(misspelt, tmp_path / "run")
    assert not (tmp_path / "run").exists()
