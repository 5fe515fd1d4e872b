"""What each baseline and ablation is shown, and what it is scored on."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int32, PRNGKeyArray

from rmdc.boards.denoisers import Params
from rmdc.boards.marks import Board
from rmdc.diffusion import objectives, tokens
from rmdc.errors import InputError
from rmdc.studies.sudoku.paper.networks import Network

OBJECTIVES = ("mdlm", "matched", "full", "any_budget", "direct", "spread")
SUPERVISIONS = ("ramp", "even", "last")
MOST_PASSES = 32  # Of an any-budget example.
# The published classifier's puzzles have 0 to 17 of their 64 blanks filled in.
LEAST_SPREAD = 47 / 64


class Lesson(NamedTuple):
    """Arrays alone, so that the arms of one network share their compiled step."""

    boards: Board
    solutions: Board
    budgets: Int32[Array, " board"]
    is_scored: Bool[Array, "board cell"]
    weights: Float[Array, "board application"]


def validate(settings: Any, network: Network) -> None:
    """`settings` is a config's `train` section."""
    for field, choices in {"objective": OBJECTIVES, "supervision": SUPERVISIONS}.items():
        if (value := settings[field]) not in choices:
            raise InputError(f"train.{field} is one of {', '.join(choices)}, got {value!r}")
    if min(settings.passes, settings.batch_size) < 1:
        raise InputError("train.passes and train.batch_size must be at least 1")
    if settings.all_cells and network.name == "equivariant":
        raise InputError("the equivariant model has no beliefs about clues: no train.all_cells")


def lesson(
    key: PRNGKeyArray, puzzles: Board, solutions: Board, settings: Any, depth: int
) -> Lesson:
    ratio_key, mask_key = jax.random.split(key)
    ratios, budgets = _ratios(ratio_key, len(puzzles), settings)
    boards = objectives.corrupt(mask_key, puzzles, solutions, ratios, "bernoulli")
    number = np.arange(1, depth + 1)
    weights = {"ramp": number, "even": number > 0, "last": number == depth}[settings.supervision]
    weights = jnp.broadcast_to(weights / weights.sum(), (len(boards), depth))
    return Lesson(boards, solutions, budgets, (boards == 0) | settings.all_cells, weights)


def _ratios(
    key: PRNGKeyArray, count: int, settings: Any
) -> tuple[Float[Array, " board"], Int32[Array, " board"]]:
    passes = MOST_PASSES if settings.objective == "any_budget" else settings.passes
    ratios, budgets = tokens.training_ratios(key, settings.objective, count, passes, 0.0)
    return ratios, jnp.ones(count, jnp.int32) if budgets is None else budgets


def loss(network: Network, params: Params, lesson: Lesson) -> dict[str, Float[Array, " board"]]:
    """The arm's own `loss`, and that of its last application on the masked cells alone."""
    boards, solutions, budgets, is_scored, weights = lesson
    is_forced = network.name == "autoregressive"
    shown = jnp.concatenate([boards, solutions], -1) if is_forced else boards
    logits = network.unroll(params, shown, budgets, network.depth)
    by_application = objectives.masked_cross_entropy(logits, solutions, is_scored)
    return {
        "loss": (by_application.T * weights).sum(-1),
        "masked_loss": objectives.masked_cross_entropy(logits[-1], solutions, boards == 0),
    }
