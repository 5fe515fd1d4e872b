"""Decoders that unmask a board in passes. A rule says which cells each pass commits.

A decoder is written for one board. `rmdc.boards.recurrence` runs it on many, calling `decide`
after every few applications of the network.
"""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32

from rmdc.boards.marks import Beliefs, Marks, board_of, marks_of, select
from rmdc.diffusion import rules


class Decision(NamedTuple):
    """What a decoder makes of one board's beliefs."""

    marks: Marks
    memory: Any  # Whatever the decoder keeps between decisions.
    resets: Bool[Array, ""]  # Whether the network's state starts afresh.
    gives_up: Bool[Array, ""]


class Decoder(Protocol):
    """Changes a board's marks between applications of the network. It works under `jit`."""

    def start(self, clues: Marks) -> Any:
        """Returns the memory for a new puzzle, whose marks are `clues`."""

    def decide(
        self, marks: Marks, memory: Any, beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        """Says how to go on with a board that is not valid yet.

        Args:
          marks: What the network was given.
          memory: What `start` or the last decision returned.
          beliefs: What the network made of the marks.
          spent: The applications of the network so far.
        """


class _Memory(NamedTuple):
    is_blank: Bool[Array, " cell"]
    confidence: Float[Array, " cell"]


@dataclasses.dataclass(frozen=True)
class InPasses:
    """Runs `recurrences` applications from the initial state, commits by `rule`, and repeats."""

    rule: rules.Rule
    recurrences: int

    def start(self, clues: Marks) -> _Memory:
        return _Memory(board_of(clues) == 0, jnp.zeros(len(clues)))

    def decide(
        self, marks: Marks, memory: _Memory, beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        number = spent // self.recurrences
        # A decoder has no key, so a rule's randomness follows from the puzzle and the pass.
        puzzle = (memory.is_blank * jnp.arange(len(marks)) ** 2).sum()
        board, confidence = rules.commit(
            self.rule,
            jax.random.fold_in(jax.random.key(puzzle), number),
            jax.nn.softmax(beliefs.logits),
            beliefs.board(),
            tokens=board_of(marks),
            is_blank=memory.is_blank,
            confidence=memory.confidence,
            number=number,
        )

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
