"""The recurrent transformer: one pre-norm layer, applied again and again to a token per cell."""

import functools
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int8, Int32

Tokens = Float[Array, "cell width"]


class Transformer(nn.Module):
    """One board at a time. It is told neither the groups nor that values are interchangeable."""

    cells: int = 81
    values: int = 9
    width: int = 128
    heads: int = 4
    dtype: Any = jnp.float32

    def setup(self) -> None:
        small = nn.initializers.normal(0.02)
        dense = functools.partial(nn.Dense, kernel_init=small, dtype=self.dtype)
        self.tokens = nn.Embed(self.values + 1, self.width, embedding_init=small)
        self.positions = self.param("positions", small, (self.cells, self.width))
        self.attention_norm = nn.LayerNorm()
        self.attention = nn.MultiHeadDotProductAttention(
            self.heads, use_bias=False, kernel_init=small, dtype=self.dtype
        )
        self.mlp_norm = nn.LayerNorm()
        self.mlp_in = dense(4 * self.width)
        self.mlp_out = dense(self.width)
        self.readout_norm = nn.LayerNorm()
        self.readout = dense(self.values, use_bias=False, dtype=jnp.float32)

    def embed(
        self, marks: Int8[Array, "cell value"], groups: Int32[Array, "group member"]
    ) -> Tokens:
        """A cell's token is its chosen value (mark 1), or 0 for the mask."""
        board = ((marks == 1) * jnp.arange(1, self.values + 1)).sum(-1)
        return self.tokens(board) + self.positions

    def step(self, state: Tokens, given: Tokens) -> tuple[Tokens, Float[Array, "1 cell value"]]:
        state += given
        state += self.attention(self.attention_norm(state))
        state += self.mlp_out(nn.gelu(self.mlp_in(self.mlp_norm(state))))
        return state, self.readout(self.readout_norm(state))[None]
