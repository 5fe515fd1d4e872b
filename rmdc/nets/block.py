"""One pre-norm transformer layer, for the networks that read a sequence or a set."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from rmdc.settings import setting

HIDDEN = -1e9  # A bias that hides a key. Finite, so that a query that sees nothing is no NaN.
SWITCHES = ("activation", "pair_bias", "pair_rank", "attention_gain")
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": nn.gelu,
    "squared_relu": lambda x: jnp.square(nn.relu(x)) / 2,
}


def rotated(x: Float[Array, "*batch token feature"]) -> Float[Array, "*batch token feature"]:
    """Rotary positions: the product of two rotated vectors depends on their offset alone."""
    length, half = x.shape[-2], x.shape[-1] // 2
    angles = jnp.arange(length)[:, None] * 10_000.0 ** -(jnp.arange(half) / half)
    cos, sin, (first, second) = jnp.cos(angles), jnp.sin(angles), jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, first * sin + second * cos], -1)


class Attention(nn.Module):
    heads: int
    is_rotary: bool = False
    dtype: Any = None  # Of the matrix products.
    kernel_init: nn.initializers.Initializer = nn.linear.default_kernel_init
    pair_bias: float = 0.0  # The gain of a learned score for each head and pair of tokens.
    # The rank of another such score. A free one gives every head the same pattern, which is the
    # one that helps most by itself. One of low rank cannot hold that, so the heads divide it.
    pair_rank: int = 0

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "*batch token width"],
        bias: Float[Array, "*#batch #head #token token"] | None = None,
    ) -> Float[Array, "*batch token width"]:
        """`bias` is added to the scores: relative positions, or `HIDDEN` for a mask."""
        width = x.shape[-1]
        dense = functools.partial(nn.Dense, dtype=self.dtype, kernel_init=self.kernel_init)
        projected = dense(3 * width, use_bias=False, name="inputs")(x)
        queries, keys, values = (
            part.reshape(*x.shape[:-1], self.heads, -1).swapaxes(-2, -3)
            for part in jnp.split(projected, 3, -1)
        )
        if self.is_rotary:
            queries, keys = rotated(queries), rotated(keys)
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.swapaxes(-1, -2)
        if self.pair_bias:
            scores += self.pair_bias * self.param("pairs", nn.initializers.zeros, scores.shape[-3:])
        if self.pair_rank:
            shape = (*scores.shape[-3:-1], self.pair_rank)
            factors = self.param("pair_factors", nn.initializers.normal(0.15), shape)
            scores += (factors @ factors.mT) * (1 - jnp.eye(x.shape[-2]))
        weights = nn.softmax(scores if bias is None else scores + bias)
        self.sow("intermediates", "weights", weights)
        mixed = weights.astype(values.dtype) @ values
        return dense(width, use_bias=False, name="output")(mixed.swapaxes(-2, -3).reshape(x.shape))


class Block(nn.Module):
    heads: int
    expansion: int = 4
    is_rotary: bool = False
    dtype: Any = None  # Of the matrix products.
    kernel_init: nn.initializers.Initializer = nn.linear.default_kernel_init
    pair_bias: float = 0.0
    pair_rank: int = 0
    activation: str = "gelu"
    attention_gain: float = 1.0

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "*batch token width"],
        bias: Float[Array, "*#batch #head #token token"] | None = None,
    ) -> Float[Array, "*batch token width"]:
        width = x.shape[-1]
        dense = functools.partial(nn.Dense, dtype=self.dtype, kernel_init=self.kernel_init)
        attention = Attention(
            self.heads,
            self.is_rotary,
            self.dtype,
            self.kernel_init,
            self.pair_bias,
            self.pair_rank,
            name="attention",
        )
        x += self.attention_gain * attention(nn.LayerNorm(name="attention_norm")(x), bias)
        hidden = dense(self.expansion * width, name="mlp_in")(nn.LayerNorm(name="mlp_norm")(x))
        return x + dense(width, name="mlp_out")(ACTIVATIONS[self.activation](hidden))


class WithSwitches(nn.Module, kw_only=True):
    """A base for a transformer whose config can change its layers. By default they are plain."""

    activation: str = setting("gelu", "The MLP's activation.", choices=tuple(ACTIVATIONS))
    pair_bias: float = setting(
        0.0, "The gain of an attention score that each head learns for each two positions.", least=0
    )
    pair_rank: int = setting(0, "The rank of a second such score, or 0 for none.", least=0)
    attention_gain: float = setting(1.0, "What attention's output is multiplied by.", least=0)

    @property
    def switches(self) -> dict[str, Any]:
        """The arguments of `Block` that these fields give."""
        return {name: getattr(self, name) for name in SWITCHES}
