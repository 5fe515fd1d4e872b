"""Two of the paper's baselines in plain Python. The verifier propagates, so it cannot stand in."""

from typing import NamedTuple

import numpy as np

from rmdc.boards import Board
from rmdc.kernels.problem import Problem


class Searched(NamedTuple):
    board: Board  # With blanks, if the search failed or ran out of nodes.
    nodes: int


class Rules:
    """A cell's options are the bits of an integer."""

    def __init__(self, problem: Problem) -> None:
        self._values = problem.values
        self._groups = [[cell for cell in group if cell >= 0] for group in problem.groups.tolist()]
        self._peers: list[set[int]] = [set() for _ in range(problem.cells)]
        for group in self._groups:
            for cell in group:
                self._peers[cell] |= set(group) - {cell}

    def backtrack(self, puzzle: Board, most_nodes: int) -> Searched:
        """Depth first to the first solution: the first blank with the fewest options, lowest value
        first, and no propagation. The puzzle is a node, and so is each value tried."""
        stack, nodes = [(puzzle.tolist(), self._options(puzzle.tolist()))], 0
        while stack and nodes < most_nodes:
            (board, options), nodes = stack.pop(), nodes + 1
            if not options:
                return Searched(np.array(board, np.uint8), nodes)
            cell = min(options, key=lambda blank: options[blank].bit_count())
            own = options.pop(cell)
            for value in range(self._values, 0, -1):
                if own & (bit := 1 << value):
                    left = {
                        peer: options[peer] & ~bit for peer in self._peers[cell] & options.keys()
                    }
                    stack.append(([*board[:cell], value, *board[cell + 1 :]], options | left))
        return Searched(puzzle, nodes)

    def stale_singles(self, puzzle: Board) -> Board:
        """Naked, then hidden singles, with the fault behind the paper's figure for propagation.

        A sweep for hidden singles does not refresh the options. Once it fills a cell, another of
        that cell's groups can seem to have one place left for the same value, and gets it twice.
        """
        board, before = puzzle.tolist(), None
        while board != before:
            before, options = board.copy(), self._options(board)
            for cell, own in options.items():
                board[cell] = own.bit_length() - 1 if own.bit_count() == 1 else 0
            if board != before:
                continue
            for group in (group for group in self._groups if len(group) == self._values):
                for value in range(1, self._values + 1):
                    places = [c for c in group if not board[c] and options[c] >> value & 1]
                    if len(places) == 1:
                        board[places[0]] = value
        return np.array(board, np.uint8)

    def _options(self, board: list[int]) -> dict[int, int]:
        """Of each blank, in order."""
        every = (2 << self._values) - 2
        return {
            cell: every & ~sum({1 << board[peer] for peer in peers})
            for cell, peers in enumerate(self._peers)
            if not board[cell]
        }
