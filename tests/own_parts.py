"""A user's module: the smallest part of each kind, each with a field, and a wrapped task."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
import optax

from rmdc.boards.decoders import Decision
from rmdc.diffusion.objectives import Objective
from rmdc.studies.sudoku import task as sudoku


class Net(nn.Module):
    cells: int
    values: int
    size: int

    def setup(self):
        self.tokens, self.readout = nn.Dense(self.size), nn.Dense(self.values)

    def initial_state(self):
        return jnp.zeros((self.cells, self.size))

    def embed(self, marks, groups):
        return self.tokens(marks + 1.0)

    def step(self, state, given):
        state = jnp.tanh(state + given)
        return state, self.readout(state)[None]


@dataclasses.dataclass
class Impatient:
    limit: int = 1000

    def start(self, clues):
        return ()

    def decide(self, marks, memory, beliefs, spent):
        return Decision(marks, memory, resets=False, gives_up=spent >= self.limit)


class Scaled(Objective):
    def __init__(self, scale: float = 1.0):
        self.scale = scale

    def ratios(self, key, count, progress):
        return jnp.ones(count)

    def loss(self, logits, tokens, is_masked, ratio):
        return self.scale * super().loss(logits, tokens, is_masked, ratio)


def descent(learning_rate, spared: str = ""):
    def labels(params):
        return {name: name == spared for name in params}

    return optax.partition({False: optax.sgd(learning_rate), True: optax.set_to_zero()}, labels)


def build(config):
    return sudoku.build(config)


class TokenNet(nn.Module):
    values: int

    @nn.compact
    def __call__(self, tokens):
        return nn.Embed(self.values + 1, self.values)(tokens)
