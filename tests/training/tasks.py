"""The toy task with things going wrong. The environment steers it, so its config stays the same."""

import dataclasses
import os
import signal
import time

import jax
import jax.numpy as jnp
import numpy as np

from rmdc.storage import locks
from rmdc.training import config as configs
from rmdc.training import sharding
from tests import toy


def config(builder="steered", **fields):
    return configs.overridden(toy.get_config(), {"task": f"{__name__}:{builder}", **fields})


def flags(workdir, builder="steered", **fields):
    overrides = {"task": f"{__name__}:{builder}", **fields}
    return [
        *("train", f"--config={toy.__file__}", f"--workdir={workdir}"),
        *(f"--config.{field}={value}" for field, value in overrides.items()),
    ]


def steered(config):
    locks.LEASE_SECONDS = float(os.environ.get("TOY_LEASE_SECONDS", locks.LEASE_SECONDS))
    task = toy.build(config)

    def batch(step):
        def is_now(variable):
            return os.environ.get(variable) == str(step)

        time.sleep(float(os.environ.get("TOY_PAUSE", 0)))
        if is_now("TOY_CRASH_AT"):
            raise RuntimeError("crash")
        for name in ("SIGTERM", "SIGINT"):
            if is_now(f"TOY_{name}_AT"):
                os.kill(os.getpid(), signal.Signals[name])
        drawn = task.batch(step)
        drawn["inputs"] *= np.float32(np.nan if is_now("TOY_NAN_AT") else 1)
        drawn["labels"] ^= "TOY_FLIP_LABELS" in os.environ
        own = sharding.own_rows(config.data.batch_size)
        return sharding.from_own_rows(jax.tree.map(lambda leaf: leaf[own], drawn))

    return dataclasses.replace(task, batch=batch, train_sha256=lambda: os.environ.get("TOY_SHA256"))


def awkward(config):
    """A carry of every kind that a checkpoint could trip on, and a metric that is undefined."""
    task, size = steered(config), config.data.batch_size

    def init(key):
        params, inputs = task.init(key)
        extras = dict(keys=jax.random.split(key, size), count=jnp.int32(0), nothing=None)
        extras |= dict(empty=jnp.zeros((size, 0)), half=jnp.ones(size, jnp.bfloat16), more=[{}])
        return params, (inputs, extras)

    def loss(params, carry, batch, key):
        inputs, extras = carry
        noise = jax.random.normal(extras["keys"][0]) * extras["half"][0] / (1 + extras["count"])
        value, (inputs, metrics) = task.loss(params, inputs + noise, batch, key)
        keys = jax.vmap(jax.random.fold_in, (0, None))(extras["keys"], 1)
        extras = extras | dict(keys=keys, count=extras["count"] + 1, half=extras["half"] * 1.01)
        return value, ((inputs, extras), metrics | {"undefined": jnp.nan})

    return dataclasses.replace(task, init=init, loss=loss)


def with_list_params(config):
    return dataclasses.replace(toy.build(config), init=lambda key: ([jnp.zeros(3)], ()))
