"""Killer Sudoku and KenKen, whose boards are cut into connected cages with a rule for each."""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.stated.draws import Draws
from rmdc.data_gen.stated.squares import latin_square, neighbours, sudoku_board
from rmdc.data_gen.stated.uniqueness import Rivals, differences, instance_of
from rmdc.kernels.problem import boxes, lines
from rmdc.kernels.rules import AllDifferent, Rule, Sum, Table

Cage = tuple[int, ...]

# A style is a weight for each size of cage, from one cell up. Larger cages make harder puzzles.
_KILLER_STYLES = (
    (4, 60, 28, 8),
    (0, 50, 33, 14, 3),
    (0, 35, 42, 18, 4, 1),
    (0, 35, 33, 20, 8, 3, 1),
    (0, 30, 25, 22, 12, 7, 4),
)
_KENKEN_STYLES = ((10, 65, 22, 3), (3, 55, 32, 10), (0, 50, 35, 15), (0, 35, 40, 25))
_BUDGET = 5000
_REPAIRS = 30


def killer(draws: Draws, side: int) -> Instance:
    """Returns a Killer Sudoku with no digits given."""
    style, groups = draws.choice(_KILLER_STYLES), lines(side) + boxes(side)
    # Most second solutions leave a whole band or stack of boxes as it is.
    bands = np.indices((side, side)).reshape(2, 1, -1) // math.isqrt(side)
    regions = np.concatenate(bands != np.arange(math.isqrt(side))[:, None])

    def attempt() -> Instance | None:
        board = sudoku_board(draws, side)

        def rule(cage: Cage) -> Rule:
            return Sum(cage, equals=sum(board[cell] for cell in cage), distinct=True)

        return _caged(draws, board, groups, style, rule, labels=board, regions=regions)

    return next(filter(None, iter(attempt, ...)))


def kenken(draws: Draws, side: int) -> Instance:
    """Returns a KenKen, in which each cage is a table of the values that give its result."""
    style = draws.choice(_KENKEN_STYLES)
    # People write a cage's table both with and without the rows that repeat a value in a line.
    is_pruned = draws.uniform() < 0.5

    def attempt() -> Instance | None:
        board = latin_square(draws, side)

        def rule(cage: Cage) -> Rule:
            rows = _arithmetic(draws, [board[cell] for cell in cage], side)
            for (i, a), (j, b) in itertools.combinations(enumerate(cage), 2) if is_pruned else ():
                if a // side == b // side or a % side == b % side:
                    rows = [row for row in rows if row[i] != row[j]]
            return Table(cage, allowed=rows)

        return _caged(draws, board, lines(side), style, rule, labels=range(len(board)))

    return next(filter(None, iter(attempt, ...)))


def _caged(
    draws: Draws,
    board: list[int],
    groups: list[list[int]],
    style: Sequence[int],
    rule: Callable[[Cage], Rule],
    labels: Sequence[int],
    regions: np.ndarray | None = None,
) -> Instance | None:
    """Cuts a board into cages, and cuts again where a second solution differs, until none does."""
    side, fixed = math.isqrt(len(board)), [AllDifferent(group) for group in groups]
    rivals, loose = Rivals(len(board), side, _BUDGET), set(range(len(board)))
    cages: dict[Cage, Rule] = {}
    for _ in range(_REPAIRS):
        cages |= {cage: rule(cage) for cage in _cut(draws, loose, style, labels)}
        rules = [*fixed, *(cages[cage] for cage in sorted(cages))]
        if (found := rivals.find(rules, board, first_within=regions)) is None:
            break
        if not found:
            return instance_of(side, rules, board)
        loose = set()
        for unsure in sorted((differences(board, rival) for rival in found), key=len):
            if loose.isdisjoint(unsure):
                centre = draws.choice(unsure)
                near = {centre, *neighbours(side)[centre]}
                loose |= {cell for cage in cages if not near.isdisjoint(cage) for cell in cage}
        cages = {cage: own for cage, own in cages.items() if cage[0] not in loose}
    return None


def _cut(
    draws: Draws, cells: Iterable[int], style: Sequence[int], labels: Sequence[int]
) -> list[Cage]:
    """Divides cells into connected cages, in each of which the labels differ."""
    touching, order = neighbours(math.isqrt(len(labels))), draws.shuffled(sorted(cells))
    free = set(order)
    room = {cell: len(free.intersection(touching[cell])) for cell in order}
    cages: list[list[int]] = []

    def fits(cell: int, cage: list[int]) -> bool:
        return len(cage) < len(style) and all(labels[cell] != labels[other] for other in cage)

    while room:
        # Starting where there is least room leaves few cells on their own.
        cage, size = list[int](), 1 + draws.weighted(style)
        options = [min(room, key=room.__getitem__)]
        while options and len(cage) < size:
            cage.append(cell := draws.choice(options))
            del room[cell]
            for other in room.keys() & touching[cell]:
                room[other] -= 1
            options = [n for own in cage for n in touching[own] if n in room and fits(n, cage)]
        is_stranded = len(cage) == 1 < size
        hosts = [c for c in cages if is_stranded and set(c) & set(touching[cell]) and fits(cell, c)]
        if hosts:
            min(hosts, key=len).append(cell)
        else:
            cages.append(cage)
    return [tuple(sorted(cage)) for cage in cages]


def _difference(values: Sequence[int]) -> int:
    return max(values) - min(values)


def _quotient(values: Sequence[int]) -> int:
    return 0 if max(values) % min(values) else max(values) // min(values)


def _arithmetic(draws: Draws, values: list[int], side: int) -> list[tuple[int, ...]]:
    """Picks an operation, and returns all the values that give the same result as these do."""
    weights = (3, 3, 5, 8 * bool(_quotient(values))) if len(values) == 2 else (1, 1)
    operation = _OPERATIONS[draws.weighted(weights)]
    return _by_result(operation, len(values), side)[operation(values)]


_OPERATIONS: tuple[Callable[[Sequence[int]], int], ...] = (sum, math.prod, _difference, _quotient)


@functools.cache
def _by_result(
    operation: Callable[[Sequence[int]], int], size: int, side: int
) -> dict[int, list[tuple[int, ...]]]:
    found = collections.defaultdict(list)
    for row in itertools.product(range(1, side + 1), repeat=size):
        found[operation(row)].append(row)
    return found
