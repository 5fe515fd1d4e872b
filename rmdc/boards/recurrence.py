"""Decodes many boards: each halts once it is valid, and the next one takes its slot."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int32

from rmdc.boards.decoders import Decoder
from rmdc.boards.marks import (
    CHOSEN,
    EXCLUDED,
    IMPOSSIBLE,
    Beliefs,
    Board,
    Denoise,
    Groups,
    Marks,
    on_each_board,
    select,
    starting_marks,
)
from rmdc.kernels.incidence import Incidence
from rmdc.kernels.links import Links

# Whether full boards obey the rules and the clues.
Check = Callable[[Board, Board, Groups], Bool[Array, " board"]]


class Slots(NamedTuple):
    """Boards in progress, in decoding and in training alike."""

    marks: Marks
    memory: Any
    state: Any
    spent: Int32[Array, " slot"]


class Step(NamedTuple):
    """What one window and one decision gave."""

    slots: Slots
    beliefs: Beliefs  # [slot, reported step, ...]
    solved: Bool[Array, " slot"]
    gives_up: Bool[Array, " slot"]


class Queue(NamedTuple):
    """Puzzles to decode: the first `size` rows, so that one compilation serves any number."""

    puzzles: Board
    groups: Groups
    size: Int32[Array, ""]
    budget: Int32[Array, ""]

    def groups_of(self, rows: Int32[Array, " slot"]) -> Groups:
        """Returns the groups of some of the puzzles, or those that all share."""
        return self.groups if self.groups.ndim == 2 else self.groups[rows]


class Progress(NamedTuple):
    """How far the decoding of a queue has come."""

    slots: Slots
    rows: Int32[Array, " slot"]  # The puzzle in each slot; past the queue's end when idle.
    taken: Int32[Array, ""]
    boards: Board  # Each puzzle's last board, valid or not.
    solved: Bool[Array, " board"]
    spent: Int32[Array, " board"]


@dataclasses.dataclass(frozen=True)
class Recurrence:
    """A decoder and a check, applied every `window` applications of the network."""

    decoder: Decoder
    check: Check
    window: int
    values: int
    initial_state: Callable[[int], Any]  # For that many boards.
    halts: bool = True  # Whether a valid board ends its puzzle, or is only graded at the end.

    def fresh(self, puzzles: Board, groups: Groups | None = None) -> Slots:
        """Returns a slot for each puzzle, before any application of the network."""
        marks = starting_marks(puzzles, self.values, groups)
        memory, spent = jax.vmap(self.decoder.start)(marks), jnp.zeros(len(marks), jnp.int32)
        return Slots(marks, memory, self.initial_state(len(marks)), spent)

    def step(
        self, denoise: Denoise, slots: Slots, puzzles: Board, groups: Groups, reported: int = 1
    ) -> Step:
        """Runs one window and one decision. Gradients flow through the state and beliefs."""
        state, beliefs = denoise(groups, slots.marks, slots.state, self.window, reported)
        last, spent = jax.lax.stop_gradient(beliefs.last()), slots.spent + self.window
        if isinstance(groups, Links):
            last = _with_broken_groups(last, slots.marks, groups)
        decision = jax.vmap(self.decoder.decide)(slots.marks, slots.memory, last, spent)
        state = select(decision.resets, self.initial_state(len(spent)), state)
        slots = Slots(decision.marks, decision.memory, state, spent)
        return Step(slots, beliefs, self.check(last.board(), puzzles, groups), decision.gives_up)

    def begin(self, queue: Queue, slots: int) -> Progress:
        """Returns the progress before any puzzle has been taken, with every slot idle."""
        capacity = len(queue.puzzles)
        return Progress(
            self.fresh(jnp.zeros((slots, queue.puzzles.shape[1]), jnp.uint8)),
            rows=jnp.full(slots, capacity, jnp.int32),
            taken=jnp.int32(0),
            boards=jnp.zeros_like(queue.puzzles),
            solved=jnp.zeros(capacity, bool),
            spent=jnp.zeros(capacity, jnp.int32),
        )

    def advance(self, denoise: Denoise, queue: Queue, progress: Progress, windows: int) -> Progress:
        """Decodes for at most `windows` windows, so that the caller can be interrupted."""

        def one_window(carry: tuple[Array, Progress]) -> tuple[Array, Progress]:
            return carry[0] + 1, self._decode(denoise, queue, self._refill(queue, carry[1]))

        def goes_on(carry: tuple[Array, Progress]) -> Array:
            return (carry[0] < windows) & (unfinished(queue, carry[1]) > 0)

        return jax.lax.while_loop(goes_on, one_window, (jnp.int32(0), progress))[1]

    def _refill(self, queue: Queue, progress: Progress) -> Progress:
        is_free = progress.rows >= queue.size
        rows = jnp.where(is_free, progress.taken + is_free.cumsum() - 1, progress.rows)
        slots = select(
            is_free, self.fresh(queue.puzzles[rows], queue.groups_of(rows)), progress.slots
        )
        # An idle slot has no open candidate, so the fused kernel spends nothing on it.
        marks = select(rows >= queue.size, jnp.int8(EXCLUDED), slots.marks)
        taken = jnp.minimum(progress.taken + is_free.sum(), queue.size)
        return progress._replace(slots=slots._replace(marks=marks), rows=rows, taken=taken)

    def _decode(self, denoise: Denoise, queue: Queue, progress: Progress) -> Progress:
        rows, capacity = progress.rows, len(queue.puzzles)
        groups = queue.groups_of(rows)
        step = self.step(denoise, progress.slots, queue.puzzles[rows], groups)
        is_spent = step.slots.spent + self.window > queue.budget
        ends = (step.solved & self.halts) | step.gives_up | is_spent
        written = jnp.where(ends & (rows < queue.size), rows, capacity)
        return Progress(
            step.slots,
            rows=jnp.where(ends, capacity, rows),
            taken=progress.taken,
            boards=progress.boards.at[written].set(step.beliefs.last().board(), mode="drop"),
            solved=progress.solved.at[written].set(step.solved, mode="drop"),
            spent=progress.spent.at[written].set(step.slots.spent, mode="drop"),
        )


def _with_broken_groups(beliefs: Beliefs, marks: Marks, groups: Links) -> Beliefs:
    """A clause that has lost all its members has no open candidate left to report a conflict."""
    is_broken = on_each_board(Incidence.is_broken, groups, marks != EXCLUDED, marks == CHOSEN)
    return beliefs._replace(
        conflicts=select(is_broken, jnp.float32(-IMPOSSIBLE), beliefs.conflicts)
    )


def unfinished(queue: Queue, progress: Progress) -> Int32[Array, ""]:
    """Returns the number of puzzles that are waiting or in a slot."""
    return queue.size - progress.taken + (progress.rows < queue.size).sum()
