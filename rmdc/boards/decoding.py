"""Builds the decoder that a config names, and runs it over any number of puzzles."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Int32, UInt8

from rmdc.boards import decoders
from rmdc.boards.backtracking import Backtracking, GuessWeights
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import Board
from rmdc.boards.recurrence import Groups, Progress, Queue, Recurrence, unfinished
from rmdc.diffusion.settings import RULE
from rmdc.errors import InputError
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem
from rmdc.settings import make

DECODERS = ("backtracking", "one_pass", *RULE.built_in)
MAX_BUDGET = 2**30
_QUEUED_PER_SLOT = 64
_WINDOWS_PER_CALL = 64  # Ctrl-C is heard between calls.


class Decoded(NamedTuple):
    boards: UInt8[np.ndarray, "board cell"]  # The last board, valid or not.
    solved: Bool[np.ndarray, " board"]
    spent: Int32[np.ndarray, " board"]  # Applications of the network.


def recurrence_for(settings: Mapping[str, Any], denoiser: Denoiser, problem: Problem) -> Recurrence:
    """`settings` is a config's `decoder` section."""

    def check(boards: Board, clues: Board, groups: Groups) -> Bool[Array, " board"]:
        own = problem if problem.is_sudoku9 else problem.with_groups(groups)
        return ops.check(boards, clues, problem=own)

    if settings["window"] < 1:
        raise InputError(f"a window is at least one application, got {settings['window']}")
    decoder = _decoder(settings, denoiser)
    return Recurrence(decoder, check, settings["window"], problem.values, denoiser.initial_state)


def _decoder(settings: Mapping[str, Any], denoiser: Denoiser) -> decoders.Decoder:
    name = settings["name"]
    if name not in DECODERS:
        raise InputError(f"a decoder is one of {', '.join(DECODERS)}, got {name!r}")
    if name == "one_pass":
        return decoders.OnePass()
    if name == "backtracking":
        if denoiser.name == "transformer":
            raise InputError("backtracking needs a conflict head, and the transformer has none")
        return Backtracking(**settings["backtracking"], guess=GuessWeights(**settings["guess"]))
    recurrences, window = settings["recurrences"], settings["window"]
    if recurrences < 1 or recurrences % window:
        raise InputError(f"decoder.recurrences={recurrences} must be a multiple of window={window}")
    return decoders.InPasses(make(name, RULE, settings), recurrences)


def require_budget(budget: int, window: int) -> None:
    if not window <= budget <= MAX_BUDGET:
        raise InputError(
            f"the budget must be from {window}, the decoder's window, to {MAX_BUDGET}; got {budget}"
        )


class BatchDecoder:
    """Compiles once for a problem. The shapes never vary, so no answer depends on its batch."""

    def __init__(self, denoiser: Denoiser, recurrence: Recurrence) -> None:
        on_cpu = jax.default_backend() == "cpu"
        candidates = denoiser.cells * denoiser.values
        self._slots = 16 if denoiser.is_fused else 4 if on_cpu else max(2**19 // candidates, 1)
        self._window = recurrence.window
        self._begin = functools.partial(recurrence.begin, slots=self._slots)

        def advance(params: Params, queue: Queue, progress: Progress) -> tuple[Progress, Array]:
            progress = recurrence.advance(denoiser.bind(params), queue, progress, _WINDOWS_PER_CALL)
            return progress, unfinished(queue, progress)

        self._advance = jax.jit(advance)

    def __call__(
        self, params: Params, puzzles: UInt8[np.ndarray, "board cell"], groups: Any, budget: int
    ) -> Decoded:
        require_budget(budget, self._window)
        count, capacity = len(puzzles), self._slots * _QUEUED_PER_SLOT
        decoded = Decoded(np.zeros_like(puzzles), np.zeros(count, bool), np.zeros(count, np.int32))
        for start in range(0, count, capacity):
            size = min(capacity, count - start)
            rows = np.minimum(start + np.arange(capacity), count - 1)
            its_groups = groups if groups.ndim == 2 else groups[rows]
            queue = Queue(*jax.device_put((puzzles[rows], its_groups, size, budget)))
            done = self._drain(params, queue)
            for whole, part in zip(decoded, (done.boards, done.solved, done.spent), strict=True):
                whole[start : start + size] = np.asarray(part)[:size]
        return decoded

    def _drain(self, params: Params, queue: Queue) -> Progress:
        progress, left = jax.jit(self._begin)(queue), queue.size
        while int(left):
            progress, left = self._advance(params, queue, progress)
        return progress
