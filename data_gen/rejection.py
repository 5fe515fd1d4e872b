"""Rejection sampling under `jit`, without lanes that idle while the unluckiest example retries."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32

from rmdc.data_gen.randomness import Seeds, fold_in

T = TypeVar("T")
_NEVER = 2**31 - 1


class _State(NamedTuple):
    results: Any
    is_waiting: Bool[Array, " n"]
    attempts: Int32[Array, " n"]
    refused_in_a_row: Int32[Array, ""]


def first_accepted(
    propose: Callable[[Seeds], tuple[T, Bool[Array, " lanes"]]],
    seeds: Seeds,
    *,
    lanes: int,
    patience: int,
) -> T:
    """For each seed, the first accepted of `propose(fold_in(seed, 0))`, `(seed, 1)`, and so on.

    Each round deals the lanes out among the seeds still waiting, several attempts each once few
    are left, so `lanes` changes the speed and not the result. After `patience` refusals in a row
    it gives up, and the seeds still waiting get zeros.
    """
    count = len(seeds)
    lane = jnp.arange(lanes, dtype=jnp.int32)
    propose = jax.jit(propose)  # So that it is traced once, for its shapes and for the loop.
    shapes, _ = jax.eval_shape(propose, jnp.zeros((lanes, 2), jnp.uint32))
    blank = jax.tree.map(lambda leaf: jnp.zeros((count, *leaf.shape[1:]), leaf.dtype), shapes)
    if count == 0:
        return blank

    def goes_on(state: _State) -> Array:
        return state.is_waiting.any() & (state.refused_in_a_row < patience)

    def one_round(state: _State) -> _State:
        served = jnp.minimum(state.is_waiting.sum(dtype=jnp.int32), lanes)
        owner = jnp.flatnonzero(state.is_waiting, size=lanes)[lane % served]
        attempt = state.attempts[owner] + lane // served
        proposals, accepted = propose(fold_in(seeds[owner], attempt))
        earliest = jnp.full(count, _NEVER, jnp.int32)
        earliest = earliest.at[owner].min(jnp.where(accepted, attempt, _NEVER))
        target = jnp.where(attempt == earliest[owner], owner, count)
        return _State(
            jax.tree.map(
                lambda old, new: old.at[target].set(new, mode="drop"), state.results, proposals
            ),
            state.is_waiting & (earliest == _NEVER),
            state.attempts.at[owner].add(1),
            jnp.where(accepted.any(), 0, state.refused_in_a_row + lanes),
        )

    start = _State(blank, jnp.ones(count, bool), jnp.zeros(count, jnp.int32), jnp.int32(0))
    return jax.lax.while_loop(goes_on, one_round, start).results
