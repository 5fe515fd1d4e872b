"""A recurrent denoiser for symbols that are written in columns, as a sum is.

It is told which symbols share a column, and which columns are neighbours. No parameter depends on
the number of columns.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Integer

from rmdc.nets.sequence import Budget, Lookup

SPARE_RECURRENCES = 3  # Beyond the one a column that a carry needs to cross them all.


class _Cell(nn.Module):
    @nn.compact
    def __call__(
        self,
        state: Float[Array, "batch column width"],
        inputs: Float[Array, "batch column hidden"],
    ) -> tuple[Array, Array]:
        padded = jnp.pad(state, ((0, 0), (1, 1), (0, 0)))
        seen = jnp.concatenate([padded[:, :-2], state, padded[:, 2:]], -1)
        hidden = nn.relu(inputs + nn.Dense(inputs.shape[-1], name="hidden")(seen))
        update = nn.Dense(state.shape[-1], name="update")(hidden)
        state = nn.RMSNorm(use_scale=False)(state + update)
        return state, state


class ColumnNetwork(nn.Module):
    """Reads tokens from 0 (the mask) to `values`, under rows of symbols from 0 to `values - 1`."""

    values: int
    width: int = 16
    expansion: int = 4

    @nn.compact
    def __call__(
        self,
        tokens: Integer[Array, "batch column"],
        beside: Integer[Array, "batch row column"],
        passes: Integer[Array, " #batch"] | None = None,
    ) -> Float[Array, "recurrence batch column value"]:
        hidden = self.expansion * self.width
        inputs = Lookup(self.values + 1, hidden, name="tokens")(tokens)
        for row in range(beside.shape[1]):
            inputs += Lookup(self.values, hidden, name=f"row_{row}")(beside[:, row])
        if passes is not None:
            inputs += Budget(hidden, name="budget")(passes)
        recur = nn.scan(
            _Cell,
            variable_broadcast="params",
            split_rngs={"params": False},
            in_axes=nn.broadcast,
            length=tokens.shape[1] + SPARE_RECURRENCES,
        )
        _, states = recur(name="cell")(jnp.zeros((*tokens.shape, self.width)), inputs)
        return nn.Dense(self.values, name="readout")(states)
