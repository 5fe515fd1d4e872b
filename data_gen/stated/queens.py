"""N-queens completion. A cell is a row, and its value is the column of that row's queen."""

import functools

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.stated.draws import Draws
from rmdc.kernels.problem import Problem
from rmdc.kernels.rules import AllDifferent, AtMostOne, problem_of


def queens(draws: Draws, side: int) -> Instance:
    """Returns a random placement of which up to half is given, and perhaps nothing."""
    while not (columns := _placement(draws, side)):
        pass
    solution, puzzle = np.array(columns, np.uint8) + 1, np.zeros(side, np.uint8)
    given = draws.shuffled(range(side))[: draws.between(0, side // 2)]
    puzzle[given] = solution[given]
    return Instance(_problem(side), puzzle, solution)


@functools.cache
def _problem(side: int) -> Problem:
    diagonals = [
        [(row, at + 1) for row in range(side) if 0 <= (at := start + slope * row) < side]
        for slope in (1, -1)
        for start in range(-side, 2 * side)
    ]
    rules = [AtMostOne(diagonal) for diagonal in diagonals if len(diagonal) > 1]
    return problem_of(side, side, [AllDifferent(range(side)), *rules])


def _placement(draws: Draws, side: int) -> list[int] | None:
    """Puts a queen at random in the row with fewest safe squares, until done or stuck."""
    safe = dict.fromkeys(draws.shuffled(range(side)), (1 << side) - 1)
    columns = [0] * side
    while safe:
        row = min(safe, key=lambda row: safe[row].bit_count())
        if not (squares := safe.pop(row)):
            return None
        columns[row] = draws.choice([column for column in range(side) if squares >> column & 1])
        queen = 1 << columns[row]
        for other in safe:
            safe[other] &= ~(queen | queen << abs(row - other) | queen >> abs(row - other))
    return columns
