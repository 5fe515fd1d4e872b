"""The recurrent transformer: one pre-norm layer, applied again and again to a token per cell.

It is the network of *Recurrent Masked Diffusion for Constraint Satisfaction*.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8, Int32, Integer

from rmdc.nets.block import HIDDEN, Block
from rmdc.nets.settings import require_heads

Tokens = Float[Array, "*batch token width"]


class Transformer(nn.Module):
    """A board network that is told neither the groups nor that values are interchangeable.

    If it is autoregressive, it reads a puzzle followed by its answer, and predicts each cell of the
    answer from the puzzle and the cells before it.
    """

    cells: int = 81
    values: int = 9
    width: int = 128
    heads: int = 4
    dtype: Any = jnp.float32
    is_autoregressive: bool = False

    def __post_init__(self) -> None:
        require_heads(self.heads, self.width)
        super().__post_init__()

    def setup(self) -> None:
        small = nn.initializers.normal(0.02)
        length = self.cells * (1 + self.is_autoregressive)
        self.tokens = nn.Embed(self.values + 1, self.width, embedding_init=small)
        self.positions = self.param("positions", small, (length, self.width))
        self.block = Block(self.heads, dtype=self.dtype, kernel_init=small)
        nn.share_scope(self, self.block)
        self.readout_norm = nn.LayerNorm()
        self.readout = nn.Dense(self.values, use_bias=False, kernel_init=small)

    def initial_state(self) -> Tokens:
        """Returns zeros, to which the first application adds the input."""
        return jnp.zeros((self.cells, self.width))

    def embed(
        self, marks: Int8[Array, "cell value"], groups: Int32[Array, "group member"]
    ) -> Tokens:
        """Gives a cell the token of its chosen value (mark 1), or 0 for the mask."""
        return self.embed_tokens(((marks == 1) * jnp.arange(1, self.values + 1)).sum(-1))

    def embed_tokens(self, tokens: Integer[Array, "*batch token"]) -> Tokens:
        """Embeds by a one-hot product, whose gradient is faster than a lookup's."""
        return jax.nn.one_hot(tokens, self.values + 1) @ self.tokens.embedding + self.positions

    def step(self, state: Tokens, given: Any) -> tuple[Tokens, Float[Array, "1 *batch cell value"]]:
        """Adds the input to the state, and applies the layer once."""
        bias, answers = None, slice(None)
        if self.is_autoregressive:
            # Every token sees the whole puzzle, and the answer only as far as itself.
            places = np.arange(2 * self.cells)
            bias = jnp.where(places <= np.maximum(places, self.cells - 1)[:, None], 0.0, HIDDEN)
            answers = slice(self.cells - 1, -1)
        state = self.block(state + given, bias)
        return state, self.readout(self.readout_norm(state[..., answers, :]))[None]
