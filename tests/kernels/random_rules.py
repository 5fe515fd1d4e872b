"""Small random problems of every kind of rule, and their solutions by brute force."""

import itertools
import random

import numpy as np

from rmdc import kernels


def obeys(rule, board):
    """The rules' meanings once more, in plain Python."""
    if hasattr(rule, "candidates"):
        chosen = sum(board[cell] == value for cell, value in rule.candidates)
        return {"exactly_one": chosen == 1, "at_most_one": chosen < 2}.get(rule.key, chosen > 0)
    values = tuple(board[cell] for cell in rule.cells)
    differ = len(set(values)) == len(values)
    if rule.key == "sum":
        return sum(values) == rule.equals and (differ or not rule.distinct)
    if rule.key == "table":
        return values in rule.allowed
    return differ if rule.key == "all_different" else values[0] < values[1]


def rule(rng, cells, values):
    scope = rng.sample(range(cells), rng.randint(0 if rng.random() < 0.05 else 1, cells))
    pairs = list(itertools.product(range(cells), range(1, values + 1)))
    pairs = rng.sample(pairs, rng.randint(0 if rng.random() < 0.05 else 1, min(len(pairs), 6)))
    rows = [[rng.randint(1, values) for _ in scope[:3]] for _ in range(rng.randint(0, 30))]
    total = sum(rng.randint(1, values) for _ in scope) + (rng.random() < 0.05) * 99
    return rng.choice(
        [
            kernels.AllDifferent(scope[: values + 1]),
            kernels.Sum(scope, total),
            kernels.Sum(scope, total, distinct=True),
            kernels.Less(rng.sample(range(cells), 2)),
            kernels.Table(scope[:3], rows),
            kernels.ExactlyOne(pairs),
            kernels.AtMostOne(pairs),
            kernels.AtLeastOne(pairs),
        ]
    )


def problem(seed, cells=None, values=None):
    rng = random.Random(seed)
    cells, values = cells or rng.randint(2, 5), values or rng.randint(1, 5)
    rules = [rule(rng, cells, values) for _ in range(rng.randint(0, 3))]
    return kernels.problem_of(cells, values, [*rules, kernels.AtMostOne([])])


def every_board(problem):
    values = range(1, problem.values + 1)
    return np.array(list(itertools.product(values, repeat=problem.cells)), np.uint8)


def are_solutions(problem, boards):
    return np.array([all(obeys(r, board) for r in problem.rules) for board in boards.tolist()])
