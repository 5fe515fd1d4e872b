"""Masked diffusion's objectives: how much of a solution to hide, and the loss on what is hidden."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt8

from rmdc.errors import InputError

IMPOSSIBLE = -1e9  # Finite, so that a probability of zero times its logarithm is still zero.
Board = UInt8[Array, "*batch cell"]
OBJECTIVES = ("mdlm", "matched", "full")


def mask_ratios(
    key: PRNGKeyArray, count: int, objective: str, passes: int = 8, unaided_share: float = 0.5
) -> Float[Array, " count"]:
    """The share `t` of its blanks that each example of a batch keeps masked.

    `mdlm` is uniform. `matched` is one of the ratios that a decode in `passes` passes meets.
    `full` adds a term at `t = 1`, as the first `unaided_share` of the batch: a half weighs the two
    terms equally.
    """
    if objective not in OBJECTIVES:
        raise InputError(f"the objective is one of {', '.join(OBJECTIVES)}, got {objective!r}")
    if objective == "mdlm":
        return jax.random.uniform(key, (count,))
    matched = jax.random.randint(key, (count,), 1, passes + 1) / passes
    if objective == "matched":
        return matched
    return jnp.where(jnp.arange(count) < round(unaided_share * count), 1.0, matched)


def corrupt(
    key: PRNGKeyArray, puzzles: Board, solutions: Board, ratios: Float[Array, "*batch"]
) -> Board:
    """Solutions with each blank of the puzzle masked with probability `t`, and at least one."""
    draws = jnp.where(puzzles == 0, jax.random.uniform(key, puzzles.shape), jnp.inf)
    is_masked = (draws < ratios[..., None]) | (draws == draws.min(-1, keepdims=True))
    return jnp.where(is_masked & (puzzles == 0), 0, solutions)


def masked_cross_entropy(
    logits: Float[Array, "*batch cell value"],
    solutions: Board,
    is_masked: Bool[Array, "*batch cell"],
) -> Float[Array, "*batch"]:
    """Each board's mean over its masked cells. Copying a clue earns nothing."""
    is_true = solutions[..., None] == jnp.arange(1, logits.shape[-1] + 1)
    losses = jax.nn.logsumexp(logits, -1) - jnp.where(is_true, logits, 0).sum(-1)
    return jnp.where(is_masked, losses, 0).sum(-1) / jnp.maximum(is_masked.sum(-1), 1)


def excluded_mass(
    logits: Float[Array, "*batch cell value"], allowed: Bool[Array, "*batch cell value"]
) -> Float[Array, "*batch"]:
    """Each board's mean over cells of -log P(an allowed value): a label that is only a set."""
    within = jax.nn.logsumexp(jnp.where(allowed, logits, IMPOSSIBLE), -1)
    return jnp.where(allowed.any(-1), jax.nn.logsumexp(logits, -1) - within, 0).mean(-1)
