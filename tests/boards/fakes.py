"""Stand-ins for a trained model, with behaviour that a test chooses."""

from types import MappingProxyType, SimpleNamespace

import numpy as np

from rmdc.kernels import host


class FakeModel:
    """Claims every board. It is right where `is_right(board)`, and else off by one cell."""

    config = MappingProxyType({"decoder": {"budget": 16384, "window": 4}})

    def __init__(self, is_right=lambda board: True):
        self.is_right, self.seen, self.budgets = is_right, [], []

    def guided(self, boards, problem, limit=2, budget=None):
        self.budgets.append(budget)
        solved = host.solve(boards, limit, problem=problem)
        for board, solution in zip(boards, solved.solution, strict=True):
            self.seen.append(board.tolist())
            if not self.is_right(board):
                solution[0] = solution[1]
        return solved

    def propose(self, boards, problem, budget=None, seed=None):
        solution = self.guided(boards, problem, budget=budget).solution
        claims = np.ones(len(boards), bool)
        return SimpleNamespace(solution=solution, solved=claims, steps=np.full(len(boards), 777))


def scripted_trace(board, solution, values, frames=12):
    """Flat beliefs, a wrong guess at frame 3, a retreat at 6, a restart at 8, then the solution."""
    board, solution = np.asarray(board), np.asarray(solution)
    cell = int(np.argmin(board))
    wrong = int(solution[cell] % values + 1)
    truth = np.eye(values, dtype=np.float32)[solution - 1]
    beliefs = np.tile(np.where(board[:, None] > 0, truth, 1 / values), (frames, 1, 1))
    beliefs[-1] = truth
    marks = np.tile((truth * (board[:, None] > 0)).astype(np.int8), (frames, 1, 1))
    marks[3:6, cell, wrong - 1], marks[6:8, cell, wrong - 1] = 1, 2
    conflict = np.zeros(frames)
    conflict[5] = 0.87
    events = [(3, "commit", cell, wrong), (6, "retreat", cell, wrong), (8, "restart", 0, 0)]
    return SimpleNamespace(
        beliefs=beliefs, marks=marks, conflict=conflict, events=events, solved=True
    )
