"""Any problem as a formula in conjunctive normal form. Importing this needs no JAX.

With two values, variable `cell + 1` is true where the cell has the second. Otherwise, variable
`cell * values + value` is true where the cell has that value, counted from 1. The variables of
hidden cells follow in the same way, and then those that keep large groups to one choice.
"""

from collections.abc import Iterator

import numpy as np

from rmdc.kernels.links import AT_LEAST_ONE, AT_MOST_ONE, EXACTLY_ONE, NONE, links_of
from rmdc.kernels.problem import Problem

MOST_PAIRWISE = 16  # A larger group gets Sinz's sequential counter, and not a clause for each pair.


class Formula:
    """The clauses of one problem with its clues. Their models are its solutions.

    Args:
      problem: The rules, with one set of groups.
      puzzle: `uint8[cells]`, with 0 for a blank.
      simplify: Whether to leave out the candidates that the clues rule out at once.

    Attributes:
      literals: `int[cell, value]`: the literal that is true where the cell has the value.
      is_open: `bool[cell, value]`: whether the clauses let the cell have it, as far as is known.
      variables: The highest variable.
      blocks: The clauses, as an `int[clause, literal]` for each length.
    """

    def __init__(self, problem: Problem, puzzle: np.ndarray, simplify: bool = False) -> None:
        cells, values = problem.cells + problem.hidden, problem.values
        every = np.arange(cells * values)
        literals = (every // 2 + 1) * (every % 2 * 2 - 1) if values == 2 else every + 1
        links = links_of(problem.groups, values)
        links = links[links.candidate >= 0]
        candidate, group, kind = links.candidate, links.group, links.kind
        clues = np.pad(puzzle.astype(int), (0, problem.hidden))[every // values]
        is_clue = clues == every % values + 1
        is_out = (clues > 0) & ~is_clue
        is_out[candidate[kind == NONE]] = True
        if simplify:
            is_taken = np.bincount(group, is_clue[candidate], links.count) > 0
            is_out[candidate[is_taken[group] & links.has(AT_MOST_ONE) & ~is_clue[candidate]]] = True
        if values != 2:  # A variable is already true or false.
            candidate = np.concatenate([candidate, every])
            group = np.concatenate([group, links.count + every // values])
            kind = np.concatenate([kind, np.full(len(every), EXACTLY_ONE)])

        self.literals = literals.reshape(cells, values)[: problem.cells]
        self.is_open = ~is_out.reshape(cells, values)[: problem.cells]
        self.variables = int(literals[-1])
        self.blocks = [-literals[is_out, None]]
        is_kept = ~is_out[candidate] | (not simplify)
        needs_one, allows_one = kind & AT_LEAST_ONE > 0, kind & AT_MOST_ONE > 0
        if len(np.setdiff1d(group[needs_one], group[is_kept])):
            self.blocks.append(np.empty((1, 0), int))
        self.blocks += _by_size(literals[candidate], group, is_kept & needs_one)
        for members in _by_size(literals[candidate], group, is_kept & allows_one):
            self.blocks.append(self._at_most_one(members))

    def __iter__(self) -> Iterator[list[int]]:
        return (clause for block in self.blocks for clause in block.tolist())

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def _at_most_one(self, members: np.ndarray) -> np.ndarray:
        count, size = members.shape
        if size <= MOST_PAIRWISE:
            return -members[:, np.transpose(np.triu_indices(size, 1))].reshape(-1, 2)
        # Each new variable says that one of the members so far is chosen.
        so_far = self.variables + 1 + np.arange(count * (size - 1)).reshape(count, -1)
        self.variables += so_far.size
        pairs = (
            (-members[:, :-1], so_far),
            (-so_far[:, :-1], so_far[:, 1:]),
            (-so_far, -members[:, 1:]),
        )
        return np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])


def _by_size(literals: np.ndarray, group: np.ndarray, where: np.ndarray) -> Iterator[np.ndarray]:
    """Yields `int[group, member]` for each size of group. A group's members are adjacent."""
    literals, group = literals[where], group[where]
    starts = np.flatnonzero(np.diff(group, prepend=-1))
    sizes = np.diff(starts, append=len(group))
    return (literals[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes))
