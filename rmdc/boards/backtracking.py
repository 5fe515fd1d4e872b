"""A decoder that guesses when the network stalls, and backs out when it reports a conflict.

It knows no rule of the problem. Every candidate that it drops, every guess and every retreat comes
from the network's beliefs.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int16, Int32, UInt32

from rmdc.boards.decoders import Decision
from rmdc.boards.marks import CHOSEN, EXCLUDED, OPEN, Beliefs, Marks, select
from rmdc.boards.settings import BacktrackingSettings, GuessSettings

ROOT = 1  # The depth before any guess. Clues are at level 0, so no retreat reaches them.
CYCLE = 4  # Restarts after which caution starts again from nothing.
CYCLE_GROWTH = 256  # Applications after which that cycle grows by one.


class Trail(NamedTuple):
    """The search's stack, folded into one array: each mark keeps the depth at which it was set."""

    levels: Int16[Array, "cell value"]
    depth: Int32[Array, ""]
    entropy: Float[Array, ""]  # Of the previous decision's beliefs, in nats.
    restarts: Int32[Array, ""]


def guess_scores(
    weights: GuessSettings, beliefs: Beliefs, is_open: Bool[Array, "*batch cell value"]
) -> Float[Array, "*batch cell value"]:
    """Returns how good each candidate is as a guess."""
    log_p = jax.nn.log_softmax(beliefs.logits)
    doubt = jnp.log1p(1e-6 - jnp.exp(log_p))
    learned = weights.merit * beliefs.merit + log_p + weights.doubt * doubt
    return learned - weights.options * is_open.sum(-1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class Backtracking:
    """A decoder. Without a conflict head, it retreats only when it has no choice left."""

    backtracking: BacktrackingSettings = BacktrackingSettings()  # noqa: RUF009 (it is frozen)
    guess: GuessSettings = GuessSettings()  # noqa: RUF009

    def start(self, clues: Marks) -> Trail:
        levels = jnp.zeros(clues.shape, jnp.int16)
        return Trail(levels, jnp.int32(ROOT), jnp.float32(jnp.inf), jnp.int32(0))

    def decide(
        self, marks: Marks, trail: Trail, beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        # Caution slows the search, so it is reset after a cycle of restarts. The network can be
        # sure and wrong, so the longer a puzzle resists, the more cautious a cycle gets.
        settings, age = self.backtracking, spent // CYCLE_GROWTH
        prune = jnp.log(settings.prune) - settings.caution * (trail.restarts % (CYCLE + age))
        conflict = settings.conflict + settings.caution * (trail.restarts % CYCLE)
        noise = settings.noise * (1 + jnp.minimum(age, trail.restarts))
        log_p = jax.nn.log_softmax(beliefs.logits)
        p = jnp.exp(log_p)
        entropy = -(p * log_p).sum()

        is_unlikely = (log_p < prune) & (p < p.max(-1, keepdims=True))
        pruned = _mark(marks, trail, (marks == OPEN) & is_unlikely, EXCLUDED)
        is_open = pruned[0] == OPEN
        is_choice = is_open & (is_open.sum(-1, keepdims=True) > 1)

        score = guess_scores(self.guess, beliefs, is_open) + noise * _gumbel(marks, spent)
        guessed = _guess(*pruned, jnp.where(is_choice, score, -jnp.inf))
        has_stalled = trail.entropy - entropy < settings.stall
        if settings.waits:  # Each guess on top of a contradiction doubles the work of refuting it.
            has_stalled &= (pruned[0] != marks).sum() < settings.waits
        onward, onward_trail = select(has_stalled, guessed, pruned)

        # With no choice left, the board that has just failed the check is the only one.
        retreats = (beliefs.conflict() > conflict) | ~is_choice.any()
        forward = onward, onward_trail._replace(entropy=entropy)
        marks, trail = select(retreats, _retreat(marks, trail), forward)
        return Decision(marks, trail, resets=retreats, gives_up=jnp.bool_(False))


def _mark(
    marks: Marks, trail: Trail, where: Bool[Array, "cell value"], mark: int | Array
) -> tuple[Marks, Trail]:
    levels = jnp.where(where, trail.depth, trail.levels).astype(jnp.int16)
    return jnp.where(where, mark, marks).astype(jnp.int8), trail._replace(levels=levels)


def _guess(marks: Marks, trail: Trail, score: Float[Array, "cell value"]) -> tuple[Marks, Trail]:
    places = jnp.arange(score.size).reshape(score.shape)
    # On a CPU, argmax would take ten times as long.
    is_guess = places == jnp.where(score == score.max(), places, score.size).min()
    in_its_cell = is_guess.any(-1, keepdims=True) & (marks == OPEN)
    deeper = trail._replace(depth=trail.depth + 1)
    return _mark(marks, deeper, in_its_cell, jnp.where(is_guess, CHOSEN, EXCLUDED))


def _retreat(marks: Marks, trail: Trail) -> tuple[Marks, Trail]:
    """Undoes the last guess and all that followed, and excludes it. At the root, it restarts."""
    is_undone = trail.levels == trail.depth
    shallower = Trail(
        levels=jnp.where(is_undone, 0, trail.levels),
        depth=jnp.maximum(trail.depth - 1, ROOT),
        entropy=jnp.float32(jnp.inf),
        restarts=trail.restarts + (trail.depth == ROOT),
    )
    was_guess = is_undone & (marks == CHOSEN)
    return _mark(jnp.where(is_undone, OPEN, marks), shallower, was_guess, EXCLUDED)


def _gumbel(marks: Marks, spent: Int32[Array, ""]) -> Float[Array, "cell value"]:
    """Noise keyed by the board and the time alone, so that no answer depends on its batch."""
    places = jnp.arange(marks.size, dtype=jnp.uint32).reshape(marks.shape)
    seed = _stir(3 * places + marks.astype(jnp.uint32)).sum() + spent.astype(jnp.uint32)
    uniform = ((_stir(_stir(seed) + places) >> 9) + 0.5) / 2**23
    return -jnp.log(-jnp.log(uniform))


def _stir(words: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """An integer hash. Threefry would cost as much here as the network does."""
    for _ in range(3):
        words = (words ^ (words >> 16)) * 0x45D9F3B
    return words ^ (words >> 16)
