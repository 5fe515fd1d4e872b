"""GRAM, a generative recursive reasoning model: a fast and a slow state under one block.

A transition is `l = f(l + h)` several times, then `u = f(h + l)` and `h = u + eps`, where `eps` is
noise. The block `f` is the equivariant network or a transformer, with the board bound into it.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from rmdc.boards import denoisers
from rmdc.boards import settings as board_settings
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import EXCLUDED, Board, CellGroups, marks_of
from rmdc.kernels.problem import PADDING, all_different
from rmdc.nets.block import Block
from rmdc.studies.ruler.settings import ModelSettings

READOUT_GAIN = 4.0  # The state has unit size, and a sure answer needs a larger logit than that.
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


def recur(block: Callable[[State], State], latent: Latent, fast_steps: int) -> Latent:
    """Returns the deterministic part of a transition. Its slow state is `u`."""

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


class Transition(NamedTuple):
    latent: Latent
    logits: Bits  # They mean nothing on filled cells.
    divergence: Float[Array, "board cell"]  # KL(posterior || prior), or 0.


@dataclasses.dataclass(frozen=True)
class Network:
    """A config's `model` section, for boards of `cells` x `values`."""

    cells: int
    values: int
    settings: ModelSettings

    def __post_init__(self) -> None:
        self._denoiser  # noqa: B018  # It refuses settings that this machine cannot run.

    def initial(self, boards: int) -> Latent:
        return Latent(*[self._denoiser.initial_state(boards)] * 2)

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key: PRNGKeyArray) -> Params:
        block_key, heads_key = jax.random.split(key)
        state, boards = self.initial(1).slow, jnp.zeros((1, self.cells), jnp.uint8)

        def use_all(heads: Heads) -> None:
            heads.prior(state), heads.posterior(state, heads.logits(state) > 0)

        if self.settings.block == "equivariant":
            block = self._denoiser.init(block_key)
        else:
            block = self._transformer.init(block_key, state, boards)["params"]
        return {"block": block, "heads": self._heads.init(heads_key, method=use_all)["params"]}

    def infer(
        self, params: Params, groups: CellGroups, boards: Board, latent: Latent, draw: State
    ) -> Transition:
        """Samples the prior. `draw` is standard normal, and may be one board's for all."""
        fast, slow = self._recur(params, groups, boards, latent)
        heads = self._heads.bind({"params": params["heads"]})
        if self.settings.noise != "none":
            slow += heads.prior(slow).sample(draw)
        return Transition(Latent(fast, slow), heads.logits(slow), jnp.zeros(boards.shape))

    def training_transition(
        self,
        params: Params,
        groups: CellGroups,
        boards: Board,
        latent: Latent,
        draw: State,
        targets: Bool[Array, "board cell value"],
    ) -> Transition:
        """Samples the posterior, which sees the answer, if the settings ask for that."""
        if self.settings.noise != "posterior":
            return self.infer(params, groups, boards, latent, draw)
        fast, slow = self._recur(params, groups, boards, latent)
        heads = self._heads.bind({"params": params["heads"]})
        posterior = heads.posterior(slow, targets)
        divergence = posterior.divergence_from(heads.prior(slow)).reshape(*boards.shape, -1)
        slow += posterior.sample(draw)
        return Transition(Latent(fast, slow), heads.logits(slow), divergence.sum(-1))

    def _recur(self, params: Params, groups: CellGroups, boards: Board, latent: Latent) -> Latent:
        if self.settings.block == "transformer":
            apply: Any = functools.partial(self._transformer.apply, {"params": params["block"]})
            return recur(lambda state: apply(state, boards), latent, self.settings.fast_steps)
        # The block answers a cell and a full group alike, so it could not tell a naked single from
        # a hidden one. A spare cell, with every value excluded, makes a full group the other kind.
        is_full = (groups >= 0).sum(-1, keepdims=True) == self.values
        groups = jnp.concatenate([groups, jnp.where(is_full, self.cells, PADDING)], -1)
        marks = _with_spare_cell(marks_of(boards, self.values), EXCLUDED)
        denoise = self._denoiser.bind(params["block"])
        latent = recur(
            lambda state: denoise(groups, marks, state, 1, 1)[0],
            jax.tree.map(_with_spare_cell, latent),
            self.settings.fast_steps,
        )
        return jax.tree.map(lambda state: state[:, :-1], latent)

    @property
    def _denoiser(self) -> Denoiser:
        model = self.settings
        settings = board_settings.ModelSettings(
            name=model.block,
            width=model.width,
            heads=model.heads,
            implementation=model.implementation,
        )
        return denoisers.of(settings, all_different(self.cells, self.values, []))

    @property
    def _transformer(self) -> TransformerBlock:
        return TransformerBlock(self.values, self.settings.heads)

    @property
    def _heads(self) -> Heads:
        return Heads(
            self.settings.width, 1 if self.settings.block == "equivariant" else self.values
        )


def _with_spare_cell(by_cell: Array, value: int = 0) -> Array:
    return jnp.concatenate([by_cell, jnp.full_like(by_cell[:, :1], value)], 1)
