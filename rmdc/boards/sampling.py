"""Draws different solutions of a puzzle, by the model or by exact search. This needs no JAX."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rmdc.boards import Board, Boards
from rmdc.kernels import host
from rmdc.kernels.problem import Problem

Draws = dict[bytes, tuple[str, int]]  # Each solution's solver, and the steps that it took.

_MISSES = 8  # The model is done with a puzzle after this many tries in a row find nothing new.


def by_model(
    puzzles: Boards,
    needs: np.ndarray,
    seed: int,
    propose: Callable[..., Any],
) -> list[Draws]:
    """Calls `propose(puzzles, seed=...)` until each puzzle has its number of solutions."""
    drawn: list[Draws] = [{} for _ in puzzles]
    misses = np.zeros(len(puzzles), int)
    for own_seed in itertools.count(seed << 32):
        is_short = np.array([len(draws) for draws in drawn]) < needs
        if not len(rows := np.flatnonzero(is_short & (misses < _MISSES))):
            break
        proposed = propose(puzzles[rows], seed=own_seed)
        for row, solution, steps in zip(rows, proposed.solution, proposed.steps, strict=True):
            misses[row] += 1
            if solution.any() and solution.tobytes() not in drawn[row]:
                drawn[row][solution.tobytes()], misses[row] = ("model", steps), 0
    return drawn


def top_up(
    draws: Draws, need: int, puzzle: Board, problem: Problem, seed: int, budget: int | None
) -> None:
    """Adds solutions by exact search until there are `need`, or the puzzle has no other."""
    exact = solutions(puzzle, problem, np.random.default_rng(seed), budget)
    while len(draws) < need and (found := next(exact, None)):
        draws.setdefault(found[0].tobytes(), ("exact", found[1]))


def solutions(
    puzzle: Board, problem: Problem, rng: "np.random.Generator", budget: int | None
) -> Iterator[tuple[Board, int]]:
    """Yields every solution once, in a random order, with the guesses that it took.

    A draw fills random cells with random values that leave a solution, until just one is left. The
    values that it passed over are kept as puzzles of their own, which share no solution, and the
    next draw starts from the one with the fewest filled cells. So draws differ widely, but they are
    not uniform. A puzzle that `budget` guesses cannot solve is left out.
    """
    waiting, order = [(0, 0, puzzle)], itertools.count(1)
    while waiting:
        depth, _, board = heapq.heappop(waiting)
        count, solution, guesses = host.solve(board, 2, problem=problem, budget=budget)
        spent = int(guesses)
        for cell in rng.permutation(np.flatnonzero(board == 0)):
            if count in (0, 1) or not solution.any():
                break
            children = np.tile(board, (problem.values, 1))
            children[:, cell] = rng.permutation(problem.values) + 1
            solved = host.solve(children, 2, problem=problem, budget=budget)
            if not len(viable := np.flatnonzero(solved.solution.any(-1))):
                break
            (first, *others), depth = viable, depth + 1
            for other in others:
                heapq.heappush(waiting, (depth, next(order), children[other]))
            board, count, solution = children[first], solved.count[first], solved.solution[first]
            spent += int(solved.guesses.sum())
        if solution.any():
            yield solution, spent
