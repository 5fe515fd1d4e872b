"""A hash of a puzzle and its rules that does not depend on how they are numbered."""

import numpy as np

from rmdc.data_gen.canonical import widened
from rmdc.data_gen.instances import Instance
from rmdc.kernels.links import EXACTLY_ONE, links_of

_ROUNDS = 4


def fingerprint(instance: Instance) -> np.uint64:
    """Hashes a puzzle by colour refinement of its candidates, cells, groups and clues.

    Renaming cells or values, and reordering rules or a table's rows, all leave it unchanged. A
    `Sum` that is stated by partial sums keeps the order of its cells. Puzzles that differ can share
    a fingerprint, as all regular graphs of one size and degree do.
    """
    problem = instance.problem
    links = links_of(problem.groups, problem.values)
    is_link = links.candidate >= 0
    member, group = links.candidate[is_link], links.group[is_link]
    kind = _mix(links.kind[is_link].astype(np.uint64))
    colours = np.zeros((problem.cells + problem.hidden, problem.values), np.uint64)
    # Which hidden candidates share a cell depends on the order of a table's rows, so it is ignored.
    shown, flat = colours[: problem.cells], colours.reshape(-1)
    shown += np.uint64(1) + (np.asarray(instance.puzzle)[:, None] == np.arange(problem.values) + 1)
    # A cell counts as any other such group does, so that queens' rows and columns are alike.
    cell_kind = _mix(np.array([EXACTLY_ONE], np.uint64))
    for _ in range(_ROUNDS):
        flat[:] = _mix(flat)
        totals = np.zeros(links.count, np.uint64)
        np.add.at(totals, group, flat[member])
        shown += _mix(shown.sum(1, keepdims=True) + cell_kind)
        np.add.at(flat, member, _mix(totals[group] + kind))
    return _mix(_mix(flat).sum(keepdims=True))[0]


def _mix(words: np.ndarray) -> np.ndarray:
    """Applies SplitMix64, which unlike its finaliser does not leave zero as it is."""
    return widened(words + np.uint64(0x9E3779B97F4A7C15))
