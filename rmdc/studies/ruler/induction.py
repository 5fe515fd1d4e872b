"""Finds an all-different rule in solved boards that obey it. Importing this needs no JAX."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool

from rmdc.boards import Boards
from rmdc.errors import InputError
from rmdc.kernels.problem import Problem, all_different

# Two unrelated cells agree on one board in `values`. In this many boards for each value, they
# never do with a chance of about e**-20.
BOARDS_PER_VALUE = 20


def rivals(problem: Problem) -> Bool[np.ndarray, "cell cell"]:
    """Whether two different cells share a group."""
    membership = (np.asarray(problem.groups)[..., None] == np.arange(problem.cells)).any(1)
    return (membership.T @ membership) & ~np.eye(problem.cells, dtype=bool)


def maximal_cliques(adjacent: Bool[np.ndarray, "node node"]) -> Iterator[list[int]]:
    """Yields each clique that no node could join, by Bron and Kerbosch's search with a pivot."""
    near = [set(np.flatnonzero(row).tolist()) for row in adjacent]
    waiting = [(list[int](), set(range(len(near))), set[int]())]
    while waiting:
        clique, candidates, tried = waiting.pop()
        if not candidates and not tried:
            yield sorted(clique)
        elif candidates:
            pivot = max(candidates | tried, key=lambda node: len(candidates & near[node]))
            for node in candidates - near[pivot]:
                waiting.append(([*clique, node], candidates & near[node], tried & near[node]))
                candidates, tried = candidates - {node}, tried | {node}


def induced(solutions: Boards, values: int) -> Problem:
    """Cells that never hold the same value are rivals, and a clique of rivals is a group.

    Cliques are taken largest first, while they cover a pair that no earlier one does. A rule that
    the others imply is found too, since it holds on every board.
    """
    if len(solutions) < BOARDS_PER_VALUE * values:
        raise InputError(
            f"inducing a rule on {values} values needs at least {BOARDS_PER_VALUE * values} "
            f"solved boards, got {len(solutions)}"
        )
    uncovered = np.stack([(solutions != column[:, None]).all(0) for column in solutions.T])
    groups = []
    for clique in sorted(maximal_cliques(uncovered), key=lambda clique: (-len(clique), clique)):
        if uncovered[pairs := np.ix_(clique, clique)].any():
            uncovered[pairs] = False
            groups.append(clique)
    return all_different(solutions.shape[1], values, groups)
