"""A bidirectional transformer that denoises a sequence of tokens."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Integer

from rmdc.nets.block import Block, WithSwitches
from rmdc.settings import setting

BUDGET_BINS = 10  # Budgets of 1, 2, 4, ... passes.


class Lookup(nn.Module):
    """An embedding as a product with one-hot rows, whose gradient needs no slow scatter."""

    rows: int
    width: int

    @nn.compact
    def __call__(self, indices: Integer[Array, "*batch"]) -> Float[Array, "*batch width"]:
        table = self.param("embedding", nn.initializers.normal(0.5), (self.rows, self.width))
        return jax.nn.one_hot(indices, self.rows) @ table


def budget_vectors(
    table: Float[Array, "bin width"], passes: Integer[Array, " #batch"]
) -> Float[Array, "#batch width"]:
    """Looks up the passes that a decode may use in a table with rows for 1, 2, 4, ... passes."""
    bins = jnp.minimum(jnp.round(jnp.log2(passes)), len(table) - 1).astype(jnp.int32)
    return jax.nn.one_hot(bins, len(table)) @ table


class Budget(nn.Module):
    """Embeds the number of passes that a decode may use, to the nearest power of two."""

    width: int

    @nn.compact
    def __call__(self, passes: Integer[Array, " #batch"]) -> Float[Array, "#batch 1 width"]:
        table = self.param("embedding", nn.initializers.zeros, (BUDGET_BINS, self.width))
        return budget_vectors(table, passes)[:, None]


class SequenceTransformer(WithSwitches):
    """Reads tokens from 0 (the mask) to `values`, and gives logits for 1 to `values`.

    Attributes:
      positions: `learned` is a vector for each position. `relative` is an attention bias for each
        head and offset, the same beyond `reach`, so that it serves any length. `rotary` turns
        queries and keys by their position, and has no parameters.
      labels: The classes of row. With several, each row's own is added to all its positions.
    """

    values: int
    width: int = 64
    layers: int = 2
    heads: int = 4
    expansion: int = 4
    positions: str = "learned"
    reach: int = setting(8, "The farthest offset that relative positions tell apart.", least=1)
    recurrences: int = setting(
        1, "How often the layers are applied, with the input added and a loss each time.", least=1
    )
    labels: int = 1

    @nn.compact
    def __call__(
        self,
        tokens: Integer[Array, "batch position"],
        passes: Integer[Array, " #batch"] | None = None,
        labels: Integer[Array, " batch"] | None = None,
    ) -> Float[Array, "*recurrence batch position value"]:
        """Weights that were made with a budget of `passes` always need one."""
        length, is_rotary = tokens.shape[-1], self.positions == "rotary"
        x = Lookup(self.values + 1, self.width, name="tokens")(tokens)
        if self.positions == "learned":
            x += self.param("positions", nn.initializers.normal(0.5), (length, self.width))
        if passes is not None:
            x += Budget(self.width, name="budget")(passes)
        if self.labels > 1 and labels is not None:
            x += Lookup(self.labels, self.width, name="classes")(labels)[:, None]
        layers = [
            (
                self._bias(layer, length) if self.positions == "relative" else None,
                Block(
                    self.heads, self.expansion, is_rotary, name=f"layer_{layer}", **self.switches
                ),
            )
            for layer in range(self.layers)
        ]
        norm, given, logits = nn.LayerNorm(name="readout_norm"), x, []
        readout = nn.Dense(self.values, use_bias=False, name="readout")
        for _ in range(self.recurrences):
            for bias, block in layers:
                x = block(x, bias)
            logits.append(readout(x := norm(x)))
            x += given
        return jnp.stack(logits) if self.recurrences > 1 else logits[0]

    def _bias(self, layer: int, length: int) -> Float[Array, "head position position"]:
        """Each head starts out looking at its own neighbour: -1, 1, -2, 2, ..."""
        offsets, heads = np.arange(-self.reach, self.reach + 1), np.arange(self.heads)[:, None]
        start = -1.0 * abs(offsets - (heads // 2 + 1) * (-1) ** (heads + 1))
        table = self.param(f"offsets_{layer}", nn.initializers.zeros, start.shape)
        between = np.clip(np.arange(length) - np.arange(length)[:, None], -self.reach, self.reach)
        return jnp.add(start, table)[:, between + self.reach]
