"""One solver for any source of candidates. Only the exact check accepts a board."""

import dataclasses
import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int32
from numpy.typing import ArrayLike

from rmdc.boards import Board, Boards
from rmdc.errors import InputError
from rmdc.kernels import contract, host
from rmdc.kernels.problem import SUDOKU, Problem

Scores = Float[np.ndarray, "board cell value"]
# Boards -> how sure it is, from 0 to 1, that each value is legal. Filled cells count too.
Source = Callable[[Boards], ArrayLike]


@dataclasses.dataclass(frozen=True)
class Consumer:
    """How scores become candidates.

    Attributes:
      threshold: A value that scores less is pruned, and a cell with none left is a dead end.
      fallback: Such a cell keeps its best value instead.
      retry: When nothing else is left, tries pruned values, the likeliest first. That makes the
        search complete, whatever the source.
      order: A second source, which orders a guess's values and prunes none. Its calls are free.
    """

    threshold: float = 0.5
    fallback: bool = False
    retry: bool = False
    order: Source | None = None


class Searched(NamedTuple):
    solutions: Boards  # Zeros where unsolved.
    solved: Bool[np.ndarray, " board"]
    calls: Int32[np.ndarray, " board"]


def solve_with(
    source: Source,
    puzzles: ArrayLike,
    budget: int = 400,
    consumer: Consumer = Consumer(),  # It is frozen.
    problem: Problem = SUDOKU,
) -> Searched:
    """Searches depth first, with all the puzzles' boards in one call of `source` a round.

    After a call it fills every cell that has one candidate, and calls again. At that fixpoint it
    guesses in the first cell with the fewest, the likeliest value first. `budget` is the most
    boards that `source` is asked about for one puzzle.
    """
    clues = contract.as_boards("puzzles", np.asarray(puzzles), problem)
    if clues.ndim != 2 or (clues > problem.values).any():
        raise InputError(f"puzzles must be rows of values from 0 to {problem.values}")
    contract.whole_number("budget", budget, least=0)
    found = Searched(np.zeros_like(clues), np.zeros(len(clues), bool), np.zeros(len(clues), "i4"))
    frontiers = {row: _Frontier(puzzle) for row, puzzle in enumerate(clues)}
    while popped := {r: b for r, each in frontiers.items() if (b := each.pop()) is not None}:
        rows, boards = np.array([*popped]), np.stack([*popped.values()])
        is_full = boards.all(-1)
        is_solved = is_full & host.check(boards, clues[rows], problem=problem)
        found.solutions[rows[is_solved]], found.solved[rows[is_solved]] = boards[is_solved], True
        is_asked = ~is_full & (found.calls[rows] < budget)
        frontiers = {row: frontiers[row] for row in rows[is_asked | (is_full & ~is_solved)]}
        if is_asked.any():
            found.calls[rows[is_asked]] += 1
            asked = [frontiers[row] for row in rows[is_asked]]
            _expand(asked, boards[is_asked], source, consumer, problem.values)
    return found


def candidates(scores: Scores, consumer: Consumer) -> Bool[np.ndarray, "board cell value"]:
    is_kept = scores >= consumer.threshold
    if consumer.fallback:
        is_kept |= np.arange(scores.shape[-1]) == scores.argmax(-1, keepdims=True)
    return is_kept


def _expand(
    frontiers: list["_Frontier"], boards: Boards, source: Source, consumer: Consumer, values: int
) -> None:
    scores, is_blank = _asked(source, boards, values), boards == 0
    is_kept = candidates(scores, consumer)
    options = is_kept.sum(-1)
    is_single = is_blank & (options == 1)
    is_live = options.all(-1)
    is_stalled = is_live & ~is_single.any(-1)
    filled = np.where(is_single, is_kept.argmax(-1) + 1, boards).astype(np.uint8)
    cells = np.where(is_blank, options, values + 1).argmin(-1)
    preferences = scores.copy()
    if consumer.order is not None and is_stalled.any():
        preferences[is_stalled] = _asked(consumer.order, boards[is_stalled], values)
    for row, (frontier, cell) in enumerate(zip(frontiers, cells, strict=True)):
        if consumer.retry:
            is_pruned = ~is_kept[row] & is_blank[row, :, None]
            is_pruned[cell] |= ~is_live[row]  # The dead end may be in a filled cell.
            weakest_cell = scores[row].max(-1).min()
            frontier.defer(boards[row], np.minimum(scores[row], weakest_cell), is_pruned)
        if is_stalled[row]:
            best_first = np.argsort(-preferences[row, cell], kind="stable")
            kept = best_first[is_kept[row, cell, best_first]]
            frontier.stack += [_with(boards[row], cell, value) for value in kept[::-1]]
        elif is_live[row]:
            frontier.stack.append(filled[row])


def _asked(source: Source, boards: Boards, values: int) -> Scores:
    scores = np.asarray(source(boards.copy()), np.float32)  # It cannot change the search's own.
    if scores.shape != (*boards.shape, values):
        raise InputError(
            f"a source must give scores of shape {[*boards.shape, values]} for "
            f"{len(boards)} boards, got {list(scores.shape)}"
        )
    if (is_outside := ~((scores >= 0) & (scores <= 1))).any():
        raise InputError(f"a source's scores must be from 0 to 1, got {scores[is_outside][0]}")
    return scores


def _with(board: Board, cell: int, value: int) -> Board:
    child = board.copy()
    child[cell] = value + 1
    return child


class _Frontier:
    """The boards that one puzzle's search has yet to visit."""

    def __init__(self, puzzle: Board) -> None:
        self.stack = [puzzle]
        self._seen: set[bytes] = set()  # Retried values can lead to a board by several ways.
        self._deferred: list[tuple[float, int, Board, Scores]] = []

    def defer(self, board: Board, scores: Scores, is_pruned: np.ndarray) -> None:
        self._queue(len(self._seen), board, np.where(is_pruned, scores, np.float32(-1)))

    def pop(self) -> Board | None:
        while self.stack or self._deferred:
            board = self.stack.pop() if self.stack else self._likeliest_pruned()
            if (key := board.tobytes()) not in self._seen:
                self._seen.add(key)
                return board
        return None

    def _likeliest_pruned(self) -> Board:
        _, number, board, untried = heapq.heappop(self._deferred)
        cell, value = divmod(int(untried.argmax()), untried.shape[-1])
        untried[cell, value] = -1
        self._queue(number, board, untried)
        return _with(board, cell, value)

    def _queue(self, number: int, board: Board, untried: Scores) -> None:
        if (best := float(untried.max())) >= 0:
            heapq.heappush(self._deferred, (-best, number, board, untried))
