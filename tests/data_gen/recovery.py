"""Measures how many solved boards `learn_rules` needs, and prints results/induction.json."""

import json
import math

import numpy as np

from rmdc import kernels
from rmdc.data_gen import generate, induction, problems
from rmdc.kernels import host

SEEDS = 20
SIZES = (4, 5, 6, 8, 10, 12, 16, 20, 30, 40, 60, 80, 120, 160, 240, 400, 600, 1000)
# Each family, and the weaker one from which its foreign boards come.
FAMILIES = {"sudoku": "latin", "diagonal": "sudoku", "jigsaw": "latin"}
ERRORS = ("none", "slips", "foreign", "cells")


def spoiled(boards, foreign, error, rng):
    """A hundredth of the boards is rounded up, so that even a few boards have a wrong one."""
    boards, count = boards.copy(), math.ceil(len(boards) / 100)
    changed = (boards + rng.integers(0, 8, boards.shape)) % 9 + 1
    if error == "slips":
        where = np.arange(count), rng.integers(0, 81, count)
        boards[where] = changed[where]
    if error == "foreign":
        boards[:count] = foreign[:count]
    return (
        np.where(rng.random(boards.shape) < 0.01, changed, boards) if error == "cells" else boards
    )


def implied(problem):
    """The pairs that cannot both hold one value, as exact search proves of that value alone."""
    once = [kernels.ExactlyOne([(cell, 2) for cell in group]) for group in problem.groups.tolist()]
    first, second = np.triu_indices(problem.cells, 1)
    both = 2 * (np.eye(problem.cells, dtype=np.uint8)[[first, second]]).sum(0)
    count = host.solve(both, 1, problem=kernels.problem_of(problem.cells, 2, once)).count
    pairs = np.zeros((problem.cells, problem.cells), bool)
    pairs[first, second] = count == 0
    return pairs | pairs.T


def outcomes(family):
    """For each error and seed, the sizes at which the rules were not exact, or not trusted."""
    problem = problems.problem_named(family)
    true, allowed = induction.rivals(problem), implied(problem)
    found = {error: {"inexact": [], "untrusted": []} for error in ERRORS}
    for seed in range(SEEDS):
        boards = generate.generate(family, seed, "train", SIZES[-1]).solutions
        foreign = generate.generate(FAMILIES[family], seed, "test", SIZES[-1] // 100).solutions
        for error, sizes in found.items():
            inexact, untrusted = [], []
            for size in SIZES:
                examples = spoiled(boards[:size], foreign, error, np.random.default_rng(seed))
                learned = induction.learn_rules(examples)
                pairs = induction.rivals(learned.problem)
                inexact += [size] * (not ((true <= pairs) & (pairs <= allowed)).all())
                untrusted += [size] * (not learned.is_trusted)
            sizes["inexact"].append(inexact)
            sizes["untrusted"].append(untrusted)
    return found


if __name__ == "__main__":
    results = {family: outcomes(family) for family in FAMILIES}
    print(json.dumps({"format_version": 1, "sizes": SIZES, "families": results}))
