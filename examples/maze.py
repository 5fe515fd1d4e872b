"""Your own task: shortest paths in mazes, by masked diffusion. This file is its config too.

    rmdc train --config=examples/maze.py --config.folder=mazes --workdir=runs/maze

The figures named search_ are the baseline: breadth-first search, with one way of breaking ties.
"""

import functools
import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from examples import maze_data
from examples.maze_data import OPEN, PATH
from rmdc.diffusion.masked import MaskedDiffusion
from rmdc.diffusion.rules import FixedK
from rmdc.diffusion.settings import TrainSettings
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Evaluation
from rmdc.settings import setting
from rmdc.training.settings import RunSettings
from rmdc.training.task import Task, configured


class Config(RunSettings):
    task: str = "examples.maze:build"
    folder: str = setting("mazes", "The folder of the four .npy files.")
    width: int = setting(24, "The length of a cell's vector.", least=1)
    recurrences: int = setting(12, "The layer's applications, each a move farther.", least=1)
    passes: int = setting(8, "The passes in which a path is drawn.", least=1)
    train: TrainSettings


class Spreading(nn.Module):
    """Applies one layer again and again, in which a cell hears its four neighbours."""

    width: int
    recurrences: int

    @nn.compact
    def __call__(self, tokens: jax.Array) -> jax.Array:
        grid = tokens.reshape(len(tokens), math.isqrt(tokens.shape[1]), -1)
        state = given = nn.Dense(self.width)(nn.one_hot(grid, PATH + 1))
        layer, back, norm = nn.Dense(self.width), nn.Dense(self.width), nn.RMSNorm()
        for _ in range(self.recurrences):
            x = jnp.pad(state, ((0, 0), (1, 1), (1, 1), (0, 0)))
            heard = state, x[:, :-2, 1:-1], x[:, 2:, 1:-1], x[:, 1:-1, :-2], x[:, 1:-1, 2:]
            state = norm(state + back(nn.relu(given + layer(jnp.concatenate(heard, -1)))))
        return nn.Dense(PATH)(state).reshape(*tokens.shape, PATH)


@configured(Config)
def build(config: Config) -> Task:
    data = functools.cache(functools.partial(maze_data.read, config.folder))
    network, objective = Spreading(config.width, config.recurrences), config.train.part("objective")
    allowed = np.isin(np.arange(1, PATH + 1), (OPEN, PATH))[None]
    model = MaskedDiffusion(network, objective, config.train.corruption, allowed=allowed)

    def batch(step: int) -> tuple[np.ndarray, ...]:
        (mazes, labels), rng = data("train"), np.random.default_rng([config.seed, step])
        rows = rng.integers(len(mazes), size=config.train.batch_size)
        prompts = np.where(mazes[rows] == OPEN, 0, mazes[rows])  # The open cells are the blanks.
        return prompts, labels[rows], np.full(len(rows), step / max(config.steps, 1), np.float32)

    def loss(params: Any, carry: Any, batch: Any, key: jax.Array) -> Any:
        prompts, labels, progress = batch
        return model.loss(params, key, labels, prompts=prompts, progress=progress[0]), (carry, {})

    def test(params: Any) -> Evaluation:
        (mazes, labels), key = data("test"), jax.random.key(config.seed)
        prompts, outcomes = np.where(mazes == OPEN, 0, mazes), {}
        drawn = model.sample(params, key, prompts, FixedK(config.passes), greedy=True).tokens
        for name, answers in ("", np.asarray(drawn)), ("search_", maze_data.solved(mazes)):
            outcomes[f"{name}shortest_path_accuracy"] = maze_data.is_shortest(mazes, answers)
            outcomes[f"{name}exact_match_accuracy"] = (answers == labels).all(1)
        sha256 = arrays_sha256({"mazes": mazes, "labels": labels})
        return Evaluation(statistics.of_outcomes(outcomes), sha256, outcomes)

    return Task(
        init=lambda key: (model.init(key, batch(1)[1]), ()),
        batch=batch,
        loss=loss,
        evaluators={"test": test},
        train_sha256=lambda: arrays_sha256({"labels": data("train")[1]}),
    )


def get_config() -> ConfigDict:
    return ConfigDict(Config.defaults())
