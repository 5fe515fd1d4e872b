"""Learns all-different rules from solved boards, by counting. Importing this needs no JAX.

Two cells *agree* on a board if they hold the same value, and are *rivals* if a rule forbids that.
A *complete* group has as many cells as there are values. So few sets of cells look like one by
chance that a handful of boards show them all. They are learned first, and they point out the wrong
boards. Any other pair becomes a rule if it agrees far less often than those groups explain.
"""

import collections
import itertools
import math
import os
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Integer, UInt8
from numpy.typing import ArrayLike
from scipy.special import bdtr

from rmdc.data_gen.reading.solved import read_solved
from rmdc.kernels.problem import Problem, all_different

RISK = 0.01  # That chance alone gives any rule, if unrelated cells are independent.
MOST_BROKEN = 1 / 3  # The share of the boards that may break a complete group.
_DRAWS = 24  # Of a few boards, among which a complete group must hold once.
_SEARCH_STEPS = 100_000  # For each draw.
_MOST_CLIQUES = 100_000
_MOST_TILINGS = 200
_PLACEMENTS = 2**14
# No source draws boards uniformly. On our jigsaw, one pair agrees 0.36 times as often as it would.
_SOURCE_BIAS = 3

Boards = UInt8[np.ndarray, "board cell"]
Pairs = Bool[np.ndarray, "cell cell"]
Group = tuple[int, ...]


class Learned(NamedTuple):
    """The rules that some solved boards obey.

    Attributes:
      problem: The groups of cells that must differ.
      examples: How many different boards there were.
      outliers: The lines of the boards that break these rules, or an array's rows, counted from 1.
      undecided: How many pairs of cells agreed as seldom as rivals do, but perhaps by chance.
        They are left out of the rules.
    """

    problem: Problem
    examples: int
    outliers: list[int]
    undecided: int

    @property
    def is_trusted(self) -> bool:
        """Whether there were enough boards to leave no pair of cells undecided."""
        return not self.undecided


def learn_rules(
    solutions: str | os.PathLike[str] | ArrayLike,
    *,
    cells: int | None = None,
    values: int | None = None,
    strict: bool = False,
) -> Learned:
    """Learns which groups of cells must differ from solved boards, of which a few may be wrong.

    >>> learn_rules(list(itertools.permutations([1, 2, 3, 4]))).problem.groups.tolist()
    [[0, 1, 2, 3]]

    Args:
      solutions: A file, "-" for standard input, or integers `[board, ...]` with values from 1.
      cells: How many cells a board has, if the file does not make that plain.
      values: How many values a cell may take. By default, the highest that is in common use.
      strict: Whether every board is known to be right, so that all must obey a rule.
    """
    read = read_solved(solutions, cells, values)
    boards, values = _distinct(read.boards), read.problem.values
    complete = _complete_groups(boards, values, strict)
    is_known = _pairs_in(complete, read.problem.cells)
    kept = _distinct(_relabelled(boards[_obey(boards, complete)], values))
    is_rule, is_undecided = _other_pairs(kept, values, complete, strict)
    groups = _without_implied(complete, read.problem.cells)
    groups += cliques_over(is_rule, within=is_rule | is_known)
    return Learned(
        problem=all_different(read.problem.cells, values, sorted(groups, key=_evenly_spaced_first)),
        examples=len(boards),
        outliers=read.lines[~_obey(read.boards, groups)].tolist(),
        undecided=int(is_undecided.sum()) // 2,
    )


def agreements(boards: Boards) -> Integer[np.ndarray, "cell cell"]:
    """Counts the boards on which each two cells hold the same value."""
    columns = np.ascontiguousarray(boards.T)
    return np.stack([np.count_nonzero(columns == column, axis=1) for column in columns])


def rivals(problem: Problem) -> Pairs:
    """Returns whether two different cells share a group."""
    groups = np.asarray(problem.groups)
    return _pairs_in([tuple(group[group >= 0]) for group in groups], problem.cells)


def cliques_over(pairs: Pairs, within: Pairs) -> list[Group]:
    """Covers `pairs` by cliques of the graph `within`, taking first those with most of them."""
    cliques = itertools.islice(maximal_cliques(within), _MOST_CLIQUES if pairs.any() else 0)
    ordered = sorted(map(tuple, cliques), key=lambda c: (-pairs[np.ix_(c, c)].sum(), c))
    uncovered, groups = pairs.copy(), []
    for clique in ordered:
        if uncovered[among := np.ix_(clique, clique)].any():
            uncovered[among] = False
            groups.append(clique)
    return groups + list(map(tuple, np.argwhere(np.triu(uncovered)).tolist()))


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


