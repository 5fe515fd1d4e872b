"""GRAM around either block: one transition, for training or for inference."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from rmdc.boards import denoisers
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import EXCLUDED, Board, Groups, marks_of
from rmdc.boards.settings import ModelSettings
from rmdc.errors import InputError
from rmdc.kernels.problem import PADDING, all_different
from rmdc.studies.ruler import gram
from rmdc.studies.ruler.gram import Bits, Latent, State

NOISES = ("none", "posterior", "prior")


class Transition(NamedTuple):
    latent: Latent
    logits: Bits  # They mean nothing on filled cells.
    divergence: Float[Array, "board cell"]  # KL(posterior || prior), or 0.


@dataclasses.dataclass(frozen=True)
class Network:
    """A config's `model` section, for boards of `cells` x `values`."""

    cells: int
    values: int
    block: str
    width: int
    heads: int
    fast_steps: int
    transitions: int  # The most that one board gets.
    noise: str  # What training samples `eps` from. Inference never samples the posterior.
    implementation: str

    def __post_init__(self) -> None:
        if self.block not in ("equivariant", "transformer"):
            raise InputError(f"model.block is equivariant or transformer, got {self.block!r}")
        if self.noise not in NOISES:
            raise InputError(f"model.noise is one of {', '.join(NOISES)}, got {self.noise!r}")
        for field in ("heads", "fast_steps", "transitions"):
            if (value := getattr(self, field)) < 1:
                raise InputError(f"model.{field} must be at least 1, got {value}")
        self._denoiser  # noqa: B018  # It checks the other fields.

    def initial(self, boards: int) -> Latent:
        return Latent(*[self._denoiser.initial_state(boards)] * 2)

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key: PRNGKeyArray) -> Params:
        block_key, heads_key = jax.random.split(key)
        state, boards = self.initial(1).slow, jnp.zeros((1, self.cells), jnp.uint8)

        def use_all(heads: gram.Heads) -> None:
            heads.prior(state), heads.posterior(state, heads.logits(state) > 0)

        if self.block == "equivariant":
            block = self._denoiser.init(block_key)
        else:
            block = self._transformer.init(block_key, state, boards)["params"]
        return {"block": block, "heads": self._heads.init(heads_key, method=use_all)["params"]}

    def infer(
        self, params: Params, groups: Groups, boards: Board, latent: Latent, draw: State
    ) -> Transition:
        """Samples the prior. `draw` is standard normal, and may be one board's for all."""
        fast, slow = self._deliberate(params, groups, boards, latent)
        heads = self._heads.bind({"params": params["heads"]})
        if self.noise != "none":
            slow += heads.prior(slow).sample(draw)
        return Transition(Latent(fast, slow), heads.logits(slow), jnp.zeros(boards.shape))

    def explain(
        self,
        params: Params,
        groups: Groups,
        boards: Board,
        latent: Latent,
        draw: State,
        targets: Bool[Array, "board cell value"],
    ) -> Transition:
        """A transition in training, where the posterior sees the answer."""
        if self.noise != "posterior":
            return self.infer(params, groups, boards, latent, draw)
        fast, slow = self._deliberate(params, groups, boards, latent)
        heads = self._heads.bind({"params": params["heads"]})
        posterior = heads.posterior(slow, targets)
        divergence = posterior.divergence_from(heads.prior(slow)).reshape(*boards.shape, -1)
        slow += posterior.sample(draw)
        return Transition(Latent(fast, slow), heads.logits(slow), divergence.sum(-1))

    def _deliberate(self, params: Params, groups: Groups, boards: Board, latent: Latent) -> Latent:
        if self.block == "transformer":
            apply: Any = functools.partial(self._transformer.apply, {"params": params["block"]})
            return gram.deliberate(lambda state: apply(state, boards), latent, self.fast_steps)
        # The block answers a cell and a full group alike, so it could not tell a naked single from
        # a hidden one. A spare cell, with every value excluded, makes a full group the other kind.
        is_full = (groups >= 0).sum(-1, keepdims=True) == self.values
        groups = jnp.concatenate([groups, jnp.where(is_full, self.cells, PADDING)], -1)
        marks = _with_spare_cell(marks_of(boards, self.values), EXCLUDED)
        denoise = self._denoiser.bind(params["block"])
        latent = gram.deliberate(
            lambda state: denoise(groups, marks, state, 1, 1)[0],
            jax.tree.map(_with_spare_cell, latent),
            self.fast_steps,
        )
        return jax.tree.map(lambda state: state[:, :-1], latent)

    @property
    def _denoiser(self) -> Denoiser:
        settings = ModelSettings(
            name=self.block, width=self.width, heads=self.heads, implementation=self.implementation
        )
        return denoisers.of(settings, all_different(self.cells, self.values, []))

    @property
    def _transformer(self) -> gram.TransformerBlock:
        return gram.TransformerBlock(self.values, self.heads)

    @property
    def _heads(self) -> gram.Heads:
        return gram.Heads(self.width, 1 if self.block == "equivariant" else self.values)


def _with_spare_cell(by_cell: Array, value: int = 0) -> Array:
    return jnp.concatenate([by_cell, jnp.full_like(by_cell[:, :1], value)], 1)
