"""A recurrent block that passes messages between candidates, through the groups they share.

A candidate is one value in one cell. Its groups are its cell's values, and those that the problem
gives it. The block is told who shares a group and, with `by_kind`, whether the group allows one
member or needs one. None of its parameters depends on the number of cells, values or groups.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int8, Int32

from rmdc.kernels import incidence
from rmdc.kernels.links import AT_LEAST_ONE, AT_MOST_ONE, EXACTLY_ONE, Links
from rmdc.kernels.recurrence import HEADS, MAX_ONE_HOT

TOTAL_FLOOR = 0.1
RIVAL_GAIN = 0.25  # A Sudoku candidate has four groups.

State = Float[Array, "cell value width"]


class Input(NamedTuple):
    is_open: Bool[Array, "cell value 1"]
    settled_messages: Float[Array, "cell value width"]
    groups: Int32[Array, "group member"] | Links


class Equivariant(nn.Module):
    """One board at a time. Marks are 0 for an open candidate, 1 for chosen and 2 for excluded."""

    cells: int = 81  # These two give the state's shape, and no parameter's.
    values: int = 9
    width: int = 16
    dtype: Any = jnp.float32
    without: str = ""  # For ablations: the "squares" of the messages, or the "logs" of their sums.
    by_kind: bool = False

    def setup(self) -> None:
        width, hidden = self.width, 2 * self.width
        biases, rivals = (3, 2 * width) if self.by_kind else (2, width)

        def matrix(name: str, rows: int, columns: int, gain: float = 1.0) -> Array:
            return self.param(name, nn.initializers.normal(gain / rows**0.5), (rows, columns))

        self.message = matrix("message", width, width)
        self.message_bias = self.param("message_bias", nn.initializers.normal(0.5), (width,))
        self.chosen = self.param("chosen", nn.initializers.normal(1.0), (width,))
        self.group_in = matrix("group_in", width, hidden)
        self.group_bias = self.param("group_bias", nn.initializers.zeros, (biases, hidden))
        self.group_out = matrix("group_out", hidden, hidden, 0.5)
        self.rivals = matrix("rivals", rivals, hidden)
        self.own = matrix("own", width, hidden)
        self.own_bias = self.param("own_bias", nn.initializers.zeros, (hidden,))
        self.back = matrix("back", hidden, width, 0.3)
        self.back_bias = self.param("back_bias", nn.initializers.zeros, (width,))
        self.gate = self.param("gate", nn.initializers.ones, (width,))
        self.scale = self.param("scale", nn.initializers.ones, (width,))
        self.heads = matrix("heads", width, HEADS, 0.3)
        self.heads_bias = self.param("heads_bias", nn.initializers.zeros, (HEADS,))

    def initial_state(self) -> State:
        """Returns zeros for every candidate."""
        return jnp.zeros((self.cells, self.values, self.width))

    def embed(
        self, marks: Int8[Array, "cell value"], groups: Int32[Array, "group member"] | Links
    ) -> Input:
        """Only open candidates have a state. A chosen one sends a learned message at every step.

        An excluded one sends nothing, so what is left of a large board looks like a small one.
        """
        mark = marks[..., None]
        if self.by_kind or isinstance(groups, Links):
            groups = _speaking(incidence.of(groups, marks.shape), marks, self.by_kind)
        return Input(mark == 0, (mark == 1) * self._sharpen(self.chosen), groups)

    def step(self, state: State, given: Input) -> tuple[State, Float[Array, "head cell value"]]:
        own_messages = self._sharpen(nn.relu(self._dot(state, self.message) + self.message_bias))
        messages = jnp.where(given.is_open, own_messages, given.settled_messages)
        answers, rivals = self._exchange(messages, given.groups)
        heard = answers + self._dot(RIVAL_GAIN * rivals, self.rivals)
        hidden = nn.relu(self._dot(state, self.own) + self.own_bias + heard)
        state = self.gate * state + self._dot(hidden, self.back) + self.back_bias
        state *= self.scale * jax.lax.rsqrt(jnp.square(state).mean(-1, keepdims=True) + 1e-6)
        heads = jnp.where(given.is_open, state @ self.heads + self.heads_bias, 0)
        return jnp.where(given.is_open, state, 0), jnp.moveaxis(heads, -1, 0)

    def _exchange(
        self, messages: State, groups: Int32[Array, "group member"] | Links
    ) -> tuple[Float[Array, "cell value hidden"], State]:
        """Sums over a candidate's groups: their answers, and the log of what the others sent.

        Leaving its own message out lets a candidate tell one sure member from two.
        """
        totals = messages.sum(1, keepdims=True) + TOTAL_FLOOR
        answers, rivals = self._answer(totals, self.group_bias[0]), self._rivals(totals - messages)
        if isinstance(groups, Links):
            their_answers, their_rivals = self._along_links(messages, groups)
            return answers + their_answers, rivals + their_rivals

        is_member = (groups >= 0)[..., None, None]
        sent = jnp.where(is_member, messages[groups], 0)
        totals = sent.sum(1, keepdims=True) + TOTAL_FLOOR
        is_partial = is_member.sum(1, keepdims=True) != messages.shape[1]
        bias = jnp.where(is_partial, self.group_bias[1], self.group_bias[0])
        answers += _sum_by_cell(self._answer(totals, bias), groups, len(messages))
        return answers, rivals + _sum_by_cell(self._log(totals - sent), groups, len(messages))

    def _along_links(self, messages: State, links: Links) -> tuple[Array, Array]:
        groups, is_link = incidence.of(links, messages.shape), links.candidate[:, None] >= 0
        sent = jnp.where(is_link, groups.of_candidates(messages), 0)
        totals = groups.to_groups(sent) + TOTAL_FLOOR
        row = EXACTLY_ONE - groups.kinds()
        answers = self._answer(totals, self.group_bias[row.clip(max=len(self.group_bias) - 1)])
        rivals = self._rivals(groups.of_groups(totals) - sent, links.kind[:, None])
        return groups.to_candidates(groups.of_groups(answers)), groups.to_candidates(rivals)

    def _rivals(self, others: Array, kind: int | Array = EXACTLY_ONE) -> Array:
        """By kind, one half is the pressure of the others, and one the need that they leave unmet.

        Each is zero where its side of the group has nothing to say, so idle groups do not add up.
        """
        if not self.by_kind:
            return self._log(others)
        pressure = self._log(others + (1 - TOTAL_FLOOR))
        allows_one, needs_one = kind & AT_MOST_ONE > 0, kind & AT_LEAST_ONE > 0
        return jnp.concatenate(
            [allows_one * pressure, needs_one * (pressure - self._log(others))], -1
        )

    def _answer(
        self, totals: Float[Array, "*group width"], bias: Array
    ) -> Float[Array, "*group hidden"]:
        hidden = nn.relu(self._dot(self._log(totals), self.group_in) + bias)
        return self._dot(hidden, self.group_out)

    def _sharpen(self, x: Array) -> Array:
        return jnp.abs(x) if self.without == "squares" else jnp.square(x)

    def _log(self, totals: Array) -> Array:
        return totals if self.without == "logs" else jnp.log(totals)

    def _dot(self, x: Array, weights: Array) -> Array:
        """Only products are in `dtype`: a state carried for thousands of steps stays float32."""
        return jnp.matmul(
            x.astype(self.dtype), weights.astype(self.dtype), preferred_element_type=jnp.float32
        )


def _speaking(
    groups: incidence.Incidence, marks: Int8[Array, "cell value"], by_kind: bool
) -> Links:
    """Turns into padding the links that forbid and, by kind, those of groups that cannot break."""
    links = groups.links
    alive, chosen = groups.in_group(groups.of_candidates(jnp.stack([marks < 2, marks == 1], -1))).T
    is_safe = jnp.where(links.kind == AT_LEAST_ONE, chosen > 0, alive < 2)
    is_silent = links.forbids | (by_kind & is_safe & (links.kind != EXACTLY_ONE))
    return Links(jnp.where(is_silent[:, None], -1, links.table), links.count)


def _sum_by_cell(
    by_member: Float[Array, "group #member value width"],
    groups: Int32[Array, "group member"],
    cells: int,
) -> Float[Array, "cell value width"]:
    if groups.size * cells > MAX_ONE_HOT:
        sent = jnp.where((groups >= 0)[..., None, None], by_member, 0)
        return jnp.zeros((cells, *sent.shape[2:])).at[groups].add(sent)
    one_hot = jax.nn.one_hot(groups, cells)
    if by_member.shape[1] == 1:
        one_hot = one_hot.sum(1, keepdims=True)
    return jnp.tensordot(one_hot, by_member, ((0, 1), (0, 1)))
