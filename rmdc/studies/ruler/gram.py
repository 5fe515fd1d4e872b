"""GRAM, generative recursive reasoning: a fast and a slow state under one block, with noise.

A transition is `l = f(l + h)` several times, then `u = f(h + l)` and `h = u + eps`. The block `f`
is an argument, and has the input bound into it.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, UInt8

from rmdc.nets.block import Block

READOUT_GAIN = 4.0  # The state has unit size, and a sure verdict needs a larger logit than that.
INITIAL_LOG_SCALE = -2.0

# A vector for each candidate, or for each cell, as the block has it.
State = Float[Array, "board cell ... width"]
Bits = Float[Array, "board cell value"]


class Latent(NamedTuple):
    fast: State
    slow: State


class Gaussian(NamedTuple):
    mean: State
    log_scale: State

    def sample(self, draw: State) -> State:
        return self.mean + jnp.exp(self.log_scale) * draw

    def divergence_from(self, other: "Gaussian") -> State:
        """KL(self || other) in nats, for each coordinate."""
        log_ratio = self.log_scale - other.log_scale
        distance = (self.mean - other.mean) * jnp.exp(-other.log_scale)
        return (jnp.expm1(2 * log_ratio) + jnp.square(distance)) / 2 - log_ratio


def deliberate(block: Callable[[State], State], latent: Latent, fast_steps: int) -> Latent:
    """The deterministic part of a transition. Its slow state is `u`."""

    def fast_step(fast: State, _: None) -> tuple[State, None]:
        return block(fast + latent.slow), None

    fast, _ = jax.lax.scan(fast_step, latent.fast, length=fast_steps)
    return Latent(fast, block(latent.slow + fast))


class Heads(nn.Module):
    """The prior and the posterior of `eps`, and the readout. Only the posterior takes a target."""

    width: int
    bits: int  # That one vector of the state answers for: 1, or a cell's values.

    def setup(self) -> None:
        self.prior_layer = nn.Dense(2 * self.width, kernel_init=nn.initializers.zeros)
        self.posterior_layer = nn.Dense(2 * self.width, kernel_init=nn.initializers.zeros)
        self.readout = nn.Dense(self.bits, kernel_init=nn.initializers.normal(0.05))

    def prior(self, state: State) -> Gaussian:
        return _gaussian(self.prior_layer(state))

    def posterior(self, state: State, target: Bool[Array, "board cell value"]) -> Gaussian:
        signs = jnp.where(target, 1.0, -1.0).reshape(*state.shape[:-1], self.bits)
        return _gaussian(self.posterior_layer(jnp.concatenate([state, signs], -1)))

    def logits(self, state: State) -> Bits:
        return READOUT_GAIN * self.readout(state).reshape(*state.shape[:2], -1)


def _gaussian(outputs: Array) -> Gaussian:
    mean, log_scale = jnp.split(outputs, 2, -1)
    return Gaussian(mean, jnp.clip(log_scale + INITIAL_LOG_SCALE, -6, 2))


class TransformerBlock(nn.Module):
    """`f(state + e)` on a token for each cell. It is told nothing about groups."""

    values: int
    heads: int

    @nn.compact
    def __call__(self, state: State, boards: UInt8[Array, "board cell"]) -> State:
        unit = nn.initializers.normal(1.0)
        tokens = nn.Embed(self.values + 1, state.shape[-1], embedding_init=unit, name="tokens")
        embedded = tokens(boards.astype(jnp.int32)) + self.param("positions", unit, state.shape[1:])
        # Without the norm, adding the two states to each other would grow them exponentially.
        return nn.RMSNorm(name="norm")(Block(self.heads, 2, name="layer")(state + embedded))
