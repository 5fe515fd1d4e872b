"""What both tasks share: a network, its objective, and drawing samples from it."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, Integer, PRNGKeyArray, PyTree

from rmdc.boards.marks import IMPOSSIBLE
from rmdc.diffusion import token_sampler, tokens
from rmdc.studies.graph_generation.network import PairNetwork
from rmdc.training.task import Metrics, Params

CHUNK = 64  # Rows decoded at once. It keeps the states in a CPU's cache.
CutOff = tuple[float, float]


class Rows(NamedTuple):
    """Graphs as tokens, whole or partly masked."""

    tokens: Integer[np.ndarray, "row position"]
    labels: Integer[np.ndarray, " row"]


class Decoder(NamedTuple):
    """A rule and a setting of `token_sampler.plan`.

    A token that the network finds less likely than a cut-off is never drawn, unless it is the
    likeliest. The cut-off is `min_probability` times the share of the row that is filled, to the
    power `ramp`. That uses no knowledge of what is valid.
    """

    rule: str
    setting: float
    min_probability: float = 0.0
    ramp: float = 0.0

    @property
    def cut_off(self) -> CutOff:
        return float(self.min_probability), float(self.ramp)

    @property
    def has_fixed_passes(self) -> bool:
        return self.rule in ("fixed_k", "random_order")


@dataclasses.dataclass(frozen=True)
class Model:
    network: nn.Module
    objective: str
    passes: int  # That `matched` is matched to, and the most that `any_budget` draws.

    @functools.partial(jax.jit, static_argnums=0)
    def init(self, key: PRNGKeyArray, rows: Rows) -> tuple[Params, tuple]:
        inputs = self._inputs(rows.labels, jnp.ones(1))
        return self.network.init(key, rows.tokens, *inputs)["params"], ()

    def denoiser(
        self,
        params: Params,
        labels: Integer[Array, " row"],
        passes: Array | None,
        allowed: Bool[np.ndarray, "#position value"],
        cut_off: CutOff | None = None,
    ) -> tokens.Denoise:
        inputs = self._inputs(labels, passes)
        denoise = tokens.restricted(
            lambda x: jnp.asarray(self.network.apply({"params": params}, x, *inputs)),
            jnp.asarray(allowed),
        )
        if cut_off is None:
            return denoise
        return lambda x: _truncated(denoise(x), x, *cut_off)

    def loss(
        self,
        params: Params,
        carry: tuple,
        batch: tuple[PyTree, PyTree],
        key: PRNGKeyArray,
        allowed: Bool[np.ndarray, "#position value"],
    ) -> tuple[Array, tuple[tuple, Metrics]]:
        """`batch` is the prompts, and the whole rows."""
        (prompts, rows), (ratio_key, mask_key) = batch, jax.random.split(key)
        ratios, passes = tokens.training_ratios(
            ratio_key, self.objective, len(prompts), self.passes, 0.0
        )
        denoise = self.denoiser(params, rows.labels, passes, allowed)
        return tokens.loss(mask_key, denoise, prompts, rows.tokens, ratios).mean(), (carry, {})

    def sample(
        self,
        params: Params,
        key: PRNGKeyArray,
        prompts: Rows,
        decoder: Decoder,
        allowed: Bool[np.ndarray, "#position value"],
    ) -> tuple[Integer[np.ndarray, "row position"], Int32[np.ndarray, " row"]]:
        """Each prompt filled in, and the passes that this took."""
        plan, params = token_sampler.plan(decoder.rule, decoder.setting), jax.device_put(params)
        settings = plan, decoder.cut_off, self.budget(decoder, prompts), allowed
        drawn = [
            self._sample(params, jax.random.fold_in(key, number), chunk, *settings)
            for number, chunk in enumerate(chunks(prompts))
        ]
        filled, passes = (np.concatenate(parts) for parts in zip(*drawn, strict=True))
        return filled[: len(prompts.tokens)], passes[: len(prompts.tokens)]

    def budget(self, decoder: Decoder, prompts: Rows) -> Float[np.ndarray, " 1"]:
        """What an any-budget network is told. A rule with no fixed passes gives it its largest."""
        passes = decoder.setting if decoder.has_fixed_passes else self.passes
        return np.full(1, min(passes, prompts.tokens.shape[-1]), np.float32)

    @functools.partial(jax.jit, static_argnums=0)
    def _sample(
        self,
        params: Params,
        key: PRNGKeyArray,
        prompts: PyTree,
        plan: token_sampler.Plan,
        cut_off: CutOff,
        passes: Array,
        allowed: Bool[np.ndarray, "#position value"],
    ) -> token_sampler.Samples:
        denoise = self.denoiser(params, prompts.labels, passes, allowed, cut_off)
        return token_sampler.sample(key, denoise, prompts.tokens, plan)

    def _inputs(self, labels: PyTree, passes: Array | None) -> tuple:
        budget = passes if self.objective == "any_budget" else None
        return (budget, labels) if isinstance(self.network, PairNetwork) else (budget,)


def chunks(rows: Rows) -> Iterator[Rows]:
    """Of one shape, so that they share compiled code. The last is padded with repeats."""
    for first in range(0, len(rows.tokens), CHUNK):
        chosen = np.arange(first, first + CHUNK).clip(max=len(rows.tokens) - 1)
        yield Rows(rows.tokens[chosen], rows.labels[chosen])


def _truncated(
    logits: Float[Array, "row position value"],
    rows: tokens.Tokens,
    min_probability: float,
    ramp: float,
) -> Array:
    chances = jax.nn.softmax(logits)
    filled = (rows > 0).mean(-1)[:, None, None]
    least = jnp.minimum(min_probability * filled**ramp, chances.max(-1, keepdims=True))
    return jnp.where(chances < least, IMPOSSIBLE, logits)
