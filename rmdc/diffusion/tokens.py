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
from rmdc.diffusion.settings import OBJECTIVE
from rmdc.settings import make

OBJECTIVES = tuple(OBJECTIVE.built_in)

Tokens = Integer[Array, "batch position"]
Ratios = Float[Array, " batch"]
# Logit `v` is for token `v + 1`, so the mask has none.
Denoise = Callable[[Tokens], Float[Array, "batch position value"]]


def restricted(denoise: Denoise, allowed: Bool[Array, "#position value"]) -> Denoise:
    """Gives each position its own vocabulary."""
    return lambda tokens: jnp.where(allowed, denoise(tokens), IMPOSSIBLE)


def training_ratios(
    key: PRNGKeyArray, objective: str, count: int, passes: int, progress: objectives.Progress
) -> tuple[Ratios, Integer[Array, " batch"] | None]:
    """The ratios of one of `OBJECTIVES`, and the budgets, if it tells them to the network.

    `passes` is what `matched` and `full` are matched to, where `curriculum` starts, and the most
    that `any_budget` draws.
    """
    made = make(objective, OBJECTIVE, {"passes": passes})
    budgets = made.budgets(key, count) if isinstance(made, objectives.AnyBudget) else None
    return made.ratios(key, count, progress), budgets


def hide(key: PRNGKeyArray, prompts: Tokens, tokens: Tokens, ratios: Ratios) -> Tokens:
    """Masks that share of each prompt's blanks, rounded up, and chosen uniformly."""
    return objectives.corrupt(key, prompts, tokens, ratios, "exact")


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
