"""A recurrent block that passes messages between candidates, through the groups they share.

A candidate is one value in one cell. Its groups are its cell's values, and its value in each
group of cells. The block is told who shares a group, never what the rule is, and none of its
parameters depends on the number of cells, values or groups.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int8, Int32

HEADS = 3  # Per candidate: its logit, its evidence of a conflict, and its merit as a guess.
TOTAL_FLOOR = 0.1
# Beyond this many entries a membership matrix costs more than gathering by index.
MAX_MEMBERSHIP = 1 << 16

State = Float[Array, "cell value width"]


class Input(NamedTuple):
    is_open: Bool[Array, "cell value 1"]
    settled_messages: Float[Array, "cell value width"]
    groups: Int32[Array, "group member"]


class Equivariant(nn.Module):
    """One board at a time. Marks are 0 for an open candidate, 1 for chosen and 2 for excluded."""

    width: int = 16
    dtype: Any = jnp.float32

    def setup(self) -> None:
        width, hidden = self.width, 2 * self.width

        def matrix(name: str, rows: int, columns: int, gain: float = 1.0) -> Array:
            return self.param(name, nn.initializers.normal(gain / rows**0.5), (rows, columns))

        self.message = matrix("message", width, width)
        self.message_bias = self.param("message_bias", nn.initializers.normal(0.5), (width,))
        self.settled = self.param("settled", nn.initializers.normal(1.0), (2, width))
        self.group_in = matrix("group_in", width, hidden)
        self.group_bias = self.param("group_bias", nn.initializers.zeros, (2, hidden))
        self.group_out = matrix("group_out", hidden, hidden, 0.5)
        self.own = matrix("own", width, hidden)
        self.own_bias = self.param("own_bias", nn.initializers.zeros, (hidden,))
        self.back = matrix("back", hidden, width, 0.3)
        self.back_bias = self.param("back_bias", nn.initializers.zeros, (width,))
        self.gate = self.param("gate", nn.initializers.ones, (width,))
        self.scale = self.param("scale", nn.initializers.ones, (width,))
        self.heads = matrix("heads", width, HEADS, 0.3)
        self.heads_bias = self.param("heads_bias", nn.initializers.zeros, (HEADS,))

    def embed(
        self, marks: Int8[Array, "cell value"], groups: Int32[Array, "group member"]
    ) -> Input:
        """A settled candidate has no state. At every step it sends one of two learned messages."""
        mark = marks[..., None]
        chosen, excluded = jnp.square(self.settled)
        return Input(mark == 0, (mark == 1) * chosen + (mark == 2) * excluded, groups)

    def step(self, state: State, given: Input) -> tuple[State, Float[Array, "head cell value"]]:
        cells, values, _ = state.shape
        own_messages = jnp.square(nn.relu(self._dot(state, self.message) + self.message_bias))
        messages = jnp.where(given.is_open, own_messages, given.settled_messages)

        is_partial = (given.groups >= 0).sum(-1) != values
        bias = jnp.where(is_partial[:, None, None], self.group_bias[1], self.group_bias[0])
        answers = self._answer(_sum_by_group(messages, given.groups), bias)
        heard = _sum_by_cell(answers, given.groups, cells)
        heard += self._answer(messages.sum(1, keepdims=True), self.group_bias[0])

        hidden = nn.relu(self._dot(state, self.own) + self.own_bias + heard)
        state = self.gate * state + self._dot(hidden, self.back) + self.back_bias
        state *= self.scale * jax.lax.rsqrt(jnp.square(state).mean(-1, keepdims=True) + 1e-6)
        heads = jnp.where(given.is_open, state @ self.heads + self.heads_bias, 0)
        return jnp.where(given.is_open, state, 0), jnp.moveaxis(heads, -1, 0)

    def _answer(
        self, totals: Float[Array, "group value width"], bias: Array
    ) -> Float[Array, "group value hidden"]:
        hidden = nn.relu(self._dot(jnp.log(totals + TOTAL_FLOOR), self.group_in) + bias)
        return self._dot(hidden, self.group_out)

    def _dot(self, x: Array, weights: Array) -> Array:
        """Only products are in `dtype`: a state carried for thousands of steps stays float32."""
        return jnp.matmul(
            x.astype(self.dtype), weights.astype(self.dtype), preferred_element_type=jnp.float32
        )


def _membership(groups: Int32[Array, "group member"], cells: int) -> Float[Array, "group cell"]:
    return jax.nn.one_hot(groups, cells).sum(1)


def _sum_by_group(
    by_cell: Float[Array, "cell value width"], groups: Int32[Array, "group member"]
) -> Float[Array, "group value width"]:
    if len(groups) * len(by_cell) <= MAX_MEMBERSHIP:
        return jnp.tensordot(_membership(groups, len(by_cell)), by_cell, 1)
    return jnp.where((groups >= 0)[..., None, None], by_cell[groups], 0).sum(1)


def _sum_by_cell(
    by_group: Float[Array, "group value hidden"], groups: Int32[Array, "group member"], cells: int
) -> Float[Array, "cell value hidden"]:
    if len(groups) * cells <= MAX_MEMBERSHIP:
        return jnp.tensordot(_membership(groups, cells).T, by_group, 1)
    sent = jnp.where((groups >= 0)[..., None, None], by_group[:, None], 0)
    return jnp.zeros((cells, *by_group.shape[1:])).at[groups].add(sent)
