"""Sums between one board's candidates and their groups, in plain JAX, and what follows from them.

The verifier, the hand-written rule and the equivariant block all pass values along links this way.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32, Shaped

from rmdc.kernels.links import AT_LEAST_ONE, AT_MOST_ONE, Links, links_of

Flags = Bool[Array, "cell value"]


@dataclasses.dataclass(frozen=True)
class Incidence:
    """The links of a board of `shape` cells and values. What padding sends reaches nothing."""

    links: Links
    shape: tuple[int, int]

    def of_candidates(self, x: Shaped[Array, "cell value *rest"]) -> Shaped[Array, "link *rest"]:
        """Gives each link its candidate's value."""
        return x.reshape(-1, *x.shape[2:])[self.links.candidate]

    def of_groups(self, x: Shaped[Array, "group *rest"]) -> Shaped[Array, "link *rest"]:
        """Gives each link its group's value."""
        return x[self.links.group]

    def to_groups(self, x: Shaped[Array, "link *rest"]) -> Shaped[Array, "group *rest"]:
        """Sums over each group's links."""
        return _sums(x, self.links.group, self.links.count)

    def to_candidates(self, x: Shaped[Array, "link *rest"]) -> Shaped[Array, "cell value *rest"]:
        """Sums over each candidate's links."""
        cells, values = self.shape
        return _sums(x, self.links.candidate, cells * values).reshape(cells, values, *x.shape[1:])

    def in_group(self, x: Shaped[Array, "link *rest"]) -> Shaped[Array, "link *rest"]:
        """Gives each link the sum over its group."""
        return self.of_groups(self.to_groups(x))

    def kinds(self) -> Int32[Array, " group"]:
        """Returns each group's kind, which is `NONE` if it has no links."""
        kinds = jnp.zeros(self.links.count, jnp.int32).at[self.links.group]
        return kinds.set(self.links.kind, mode="drop", wrap_negative_indices=False)

    def forbidden(self) -> Flags:
        """Returns the candidates that no board may choose."""
        return self.to_candidates(self.links.forbids) > 0

    def struck_by(self, chosen: Flags) -> Flags:
        """Returns the candidates that those of other cells shut out of a group."""
        is_chosen = self.of_candidates(chosen)
        return self.to_candidates(self._is_shut_out(is_chosen, self._in_part(is_chosen))) > 0

    def struck(self, alive: Flags, hidden_singles: bool = True) -> Flags:
        """Returns the candidates that one round of propagation removes.

        A cell whose remaining candidates are all in a group shuts the other cells out of it. If
        only one cell can still meet a group that needs a member, it loses its other candidates.
        Where each cell has one candidate in a group, these are naked and hidden singles.
        """
        is_alive, cell = self.of_candidates(alive), self.links.candidate // self.shape[1]
        own = self._in_part(is_alive)
        is_sure = own == alive.sum(-1)[cell]
        is_shut_out = self._is_shut_out(is_alive & is_sure, own * is_sure)
        if not hidden_singles:
            return self.to_candidates(is_shut_out) > 0
        # With no cell left, each counts as the last, and so loses all the candidates that it has.
        is_last = self.links.has(AT_LEAST_ONE) & (self.in_group(is_alive) == own)
        shut_out, demands_met = jnp.unstack(
            self.to_candidates(jnp.stack([is_shut_out, is_last], -1)), axis=-1
        )
        demands = _sums(is_last & self._starts_part, cell, self.shape[0])
        return (shut_out > 0) | (demands_met < demands[:, None])

    def is_broken(self, alive: Flags, chosen: Flags) -> Bool[Array, ""]:
        """Returns whether a group has too many candidates chosen, or too few alive."""
        sums = self.in_group(self.of_candidates(jnp.stack([alive, chosen], -1)))
        is_starved = self.links.has(AT_LEAST_ONE) & (sums[:, 0] == 0)
        return (is_starved | (self.links.has(AT_MOST_ONE) & (sums[:, 1] > 1))).any()

    def _is_shut_out(self, holds: Array, own: Array) -> Bool[Array, " link"]:
        return self.links.has(AT_MOST_ONE) & (self.in_group(holds) > own)

    @property
    def _starts_part(self) -> Bool[Array, " link"]:
        """A part is the links of one group and one cell."""
        cell, group = self.links.candidate // self.shape[1], self.links.group
        return (jnp.diff(cell, prepend=-2) != 0) | (jnp.diff(group, prepend=-2) != 0)

    def _in_part(self, x: Bool[Array, " link"]) -> Int32[Array, " link"]:
        part = self._starts_part.cumsum() - 1
        return _sums(x, part, len(part))[part]


def of(groups: Any, shape: tuple[int, ...]) -> Incidence:
    """Returns the incidence of one board's groups, of either form."""
    links = links_of(groups, shape[1])
    return Incidence(Links(jnp.asarray(links.table), links.count), (shape[0], shape[1]))


def _sums(x: Array, rows: Int32[Array, " link"], count: int) -> Array:
    x = x.astype(jnp.int32) if x.dtype == bool else x
    zeros = jnp.zeros((count, *x.shape[1:]), x.dtype)
    return zeros.at[rows].add(x, mode="drop", wrap_negative_indices=False)
