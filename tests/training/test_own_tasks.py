"""A task that declares no settings may be any callable, and keep any fields of its own."""

import dataclasses
import sys
from pathlib import Path

import numpy as np
import pytest

import rmdc
from rmdc.evidence.report import Evaluation, Origin
from rmdc.training import config as configs
from rmdc.training import optimiser, overlap, weights
from rmdc.training import task as tasks
from rmdc.training.optimiser import OptimiserSettings
from tests import toy

INDIRECT = """
import functools
from tests import toy

def function(config, scale=1):
    return toy.build(config)

class Maker:
    def __call__(self, config):
        return function(config)

    @classmethod
    def method(cls, config):
        return function(config)

partial, instance = functools.partial(function, scale=2), Maker()
"""


@pytest.mark.parametrize("name", ["function", "partial", "instance", "Maker.method"])
def test_a_builder_may_reach_rmdc_through_the_users_other_modules(name, tmp_path, monkeypatch):
    (tmp_path / "indirect.py").write_text(INDIRECT)
    monkeypatch.syspath_prepend(tmp_path)
    config = configs.overridden(toy.get_config(), {"task": f"indirect:{name}", "eval_every": "0"})
    assert list(tasks.build(config).evaluators) == ["test"]
    del sys.modules["indirect"]


def test_the_optimisers_section_may_hold_a_tasks_own_field_but_no_typo():
    config = toy.get_config().unlock()
    del config.optimiser["warmup_steps"]
    config.optimiser.update(label_smoothing=0.1, warmup_steps=0.05 * config.steps)
    configs.check(config)
    config.optimiser.learning_rte = 0.1
    with pytest.raises(rmdc.InputError, match=r"Did you mean optimiser\.learning_rate"):
        configs.check(config)


def test_a_stored_run_opens_though_its_own_field_has_since_gained_a_meaning(tmp_path):
    config = configs.plain(toy.get_config()) | {"start_from": None}
    params = {"linear": {"weight": np.ones(4, np.float32), "bias": np.float32(0)}}
    (tmp_path / weights.FILE_NAME).write_bytes(weights.to_bytes(weights.Weights(params, config, 1)))
    assert (
        rmdc.evaluate(tmp_path, {"eval.size": np.int64(7)})["metrics"]["test"]["accuracy"]["n"] == 7
    )


def with_other_batches(config):
    from rmdc.studies.sudoku.task import build

    return dataclasses.replace(build(config), batch=lambda step: None)


def test_a_wrappers_own_batches_are_not_vouched_for():
    config = configs.load("sudoku:smoke")
    config.task = f"{__name__}:with_other_batches"
    trained = weights.Weights({}, configs.plain(config), seen=tasks.build(config).seen())
    scored = Evaluation({}, "", origin=Origin("generated", np.ones((1, 1), np.uint64), True))
    assert overlap.described({"test": scored}, trained)["test"]["trained_on"] is None


def test_a_clip_norm_of_zero_clips_nothing():
    settings = OptimiserSettings(
        name="optax:sgd", clip_norm=0, warmup_steps=0, learning_rate=1, weight_decay=0
    )
    rule, params = optimiser.build(settings, 10), np.ones(1, np.float32)
    assert rule.update(5 * params, rule.init(params), params)[0] == -5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"steps": 1}, "run"), "a config is"),
        ((Path(toy.__file__), ""), "a work directory is"),
        ((toy.__file__, "run", "steps=1"), "overrides are"),
        ((toy.__file__, "run", {"optimiser.name": "optax:lbfgs"}), "gradients alone"),
    ],
)
def test_a_bad_argument_of_train_is_named(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(rmdc.InputError, match=message):
        rmdc.train(*arguments)


def test_a_run_keeps_its_version_of_the_defaults_and_a_users_hidden_file(tmp_path):
    (kept := tmp_path / "notes/.hidden").parent.mkdir()
    kept.write_text("mine")
    for steps in (0, 1):
        rmdc.train(toy.__file__, tmp_path, {"steps": steps})
    assert kept.read_text() == "mine"
    with pytest.raises(rmdc.InputError, match="began with defaults_version=2"):
        rmdc.train(toy.__file__, tmp_path, {"steps": 1, "defaults_version": 1})
