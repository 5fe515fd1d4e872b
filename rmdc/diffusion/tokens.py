"""Masked diffusion on sequences of tokens: what to hide, the loss, and the likelihood bound.

As on a board, tokens count from 1 and 0 is the mask. A prompt holds the given tokens, which are
never masked, and 0 elsewhere; with nothing given it is all 0. `token_sampler` fills prompts in.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Integer, PRNGKeyArray

from rmdc.diffusion import objectives
from rmdc.diffusion.objectives import IMPOSSIBLE

OBJECTIVES = (*objectives.OBJECTIVES, "curriculum", "any_budget")

Tokens = Integer[Array, "batch position"]
Ratios = Float[Array, " batch"]
# Logit `v` is for token `v + 1`, so the mask has none.
Denoise = Callable[[Tokens], Float[Array, "batch position value"]]


def restricted(denoise: Denoise, allowed: Bool[Array, "#position value"]) -> Denoise:
    """Gives each position its own vocabulary."""
    return lambda tokens: jnp.where(allowed, denoise(tokens), IMPOSSIBLE)


def matched_ratios(key: PRNGKeyArray, passes: Integer[Array, " batch"]) -> Ratios:
    """For each example, one of the ratios that a decode in its number of passes meets."""
    return jax.random.randint(key, passes.shape, 1, passes + 1) / passes


def any_budget_ratios(
    key: PRNGKeyArray, count: int, most_passes: int
) -> tuple[Ratios, Integer[Array, " batch"]]:
    """Ratios matched to budgets drawn from 1, 2, 4, ..., and those budgets, for the network."""
    budget_key, ratio_key = jax.random.split(key)
    passes = 2 ** jax.random.randint(budget_key, (count,), 0, most_passes.bit_length())
    return matched_ratios(ratio_key, passes), passes


def curriculum_ratios(
    key: PRNGKeyArray,
    count: int,
    progress: Float[Array, ""],
    most_passes: int,
    fewest_passes: int = 1,
) -> Ratios:
    """Ratios matched to passes that halve in equal stages, as `progress` goes from 0 to 1.

    The first rows of the batch are a second term, at `t = 1`. Its weight rises from 0 to the
    other's between 25% and 75% of training.
    """
    stages = (most_passes // fewest_passes).bit_length()
    passes = jnp.maximum(most_passes >> jnp.int32(progress * stages), fewest_passes)
    matched = matched_ratios(key, jnp.full(count, passes))
    weight = jnp.clip(2 * progress - 0.5, 0, 1)
    return jnp.where(jnp.arange(count) < jnp.round(count * weight / (1 + weight)), 1.0, matched)


def training_ratios(
    key: PRNGKeyArray, objective: str, count: int, passes: int, progress: Float[Array, ""]
) -> tuple[Ratios, Integer[Array, " batch"] | None]:
    """The ratios of one of `OBJECTIVES`, and the budgets, if it tells them to the network.

    `passes` is what `matched` and `full` are matched to, where `curriculum` starts, and the most
    that `any_budget` draws.
    """
    if objective == "any_budget":
        return any_budget_ratios(key, count, passes)
    if objective == "curriculum":
        return curriculum_ratios(key, count, progress, passes), None
    return objectives.mask_ratios(key, count, objective, passes), None


def hide(key: PRNGKeyArray, prompts: Tokens, tokens: Tokens, ratios: Ratios) -> Tokens:
    """Masks that share of each prompt's blanks, rounded up, and chosen uniformly."""
    is_blank = prompts == 0
    draws = jnp.where(is_blank, jax.random.uniform(key, prompts.shape), jnp.inf)
    counts = jnp.maximum(jnp.ceil(ratios * is_blank.sum(-1) - 1e-4), 1)  # Less a rounding error.
    last = jnp.take_along_axis(jnp.sort(draws), jnp.int32(counts)[:, None] - 1, -1)
    return jnp.where(is_blank & (draws <= last), 0, tokens)


def loss(
    key: PRNGKeyArray, denoise: Denoise, prompts: Tokens, tokens: Tokens, ratios: Ratios
) -> Float[Array, " batch"]:
    """Each example's mean cross-entropy over the positions that `hide` masks, in nats.

    With uniform ratios its expectation is MDLM's bound on -log P(tokens | prompt), per blank. MDLM
    masks each position with probability `t` and weighs the sum by `1/t`. Integrating `t` out leaves
    a uniform count `n` and the weight `1/n`, which has the same mean and less variance.
    """
    hidden = hide(key, prompts, tokens, ratios)
    return objectives.masked_cross_entropy(denoise(hidden), tokens, hidden == 0)


def likelihood_bound(
    key: PRNGKeyArray, denoise: Denoise, prompts: Tokens, tokens: Tokens, draws: int
) -> Float[Array, " batch"]:
    """An unbiased estimate of that bound, in nats per blank, from `draws` stratified ratios."""

    def draw(stratum: Integer[Array, ""]) -> Float[Array, " batch"]:
        ratio_key, mask_key = jax.random.split(jax.random.fold_in(key, stratum))
        ratios = (stratum + jax.random.uniform(ratio_key, (len(tokens),))) / draws
        return loss(mask_key, denoise, prompts, tokens, ratios)

    return jax.lax.map(draw, jnp.arange(draws)).mean(0)
