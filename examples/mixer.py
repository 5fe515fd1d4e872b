"""A board network after Jolicoeur-Martineau, "Less is More" (2025): a tiny recursive mixer."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from rmdc.settings import setting


class Mixer(nn.Module):
    """One MLP mixer updates a latent, and then the answer. It is told no rule of the problem."""

    cells: int  # rmdc fills these two in. Any other field is a flag: --config.model.features=64.
    values: int
    features: int = setting(32, "The length of a cell's vectors.", least=1)
    updates: int = setting(2, "The updates of the latent for each one of the answer.", least=1)

    def setup(self) -> None:
        self.tokens, self.readout = nn.Dense(self.features), nn.Dense(self.values)
        self.across = nn.Sequential([nn.Dense(2 * self.cells), nn.silu, nn.Dense(self.cells)])
        self.within = nn.Sequential([nn.Dense(2 * self.features), nn.silu, nn.Dense(self.features)])
        self.norm = nn.RMSNorm()

    def initial_state(self) -> Array:
        return jnp.zeros((2, self.cells, self.features))  # The answer and the latent.

    def embed(self, marks: Array, groups: Array) -> Array:
        return self.tokens(nn.one_hot(marks, 3).reshape(self.cells, -1))

    def step(self, state: Array, given: Array) -> tuple[Array, Array]:
        answer, latent = state
        for _ in range(self.updates):
            latent = self.mix(given + answer + latent)
        answer = self.mix(answer + latent)
        return jnp.stack([answer, latent]), self.readout(answer)[None]  # One head: the logits.

    def mix(self, x: Array) -> Array:
        x = self.norm(x + self.across(x.T).T)
        return self.norm(x + self.within(x))