def _complete_groups(boards: Boards, values: int, strict: bool) -> list[Group]:
    """Keeps the candidates that hold on more boards than chance would give any set of cells."""
    count, cells = boards.shape
    fails_by_chance = 1 - math.factorial(values) / values**values
    most = 0 if strict else int(MOST_BROKEN * count)
    chances = bdtr(np.arange(most + 1), count, fails_by_chance) * float(math.comb(cells, values))
    if not (allowed := np.flatnonzero(chances <= RISK)).size:
        return []
    holds = {group: _obey(boards, [group]) for group in _candidates(boards, values)}
    ranked = sorted(holds, key=lambda group: (-holds[group].sum(), group))
    ranked = [group for group in ranked if count - holds[group].sum() <= allowed[-1]]
    # A true group with a cell or two exchanged may hold on most boards, as in a jigsaw. So a group
    # that is much like a better one must hold on every board that the better ones find right.
    unlike: list[Group] = []
    for group in ranked:
        if all(3 * len({*group} & {*better}) <= 2 * values for better in unlike):
            unlike.append(group)
    is_right = _obey(boards, unlike)
    return [g for g in ranked if g in unlike or (is_right.any() and holds[g][is_right].all())]


def _candidates(boards: Boards, values: int) -> set[Group]:
    """Finds the complete groups of several draws of a few boards, as RANSAC does."""
    rng, found = np.random.default_rng(0), set[Group]()
    is_likely = agreements(boards) <= max(1, len(boards) / values / 2)
    for _ in range(_DRAWS):
        drawn, differ = boards[rng.choice(len(boards), min(len(boards), values), False)], is_likely
        for board in drawn:
            differ = differ & (board[:, None] != board)
            if differ.mean() < 0.45:  # The search is quick now, and one more board may be wrong.
                break
        if (groups := _transversals(drawn[0], differ, values)) is None:
            break
        found.update(groups)
    return found


def _transversals(board: np.ndarray, adjacent: Pairs, values: int) -> list[Group] | None:
    """Lists the cliques with a cell of each value on `board`, or None if they are too many."""

    def bits(flags: np.ndarray) -> int:
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")

    near, found = [bits(row) for row in adjacent], list[Group]()
    waiting = [(list[int](), [bits(board == value) for value in range(1, values + 1)])]
    for _ in range(_SEARCH_STEPS):
        if not waiting or len(found) > 10 * len(board):
            return None if waiting else found
        clique, choices = waiting.pop()
        if not choices:
            found.append(tuple(sorted(clique)))
            continue
        fewest, *others = sorted(choices, key=int.bit_count)
        while fewest:
            fewest ^= 1 << (cell := fewest.bit_length() - 1)
            if all(left := [choice & near[cell] for choice in others]):
                waiting.append(([*clique, cell], left))
    return None


def _without_implied(groups: list[Group], cells: int) -> list[Group]:
    """Drops complete groups that are linear combinations of others, and so follow from them.

    A jigsaw has many, and the network solves fewer puzzles with them. Groups that tile the board,
    as its rows do, are kept or dropped together.
    """

    def rank(some: list[Group]) -> int:
        members = np.zeros((len(some), cells))
        members[np.arange(len(some))[:, None], some] = 1
        return int(np.linalg.matrix_rank(members @ members.T, hermitian=True))

    kept: list[Group] = []
    reached, full = 0, rank(groups) if groups else 0
    while reached < full:
        tilings = _tilings([group for group in groups if group not in kept], cells)
        ranked = [(rank(kept + t), -sum(len(_steps(g)) for g in t), t) for t in tilings]
        if not ranked or max(ranked)[0] == reached:
            break
        reached, _, tiling = max(ranked)
        kept += tiling
    if not kept:  # It is no grid, and a graph is better off with all its edges.
        return groups
    for group in groups:
        if reached < full and rank([*kept, group]) > reached:
            kept, reached = [*kept, group], reached + 1
    return kept


