"""A tiny task and its config, which is also the example of a user's own task.

    rmdc train --config=tests/toy.py --workdir=runs/toy
    rmdc launch --config=tests/toy.py --workdir=runs/toy-sweep

A linear classifier learns the side of a plane. Each row's input is blended with the one before it,
so the carry changes the weights, and a resume that lost it would show.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from ml_collections import ConfigDict

from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Evaluation
from rmdc.training.task import Task

FEATURES = 4


def get_config():
    config = ConfigDict()
    config.task = "tests.toy:build"
    config.seed = 0
    config.steps = 40
    config.checkpoint_every = 20
    config.log_every = 10
    config.optimiser = dict(
        name="adamw", learning_rate=0.1, warmup_steps=2, weight_decay=0.0, clip_norm=1.0
    )
    config.data = dict(seed=0, batch_size=8, shuffle_labels=False)
    config.eval = dict(size=200)
    config.note = ""  # Changes nothing.
    return config.lock()


def get_sweep():
    arms = {
        "treatment": {},
        "control": {"optimiser.learning_rate": 0.01},
        "null": {"data.shuffle_labels": True},
    }
    return dict(arms=arms, seeds=(0, 1, 2))


def examples(seed, count):
    inputs = np.random.default_rng(seed).normal(size=(count, FEATURES)).astype(np.float32)
    return {"inputs": inputs, "labels": inputs @ np.linspace(-1, 2, FEATURES) > 0}


def build(config):
    size = config.data.batch_size

    def init(key):
        weight = jax.random.normal(key, (FEATURES,))
        params = {"linear": {"weight": weight, "bias": np.zeros((), np.float32)}}
        return params, np.zeros((size, FEATURES), np.float32)

    def batch(step):
        drawn = examples([config.data.seed, 1, config.seed, step], size)
        if config.data.shuffle_labels:
            drawn["labels"] = np.roll(drawn["labels"], size // 2)
        return drawn

    def logits(params, inputs):
        return inputs @ params["linear"]["weight"] + params["linear"]["bias"]

    def loss(params, carry, batch, key):
        inputs = batch["inputs"] + 0.1 * carry + 0.01 * jax.random.normal(key, carry.shape)
        scores = logits(params, inputs)
        metrics = {"accuracy": jnp.mean((scores > 0) == batch["labels"])}
        return optax.sigmoid_binary_cross_entropy(scores, batch["labels"]).mean(), (inputs, metrics)

    def test(params):
        held_out = examples([config.data.seed, 2], config.eval.size)
        right = (np.asarray(logits(params, held_out["inputs"])) > 0) == held_out["labels"]
        metrics = {"accuracy": statistics.share(right)}
        return Evaluation(metrics, arrays_sha256(held_out), {"accuracy": right})

    return Task(init, batch, loss, evaluators={"test": test})
