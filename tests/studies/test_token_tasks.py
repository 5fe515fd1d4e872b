"""What holds for every task that is built on `MaskedDiffusion`."""

import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from rmdc.diffusion.settings import OBJECTIVE
from rmdc.training import config as configs
from rmdc.training import task as tasks

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)
OWN = """
import dataclasses
import flax.linen as nn
import jax.numpy as jnp
from rmdc.diffusion import objectives, rules

class Net(nn.Module):
    values: int
    hidden: int = 2

    @nn.compact
    def __call__(self, tokens):
        return nn.Dense(self.values)(nn.Embed(self.values + 1, self.hidden)(tokens))

@dataclasses.dataclass
class Constant(objectives.Mdlm):
    level: float = 0.0

    def loss(self, logits, tokens, is_masked, ratio):
        return jnp.float32(self.level)

@dataclasses.dataclass
class LeftToRight(rules.Rule):
    count: int = 1

    def __call__(self, state):
        places = jnp.arange(len(state.is_masked))
        return state.is_committed | rules.best(-places, state.is_masked, self.count)
"""
TINY = {
    "addition": {
        "data.digits": 2,
        "eval.other_digits": (),
        "eval.passes": (2,),
        "eval.curve_size": 4,
    },
    "text": {"data.path": "words.txt", "data.length": 6, "decoder.passes": 2}
    | {"eval.passes": (2,), "eval.samples": 4},
    "graph_families": {"data.families": "tree4", "eval.curve_size": 4, "eval.splits": "test"},
    "molecules": {"data.source": "chains.smi", "data.slots": 3, "eval.curve_size": 4},
    "ablations": {"data.family": "sudoku4", "data.train_size": 0, "data.overlap": "allow"}
    | {"model.depth": 1, "eval.validation_size": 4, "eval.deepest": 1},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "own_parts.py").write_text(OWN)
    (tmp_path / "words.txt").write_text("some words " * 100)
    chains = (a + b + c for a in "CNOF" for b in "CNOS" for c in "CNOF")
    (tmp_path / "chains.smi").write_text("\n".join(each for each in chains if "S" not in each))


def built(name, changes):
    config = configs.overridden(configs.load(name), TINY[name] | {"eval.size": 4} | changes)
    configs.check(config)
    return tasks.build(config)


@pytest.mark.parametrize("name", TINY)
def test_a_users_parts_train_and_decode_with_fields_of_their_own(name):
    changes = {"train.objective": "own_parts:Constant", "train.level": "7"}
    if name == "ablations":
        changes |= {"decoder.candidates": "own_parts:LeftToRight=16"}
    else:
        changes |= {"model.name": "own_parts:Net", "model.hidden": "5"}
        changes |= {"decoder.rule": "own_parts:LeftToRight", "decoder.count": "3"}
    task = built(name, changes)
    params, carry = task.init(KEY)
    assert name == "ablations" or params["Embed_0"]["embedding"].shape[1] == 5
    assert jax.jit(task.loss)(params, carry, task.batch(1), KEY)[0] == pytest.approx(7)

    test, validation = task.evaluators["test"](params), task.validation(params)
    assert validation.data_sha256 != test.data_sha256
    assert validation.metrics.keys() <= test.metrics.keys()
    assert np.isfinite(jax.jit(task.forward)(params)).all()
    assert task.evaluations in (1, 2) or task.evaluations in test.metrics
    metric, passes = {
        "addition": ("chosen_passes", 2),
        "text": ("own_parts_LeftToRight_passes_at_2", 2),
        "ablations": ("mean_passes", 1),
    }.get(name, ("mean_passes", 2))
    assert test.metrics[metric].value == passes


@pytest.mark.parametrize("name", TINY)
def test_every_objective_has_a_loss(name):
    small = {"model.width": 4} | ({} if name == "ablations" else {"model.layers": 1})
    batch = built(name, small).batch(1)
    for objective in OBJECTIVE.built_in:
        task = built(name, small | {"train.objective": objective})
        params, carry = jax.eval_shape(task.init, KEY)
        assert jax.eval_shape(task.loss, params, carry, batch, KEY)[0].shape == ()


def test_their_configs_load_without_jax():
    code = f"import sys, rmdc.training.config as c; [*map(c.load, {[*TINY, 'search']})]"
    subprocess.run([sys.executable, "-c", f"{code}; assert 'jax' not in sys.modules"], check=True)


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/guide/diffusion.md").read_text()
    parts, program = (
        code.replace("mine", "manuals_parts")
        for code in re.findall(r"```python\n(.*?)```", page, re.S)
    )
    (tmp_path / "manuals_parts.py").write_text(parts)
    monkeypatch.syspath_prepend(tmp_path)
    exec(program, names := {})
    assert names["samples"].tokens.all() and names["nats"].mean() == pytest.approx(np.log(27), 0.1)

    flags = re.findall(r"--config\.(\S+)=(\S+)", page.replace("mine:", "manuals_parts:"))
    task = built("text", dict(flags))
    params, carry = task.init(KEY)
    assert len(flags) == 4 and np.isfinite(jax.jit(task.loss)(params, carry, task.batch(1), KEY)[0])
    metrics = task.evaluators["test"](params).metrics
    assert metrics["manuals_parts_LeftToRight_passes_at_2"].value == 6
    assert metrics["chose_manuals_parts_LeftToRight"].value == 0  # It takes too many passes.
