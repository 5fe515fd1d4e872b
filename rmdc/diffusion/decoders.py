"""Decoders that unmask a board in passes. A rule says which cells each pass commits.

A decoder is written for one board. `rmdc.diffusion.recurrence` runs it on many, calling `decide`
after every few applications of the network.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from rmdc.diffusion.marks import Beliefs, Board, Marks, board_of, marks_of, select


class Decision(NamedTuple):
    marks: Marks
    memory: Any  # Whatever the decoder keeps between decisions.
    resets: Bool[Array, ""]  # Whether the network's state starts afresh.
    gives_up: Bool[Array, ""]


class Decoder(Protocol):
    def start(self, clues: Marks) -> Any:
        """The memory for a new puzzle."""

    def decide(
        self, marks: Marks, memory: Any, beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        """What to do after `spent` applications of the network have not given a valid board."""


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


class _Memory(NamedTuple):
    is_blank: Bool[Array, " cell"]
    confidence: Float[Array, " cell"]


@dataclasses.dataclass(frozen=True)
class InPasses:
    """Runs `recurrences` applications from the initial state, commits by `rule`, and repeats."""

    rule: Rule
    recurrences: int

    def start(self, clues: Marks) -> _Memory:
        return _Memory(board_of(clues) == 0, jnp.zeros(len(clues)))

    def decide(
        self, marks: Marks, memory: _Memory, beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        probabilities = jax.nn.softmax(beliefs.logits)
        is_masked = board_of(marks) == 0
        confidence = jnp.where(is_masked, probabilities.max(-1), memory.confidence)
        number = spent // self.recurrences
        committed = self.rule(Pass(probabilities, is_masked, memory.is_blank, confidence, number))
        board: Board = jnp.where(committed | ~memory.is_blank, beliefs.board(), 0)

        ends_pass = spent % self.recurrences == 0
        after_pass = marks_of(board, marks.shape[-1]), memory._replace(confidence=confidence)
        marks, memory = select(ends_pass, after_pass, (marks, memory))
        return Decision(marks, memory, resets=ends_pass, gives_up=ends_pass & (board > 0).all())


@dataclasses.dataclass(frozen=True)
class OnePass:
    """Commits everything at once: it recurs until the board is valid or the budget is spent."""

    def start(self, clues: Marks) -> tuple[()]:
        return ()

    def decide(
        self, marks: Marks, memory: tuple[()], beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        return Decision(marks, memory, resets=jnp.bool_(False), gives_up=jnp.bool_(False))
