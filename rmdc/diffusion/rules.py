"""Commit rules: which masked positions each pass of a decoder fills in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32


class Pass(NamedTuple):
    probabilities: Float[Array, "cell value"]
    is_masked: Bool[Array, " cell"]
    is_blank: Bool[Array, " cell"]  # Masked when decoding began.
    confidence: Float[Array, " cell"]  # For a committed cell: as it was at the commit.
    number: Int32[Array, ""]  # From 1.


Rule = Callable[[Pass], Bool[Array, " cell"]]  # The blanks that are committed after the pass.


def _best(scores: Float[Array, " cell"], among: Bool[Array, " cell"], count: Any) -> Array:
    rank = jnp.argsort(jnp.argsort(jnp.where(among, -scores, jnp.inf)))
    return among & (rank < count)


def _and_earlier(state: Pass, commits: Bool[Array, " cell"]) -> Bool[Array, " cell"]:
    return commits | (state.is_blank & ~state.is_masked)


def _due(state: Pass, passes: int) -> Int32[Array, ""]:
    """How many more cells this pass must leave committed: an equal share of what is left."""
    return -(-state.is_masked.sum() // jnp.maximum(passes + 1 - state.number, 1))


def fixed_k(passes: int) -> Rule:
    """An equal share in each of `passes` passes, the most confident first."""
    return lambda state: _and_earlier(
        state, _best(state.confidence, state.is_masked, _due(state, passes))
    )


def threshold(confidence: float) -> Rule:
    """Whatever is more likely than `confidence`, and at least the most confident cell."""

    def rule(state: Pass) -> Bool[Array, " cell"]:
        is_sure = state.is_masked & (state.confidence > confidence)
        return _and_earlier(state, is_sure | _best(state.confidence, state.is_masked, 1))

    return rule


def entropy_budget(nats: float) -> Rule:
    """The lowest-entropy cells whose entropies sum to at most `nats`, and at least one.

    That sum bounds the total correlation lost by committing them independently.
    """

    def rule(state: Pass) -> Bool[Array, " cell"]:
        entropies = jax.scipy.special.entr(state.probabilities).sum(-1)
        affordable = jnp.sort(jnp.where(state.is_masked, entropies, jnp.inf)).cumsum() <= nats
        count = jnp.maximum(affordable.sum(), 1)
        return _and_earlier(state, _best(-entropies, state.is_masked, count))

    return rule


def remasking(passes: int) -> Rule:
    """As `fixed_k`, but a commit is masked again if masked cells are now surer than it was."""

    def rule(state: Pass) -> Bool[Array, " cell"]:
        committed = (state.is_blank & ~state.is_masked).sum()
        return _best(state.confidence, state.is_blank, committed + _due(state, passes))

    return rule
