"""Your own decoder and your own commit rule, each with a setting. Neither needs any training.

    rmdc eval --config.decoder.name=examples.decoder:Pruning --config.decoder.odds=1000
    rmdc eval --config.decoder.name=examples.decoder:Margin --config.decoder.cells=4

Both are written for one board. rmdc compiles them, and runs them on many boards at once.
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from rmdc.boards.decoders import Decision
from rmdc.boards.marks import EXCLUDED, OPEN, Beliefs
from rmdc.diffusion.rules import Pass, Rule, best
from rmdc.settings import setting


@dataclasses.dataclass(frozen=True)
class Pruning:
    """Excludes the candidates that the network has given up on, and never guesses."""

    odds: float = setting(100.0, "A value goes if its cell's best is this much likelier.", least=1)

    def start(self, clues: Array) -> Array:
        """Returns the memory for a new puzzle, which here is the decisions without progress."""
        return jnp.int32(0)

    def decide(self, marks: Array, idle: Array, beliefs: Beliefs, spent: Array) -> Decision:
        """Is called after each window of evaluations that has not given a valid board."""
        behind = beliefs.logits.max(-1, keepdims=True) - beliefs.logits
        is_dropped = (marks == OPEN) & (behind > jnp.log(self.odds))
        idle = jnp.where(is_dropped.any(), 0, idle + 1)
        return Decision(
            marks=jnp.where(is_dropped, EXCLUDED, marks),
            memory=idle,
            resets=jnp.bool_(False),  # The network carries its state on.
            gives_up=idle >= 16,
        )


@dataclasses.dataclass(frozen=True)
class Margin(Rule):
    """Commits the positions whose likeliest value is farthest ahead of their second."""

    cells: int = setting(8, "The positions that one pass commits.", least=1)

    def __call__(self, state: Pass) -> Array:
        first, second = jax.lax.top_k(state.probabilities, 2)[0].T
        return state.is_committed | best(first - second, state.is_masked, self.cells)