def _tilings(groups: list[Group], cells: int) -> list[list[Group]]:
    """Lists ways to put each cell in one of the groups, as far as a short search finds them."""
    starting_at = collections.defaultdict(list)
    for group in groups:
        starting_at[group[0]].append(group)
    found, waiting = list[list[Group]](), [(list[Group](), set(range(cells)))]
    for _ in range(_SEARCH_STEPS // 10):
        if not waiting or len(found) == _MOST_TILINGS:
            break
        tiling, left = waiting.pop()
        if not left:
            found.append(tiling)
            continue
        fitting = (group for group in starting_at[min(left)] if left.issuperset(group))
        waiting += [([*tiling, group], left - {*group}) for group in fitting]
    return found


def _other_pairs(
    boards: Boards, values: int, complete: list[Group], strict: bool
) -> tuple[Pairs, Pairs]:
    """Returns the further rivals, and the pairs that are undecided."""
    (count, cells), agreed = boards.shape, agreements(boards)
    is_open = ~_pairs_in(complete, cells) & ~np.eye(cells, dtype=bool)
    chance = np.full((cells, cells), 1 / values)
    if complete and (is_open & (agreed <= count * chance / 5)).any():
        chance = np.minimum(chance, _least_chances(complete, cells, values)) / _SOURCE_BIAS
    is_rare = is_open & (chance > 0) & (agreed <= (0 if strict else count * chance / 5))
    is_rule = is_rare.copy()
    is_rule[is_rare] = bdtr(agreed[is_rare], count, chance[is_rare]) <= RISK / math.comb(cells, 2)
    # Wrong boards touch all rules about alike, so a pair that stands out is none.
    usual = np.median(agreed[is_rule]) if is_rule.any() else 0
    is_rare &= agreed <= (usual + 4 * math.sqrt(usual + 0.5) if is_rule.any() else 0)
    return is_rare & is_rule, is_rare & ~is_rule


def _least_chances(groups: list[Group], cells: int, values: int) -> Float[np.ndarray, "cell cell"]:
    """A lower bound on how often two cells would agree, if these groups were all the rules.

    One value stands once in each group. Its placements are drawn by sequential importance sampling.
    The bound is 0 where the groups imply that two cells differ, and 1 where they say nothing.
    """
    rng, is_rival = np.random.default_rng(0), _pairs_in(groups, cells)
    is_placed, weights = np.zeros((_PLACEMENTS, cells), bool), np.ones(_PLACEMENTS)
    is_free = ~is_placed
    for group in map(np.array, sorted(groups, key=_evenly_spaced_first)):
        rows = np.flatnonzero((weights > 0) & ~is_placed[:, group].any(1))
        free = is_free[np.ix_(rows, group)]
        cell = group[(rng.random(free.shape) * free).argmax(1)]
        weights[rows] *= free.sum(1)
        weights /= weights.max() or 1
        is_placed[rows, cell] = True
        is_free[rows] &= ~is_rival[cell]
    placed, weights = is_placed[weights > 0].astype(np.float32), weights[weights > 0]
    boards = weights.sum() ** 2 / max((weights**2).sum(), 1) / values  # That the sample is worth.
    if boards < 10 * values:
        return np.ones((cells, cells))
    together = (placed.T * (weights / weights.sum()).astype(np.float32)) @ placed * values * boards
    least = np.maximum(np.sqrt(together) - 1.25, 0) ** 2 / boards  # Less 2.5 standard errors.
    return np.where(np.outer(is_rival.any(0), is_rival.any(0)), least, 1)


def _distinct(boards: Boards) -> Boards:
    """A copy is no more evidence. The order is sorted, so that the file's order does not matter."""
    rows = np.unique(np.ascontiguousarray(boards).view(f"V{boards.shape[1]}"))
    return rows.view(np.uint8).reshape(-1, boards.shape[1])


def _relabelled(boards: Boards, values: int) -> Boards:
    """Numbers the values in order of appearance, since renaming them changes no agreement."""
    firsts = np.stack([(boards == value).argmax(1) for value in range(1, values + 1)], axis=1)
    is_held = np.take_along_axis(boards, firsts, 1) == np.arange(1, values + 1)
    ranks = np.where(is_held, firsts, boards.shape[1]).argsort(1).argsort(1).astype(np.uint8)
    return np.take_along_axis(ranks + 1, boards - 1, 1)


def _obey(boards: Boards, groups: list[Group]) -> Bool[np.ndarray, " board"]:
    obey = np.ones(len(boards), bool)
    for group in groups:
        held = np.bitwise_or.reduce(np.uint32(1) << (boards[:, group] - 1), axis=1)
        obey &= np.bitwise_count(held) == len(group)
    return obey


def _pairs_in(groups: list[Group], cells: int) -> Pairs:
    pairs = np.zeros((cells, cells), bool)
    for group in filter(None, groups):
        pairs[np.ix_(group, group)] = True
    return pairs & ~np.eye(cells, dtype=bool)


def _steps(group: Group) -> set[int]:
    """The gaps between its cells' numbers, of which a regular shape has few."""
    return {after - before for before, after in itertools.pairwise(group)}


def _evenly_spaced_first(group: Group) -> tuple[int, float, Group]:
    """On a grid that gives rows, columns, then boxes, which is how plain Sudoku is recognised."""
    steps = _steps(group)
    return -len(group), min(steps) if len(steps) == 1 else math.inf, group
