"""Decoders that keep no stack of guesses: they recur, commit cells by a rule, or start again.

A decoder is written for one board. `rmdc.boards.recurrence` runs it on many, calling `decide`
after every few applications of the network.
"""

import dataclasses
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int32, PRNGKeyArray

from rmdc.boards.marks import Beliefs, Marks, board_of, marks_of, select
from rmdc.diffusion import rules
from rmdc.settings import setting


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
    """Runs `recurrences` applications and commits by `rule`, again and again."""

    rule: rules.Rule
    recurrences: int
    keeps_state: bool = False  # Otherwise each pass starts from the network's initial state.

    def start(self, clues: Marks) -> _Memory:
        return _Memory(board_of(clues) == 0, jnp.zeros(len(clues)))

    def decide(
        self, marks: Marks, memory: _Memory, beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        number = spent // self.recurrences
        board, confidence = rules.commit(
            self.rule,
            _key_of(memory.is_blank, number),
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
        return Decision(
            marks,
            memory,
            resets=ends_pass & (not self.keeps_state),
            gives_up=ends_pass & (board > 0).all(),
        )


@dataclasses.dataclass(frozen=True)
class OnePass:
    """Commits everything at once: it recurs until the board is valid or the budget is spent."""

    def start(self, clues: Marks) -> tuple[()]:
        return ()

    def decide(
        self, marks: Marks, memory: tuple[()], beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        return Decision(marks, memory, resets=jnp.bool_(False), gives_up=jnp.bool_(False))


class _Attempts(NamedTuple):
    clues: Marks
    log_p: Float[Array, "cell value"]  # What the first attempt ended with.


@dataclasses.dataclass(frozen=True)
class Restarts:
    """Recurs for `recurrences` applications, and then starts again from the clues and some guesses.

    Every attempt draws its guesses afresh from the beliefs that the first one ended with, so none
    learns from another's failure.
    """

    recurrences: int = 32
    guesses: int = setting(2, "The doubtful cells that each restart fills in at random.", least=1)

    def start(self, clues: Marks) -> _Attempts:
        return _Attempts(clues, jnp.zeros(clues.shape))

    def decide(
        self, marks: Marks, memory: _Attempts, beliefs: Beliefs, spent: Int32[Array, ""]
    ) -> Decision:
        clues, is_first = memory.clues, spent <= self.recurrences
        log_p = jnp.where(is_first, jax.nn.log_softmax(beliefs.logits), memory.log_p)
        is_blank = board_of(clues) == 0
        cell_key, value_key = jax.random.split(_key_of(is_blank, spent))
        # A guess should be in doubt, or it adds nothing, and yet have a fair chance.
        likeliest = jnp.exp(log_p.max(-1))
        fitness = 4 * jnp.log(likeliest**2 * (1 - likeliest) + 1e-9)
        is_guess = rules.best(
            fitness + jax.random.gumbel(cell_key, fitness.shape), is_blank, self.guesses
        )
        drawn = jax.random.categorical(value_key, log_p) + 1
        guessed = select(is_guess, marks_of(drawn, marks.shape[-1]), clues)
        ends = spent % self.recurrences == 0
        marks = jnp.where(ends, guessed, marks)
        return Decision(marks, _Attempts(clues, log_p), resets=ends, gives_up=jnp.bool_(False))


def _key_of(is_blank: Bool[Array, " cell"], number: Int32[Array, ""]) -> PRNGKeyArray:
    """A decoder is given no key, so its randomness follows from the puzzle and a count."""
    puzzle = (is_blank * jnp.arange(len(is_blank)) ** 2).sum()
    return jax.random.fold_in(jax.random.key(puzzle), number)
