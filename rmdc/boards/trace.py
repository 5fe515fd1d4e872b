"""Decodes one board and keeps every step, for `rmdc solve --trace`."""

from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int8

from rmdc.boards import Board
from rmdc.boards.backtracking import Trail
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import CHOSEN
from rmdc.boards.recurrence import Recurrence, Slots, Step
from rmdc.boards.settings import require_budget
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

MAX_BELIEFS = 2**27  # Frames times candidates: half a gigabyte.

Event = tuple[int, str, int, int]  # The frame, "commit", "retreat" or "restart", cell and value.


class Trace(NamedTuple):
    """One frame for each application of the network."""

    beliefs: Float[np.ndarray, "frame cell value"]
    marks: Int8[np.ndarray, "frame cell value"]
    conflict: Float[np.ndarray, " frame"]  # The belief that there is a contradiction somewhere.
    events: list[Event]  # Each at the first frame that shows it.
    solved: bool


def record(
    denoiser: Denoiser,
    recurrence: Recurrence,
    params: Params,
    board: Board,
    problem: Problem,
    budget: int,
    shown: tuple[int, int],
) -> Trace:
    """Decodes one board within `budget` evaluations, and keeps the `shown` cells and values."""
    window, (cells, values) = recurrence.window, shown
    require_budget(budget, window)

    @jax.jit
    def advance(
        params: Params, slots: Slots, board: jax.Array
    ) -> tuple[Step, jax.Array, jax.Array]:
        step = recurrence.step(denoiser.bind(params), slots, board[None], problem.groups, window)
        logits, conflict = step.beliefs.logits[0, :, :cells, :values], step.beliefs.conflict()[0]
        return step, jax.nn.softmax(logits), jax.nn.sigmoid(conflict)

    slots = jax.device_get(jax.jit(recurrence.fresh)(board[None], problem.groups))
    windows: list[tuple[np.ndarray, ...]] = []
    events: list[Event] = []
    while True:
        step, beliefs, conflict = jax.device_get(advance(params, slots, board))
        windows.append((beliefs, np.repeat(slots.marks[:, :cells, :values], window, 0), conflict))
        spent = window * len(windows)
        if step.solved[0] or step.gives_up[0] or spent + window > budget:
            break
        if spent * cells * values > MAX_BELIEFS:
            raise InputError(f"this trace is too long to keep; set --budget to {spent} or less")
        events += (event for event in _events(slots, step.slots, spent) if event[2] < cells)
        slots = step.slots
    beliefs, marks, conflict = map(np.concatenate, zip(*windows, strict=True))
    return Trace(beliefs, marks, conflict, events, bool(step.solved[0]))


def _events(before: Slots, after: Slots, frame: int) -> Iterator[Event]:
    was_chosen, is_chosen = before.marks[0] == CHOSEN, after.marks[0] == CHOSEN
    if isinstance(before.memory, Trail) and after.memory.restarts > before.memory.restarts:
        yield frame, "restart", 0, 0
    for kind, where in ("retreat", was_chosen & ~is_chosen), ("commit", is_chosen & ~was_chosen):
        for cell, value in np.argwhere(where).tolist():
            yield frame, kind, cell, value + 1
