"""Random full boards of square puzzles, and which of their cells touch."""

import functools

import numpy as np

from rmdc.data_gen.stated.draws import Draws
from rmdc.kernels import host
from rmdc.kernels.problem import box_shape, boxes, sudoku


@functools.cache
def neighbours(side: int) -> list[list[int]]:
    """Returns, for each cell, those that share an edge with it."""
    return [
        [
            r * side + c
            for r, c in ((row - 1, column), (row, column - 1), (row, column + 1), (row + 1, column))
            if 0 <= r < side and 0 <= c < side
        ]
        for row in range(side)
        for column in range(side)
    ]


def latin_square(draws: Draws, side: int) -> list[int]:
    """Returns a Latin square. Each row is a random matching of columns to their unused values."""
    unused = [list(range(1, side + 1)) for _ in range(side)]

    def match(column: int, column_of: dict[int, int], seen: set[int]) -> bool:
        for value in draws.shuffled(unused[column]):
            if value not in seen:
                seen.add(value)
                if value not in column_of or match(column_of[value], column_of, seen):
                    column_of[value] = column
                    return True
        return False

    board = []
    for _ in range(side):
        column_of: dict[int, int] = {}
        for column in draws.shuffled(range(side)):
            match(column, column_of, set())
        for value, column in sorted(column_of.items(), key=lambda pair: pair[1]):
            unused[column].remove(value)
            board.append(value)
    return board


def sudoku_board(draws: Draws, side: int) -> list[int]:
    """Returns a solved Sudoku: random boxes on the diagonal, completed and then shuffled."""
    height, width = box_shape(side)
    while True:
        start = np.zeros(side * side, np.uint8)
        for box in boxes(side)[:: height + 1][:height]:
            start[box] = draws.shuffled(range(1, side + 1))
        found = host.solve(start, 1, problem=sudoku(side), reference_rule=True)
        if found.count:
            break
    rows, columns = (
        [
            n * size + i
            for n in draws.shuffled(range(side // size))
            for i in draws.shuffled(range(size))
        ]
        for size in (height, width)
    )
    names = np.array([0, *draws.shuffled(range(1, side + 1))])
    return names[found.solution.reshape(side, side)[np.ix_(rows, columns)]].ravel().tolist()
