"""One pass of a denoiser, with the switches that the ablations turn."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32, PRNGKeyArray

from rmdc.boards import denoisers
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import OPEN, Board, marks_of
from rmdc.boards.settings import ModelSettings
from rmdc.kernels.problem import Problem
from rmdc.nets.block import SWITCHES, Block
from rmdc.nets.sequence import budget_vectors
from rmdc.nets.transformer import Transformer

BUDGET_BINS = 9  # For 1, 2, 4, ..., 256 passes.

Logits = Float[Array, "board cell value"]
_SCALES = dict(marks=1.0, tokens=1.0, positions=1.0, readout=0.1, steps=0.02, budgets=0.02)


class _Walk(NamedTuple):
    start: Array
    step: Callable[[Params, Array], tuple[Array, Logits]]  # (a layer's parameters, the state)


@dataclasses.dataclass(frozen=True)
class Network:
    """A config's `model` section."""

    problem: Problem
    name: str
    width: int
    heads: int
    depth: int  # Applications in one pass of training.
    tied: bool  # One layer for all of them, or one for each.
    injection: bool  # Whether the input is given again at every application.
    step_embedding: bool
    budget_embedding: bool
    expansion: int = 4
    activation: str = "gelu"
    pair_bias: float = 0.0
    pair_rank: int = 0
    attention_gain: float = 1.0

    def init(self, key: PRNGKeyArray) -> Params:
        cells, values, width = self.problem.cells, self.problem.values, self.width
        if self.name == "equivariant":
            layer = self._equivariant.init
            tables = {} if self.injection else {"marks": (3, width)}
        else:
            tokens = 2 * cells if self.name == "autoregressive" else cells
            tables = {"tokens": (values + 1, width), "positions": (tokens, width)}
            tables["readout"] = (width, values)

            def layer(key: PRNGKeyArray) -> Params:
                block = Block(self.heads, self.expansion, **self._switches)
                return block.init(key, jnp.zeros((tokens, width)))["params"]

        tables |= {"steps": (self.depth, width)} if self.step_embedding else {}
        tables |= {"budgets": (BUDGET_BINS, width)} if self.budget_embedding else {}
        layer_key, table_key = jax.random.split(key)
        count = 1 if self.tied else self.depth
        stacked = jax.vmap(layer)(jax.random.split(layer_key, count))
        # Apart, not stacked, so that Muon sees the same matrices with and without sharing.
        layers = {str(i): jax.tree.map(lambda leaf, i=i: leaf[i], stacked) for i in range(count)}
        params: Params = {"layers": layers}
        for (name, shape), own in zip(tables.items(), jax.random.split(table_key, 5), strict=False):
            params[name] = jax.random.normal(own, shape) * _SCALES[name]
        if self.name != "equivariant":
            params["norm"] = {"scale": jnp.ones(width), "bias": jnp.zeros(width)}
        return params

    def unroll(
        self, params: Params, tokens: Board, budgets: Int32[Array, " board"], depth: int
    ) -> Float[Array, "application board cell value"]:
        """The logits after each of `depth` applications, which only tied layers can exceed.

        `tokens` are boards; for the autoregressive model, a puzzle followed by its answer.
        `budgets` are the passes that each board's decoder will take.
        """
        walk = (self._messages if self.name == "equivariant" else self._attention)(params, tokens)
        layers = [params["layers"][str(i)] for i in range(len(params["layers"]))]
        stacked = None if self.tied else jax.tree.map(lambda *each: jnp.stack(each), *layers)

        def apply(state: Array, inputs: tuple[Array, Params | None]) -> tuple[Array, Logits]:
            index, own = inputs
            if self.step_embedding:
                state += params["steps"][jnp.minimum(index, self.depth - 1)]
            if self.budget_embedding:
                told = budget_vectors(params["budgets"], budgets)
                state += jnp.expand_dims(told, range(1, state.ndim - 1))
            return walk.step(own or layers[0], state)

        return jax.lax.scan(apply, walk.start, (jnp.arange(depth), stacked))[1]

    @property
    def _switches(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SWITCHES}

    @functools.cached_property
    def _equivariant(self) -> Denoiser:
        return denoisers.of(ModelSettings(name="equivariant", width=self.width), self.problem)

    def _attention(self, params: Params, tokens: Board) -> _Walk:
        network = Transformer(
            self.problem.cells,
            self.problem.values,
            self.width,
            self.heads,
            is_autoregressive=self.name == "autoregressive",
            expansion=self.expansion,
            **self._switches,
        )
        # Every layer is the one transformer, with these parameters in common.
        shared = {
            "tokens": {"embedding": params["tokens"]},
            "positions": params["positions"],
            "readout_norm": params["norm"],
            "readout": {"kernel": params["readout"]},
        }
        given = jnp.asarray(network.apply({"params": shared}, tokens, method="embed_tokens"))

        def step(layer: Params, state: Array) -> tuple[Array, Logits]:
            injected = given if self.injection else 0
            apply: Any = functools.partial(network.apply, {"params": shared | layer})
            state, heads = apply(state, injected, method="step")
            return state, heads[0]

        return _Walk(given, step)

    def _messages(self, params: Params, boards: Board) -> _Walk:
        """Without injection the clues are in the first state alone, and every candidate is open."""
        marks = marks_of(boards, self.problem.values)
        start = self._equivariant.initial_state(len(boards))
        if not self.injection:
            start, marks = jax.nn.one_hot(marks, 3) @ params["marks"], jnp.full_like(marks, OPEN)
        groups = jnp.asarray(self.problem.groups)

        def step(layer: Params, state: Array) -> tuple[Array, Logits]:
            state, beliefs = self._equivariant.bind(layer)(groups, marks, state, 1, 1)
            return state, beliefs.logits[:, 0]

        return _Walk(start, step)
