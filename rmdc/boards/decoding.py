"""Builds the decoder that a config names, and runs it over any number of puzzles."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Int32

from rmdc import chunks
from rmdc.boards import Boards, shapes
from rmdc.boards.decoders import InPasses, Restarts
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import Board, Groups
from rmdc.boards.recurrence import Progress, Queue, Recurrence, unfinished
from rmdc.boards.settings import DECODER, PassSettings, require_budget
from rmdc.data_gen.instances import Instance
from rmdc.diffusion.rules import Rule
from rmdc.errors import InputError
from rmdc.kernels import buckets, devices, ops
from rmdc.kernels.links import Links
from rmdc.kernels.problem import Problem
from rmdc.progress import Lines

_QUEUED_PER_SLOT = 64
_CPU_LINKS, _DEVICE_LINKS, _QUEUED_LINKS = 2**16, 2**20, 2**18
_DEVICE_MESSAGES = 3 * 2**19
_WORK_PER_CALL = 256 * 729  # Evaluations times candidates. Ctrl-C is heard between calls.


class Decoded(NamedTuple):
    """What became of each puzzle."""

    boards: Any  # The last board, valid or not: an array, or a list where sizes differ.
    solved: Bool[np.ndarray, " board"]
    spent: Int32[np.ndarray, " board"]  # Applications of the network.


def recurrence_for(settings: PassSettings, denoiser: Denoiser, problem: Problem) -> Recurrence:
    """Returns the decoder that a config's `decoder` section describes, with the exact check."""

    def check(boards: Board, clues: Board, groups: Groups) -> Bool[Array, " board"]:
        own = problem if problem.is_sudoku9 else problem.with_groups(groups)
        return ops.check(boards, clues, problem=own)

    decoder, recurrences, window = settings.part("name"), settings.recurrences, settings.window
    if isinstance(decoder, Rule | Restarts) and recurrences % window:
        raise InputError(f"decoder.recurrences={recurrences} must be a multiple of window={window}")
    if isinstance(decoder, Rule):
        decoder = InPasses(decoder, recurrences, settings.keep_state)
    if settings.name not in DECODER.built_in:  # Tracing the others would only delay a solve.
        shapes.require_decoder(decoder, problem)
    return Recurrence(
        decoder, check, window, problem.values, denoiser.initial_state, settings.check
    )


class BatchDecoder:
    """Compiles once for a problem. The shapes never vary, so no answer depends on its batch."""

    def __init__(self, denoiser: Denoiser, settings: PassSettings, problem: Problem) -> None:
        devices.import_kernels()
        recurrence = recurrence_for(settings, denoiser, problem)
        candidates = problem.cells * problem.values
        on_cpu = devices.platform() == "cpu"
        # A slot's memory follows its messages: one for each value of each member of a group.
        messages = max(candidates, math.prod(problem.table.shape[-2:]) * problem.values)
        self._slots = denoiser.cpu_batch_size if on_cpu else max(_DEVICE_MESSAGES // messages, 1)
        self._capacity = self._slots * _QUEUED_PER_SLOT
        if not problem.is_all_different:  # Each slot and each waiting puzzle has its own links.
            links = problem.groups.shape[-2]
            self._slots = max(min(_CPU_LINKS // links, 4) if on_cpu else _DEVICE_LINKS // links, 1)
            self._capacity = self._slots * max(min(_QUEUED_LINKS // links, 16), 2)
        self._settings = settings
        self._begin = jax.jit(functools.partial(recurrence.begin, slots=self._slots))
        windows = (
            min(max(_WORK_PER_CALL // (candidates * settings.window), 1), 64) if on_cpu else 64
        )

        def advance(params: Params, queue: Queue, progress: Progress) -> tuple[Progress, Array]:
            progress = recurrence.advance(denoiser.bind(params), queue, progress, windows)
            return progress, unfinished(queue, progress)

        self._advance = jax.jit(advance)

    def __call__(
        self,
        params: Params,
        puzzles: Boards,
        groups: Any,
        budget: int | None = None,
        label: str = "decoding",
    ) -> Decoded:
        """Decodes the puzzles, and logs its progress under `label` if that takes long."""
        budget = self._settings.budget if budget is None else budget
        require_budget(budget, self._settings.window)
        count, capacity = len(puzzles), self._capacity
        if not count:
            return Decoded(puzzles.copy(), np.zeros(0, bool), np.zeros(0, np.int32))
        lines, solved_before = Lines(label, count), 0

        def decode(rows: np.ndarray, start: int) -> Decoded:
            nonlocal solved_before
            size = min(capacity, count - start)
            its_groups = groups if groups.ndim == 2 else groups[rows]
            queue = Queue(*jax.device_put((puzzles[rows], its_groups, size, budget)))
            progress, left = self._begin(queue), size
            while left:
                progress, left = self._advance(params, queue, progress)
                left, solved = int(left), solved_before + np.asarray(progress.solved).sum()
                # A weak model fails slowly, so the puzzles in hand count by their spent budget.
                spent = np.asarray(progress.slots.spent)[np.asarray(progress.rows) < size].sum()
                lines.reach(start + size - left, spent / budget, f", {solved:,} solved")
            solved_before = solved
            return Decoded(progress.boards, progress.solved, progress.spent)

        return chunks.mapped(decode, np.arange(count), capacity)


def by_bucket(
    decode: Callable[[Boards, Problem, Any], Decoded], instances: Sequence[Instance]
) -> Decoded:
    """Decodes puzzles that each bring their own rules, padded to the shape of their bucket.

    Args:
      decode: Takes one bucket's boards, its template and the boards' groups.
      instances: The puzzles. A bucket depends on its problem alone, and so does an answer.
    """
    bucket_of = functools.cache(lambda problem: buckets.bucket_of([problem]))
    members = collections.defaultdict(list)
    for row, instance in enumerate(instances):
        members[bucket_of(instance.problem)].append(row)
    boards = [instance.puzzle for instance in instances]
    solved, spent = np.zeros(len(boards), bool), np.zeros(len(boards), np.int32)
    for bucket, rows in members.items():
        problems = [instances[row].problem for row in rows]
        puzzles = [
            buckets.padded_board(boards[row], problem.cells + problem.hidden, bucket.cells)
            for row, problem in zip(rows, problems, strict=True)
        ]
        found = decode(np.stack(puzzles), bucket.template(), _PaddedLinks(problems, bucket))
        solved[rows], spent[rows] = found.solved, found.spent
        for row, board in zip(rows, found.boards, strict=True):
            boards[row] = board[: len(boards[row])]
    return Decoded(boards, solved, spent)


@dataclasses.dataclass(frozen=True)
class _PaddedLinks:
    """The groups of many boards, which are padded only as the decoder comes to them."""

    problems: list[Problem]
    bucket: buckets.Bucket
    ndim = 3

    def __getitem__(self, rows: np.ndarray) -> Links:
        table = functools.cache(lambda problem: buckets.padded_table(problem, self.bucket))
        return Links(np.stack([table(self.problems[row]) for row in rows]), self.bucket.groups)
