"""Kakuro with no digits given. Its cells are the white squares, row by row.

Random digits almost never have sums with one solution. So local search moves them towards sums that
few boards share, and then changes them wherever a second solution differs.
"""

import functools
import itertools
from collections.abc import Iterable

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.stated.draws import Draws
from rmdc.data_gen.stated.uniqueness import Rivals, differences, instance_of
from rmdc.kernels.rules import Sum

Square = tuple[int, int]

_DIGITS = range(1, 10)
_TOTALS = 46  # A run's clue is numbered `_TOTALS * length + total`.
_BUDGET = 700
_REPAIRS = 60
_SWEEPS = 2


def kakuro(draws: Draws, side: int) -> Instance:
    """Returns a Kakuro of `side` x `side` squares, of which the first row and column are black."""
    while True:
        runs = _layout(draws, side - 1)
        if runs and (found := _repaired(draws, _Fill(draws, runs))):
            return found


def _repaired(draws: Draws, fill: "_Fill") -> Instance | None:
    """Redraws the digits that other solutions change, until there is no other or it gives up."""
    cells = range(len(fill.digits))
    for _ in range(_SWEEPS):
        for cell in draws.shuffled(cells):
            fill.redraw(cell)
    if not all(fill.digits):
        return None
    rivals = Rivals(len(cells), len(_DIGITS), _BUDGET)
    regions = _windows(len(cells))
    rule = functools.cache(lambda run, total: Sum(run, equals=total, distinct=True))
    for _ in range(_REPAIRS):
        rules = [rule(run, clue % _TOTALS) for run, clue in zip(fill.runs, fill.clues, strict=True)]
        if (found := rivals.find(rules, fill.digits, first_within=regions)) == []:
            return instance_of(len(_DIGITS), rules, fill.digits)
        differing = {cell for rival in found or () for cell in differences(fill.digits, rival)}
        unsure = draws.shuffled(sorted(differing) or cells)
        forced = 1 + len(unsure) // 12 if found else 0
        for index, cell in enumerate(unsure):
            fill.redraw(cell, must_change=index < forced)
    return None


def _windows(cells: int) -> np.ndarray | None:
    """Returns overlapping stretches of about 40 cells, as `bool[window, cell]`, on large boards."""
    count = cells // 20
    offsets = np.arange(cells) * count // cells - np.arange(count - 1)[:, None]
    return (offsets == 0) | (offsets == 1) if count > 2 else None


class _Fill:
    """Digits that differ within each run, or 0 where there is none yet."""

    def __init__(self, draws: Draws, runs: list[tuple[int, ...]]) -> None:
        self._draws, self.runs = draws, runs
        self.digits = [0] * (1 + max(map(max, runs)))
        self.clues = [_TOTALS * len(run) for run in runs]
        self._used = [0] * len(runs)
        self._runs_of: list[list[int]] = [[] for _ in self.digits]
        for index, run in enumerate(runs):
            for cell in run:
                self._runs_of[cell].append(index)
        self._crossing = [
            [sum(self._runs_of[cell]) - index for cell in run] for index, run in enumerate(runs)
        ]
        for cell, (across, down) in enumerate(self._runs_of):
            used = self._used[across] | self._used[down]
            self._put(cell, draws.choice([d for d in _DIGITS if not used >> d & 1] or [0]))

    def redraw(self, cell: int, must_change: bool = False) -> None:
        """Draws a cell's digit again, favouring those whose sums have few solutions."""
        (across, down), old = self._runs_of[cell], self.digits[cell]
        used = self._used[across] | self._used[down]
        options = [d for d in _DIGITS if not used >> d & 1 or (d == old and not must_change)]
        if not options:
            return
        sets, overlaps = _statistics()
        clues, weights = self.clues, []
        first = [clues[run] for run in self._crossing[across] if run != down]
        second = [clues[run] for run in self._crossing[down] if run != across]
        for digit in options:
            a, b = clues[across] + digit - old, clues[down] + digit - old
            with_a, with_b = overlaps[a], overlaps[b]
            solutions = sets[a] * sets[b] * with_a[b]
            for clue in first:
                solutions *= with_a[clue]
            for clue in second:
                solutions *= with_b[clue]
            for _ in range(3):  # To the eighth power. `pow` may round otherwise on another machine.
                solutions *= solutions
            weights.append(1 / solutions)
        self._put(cell, options[self._draws.weighted(weights)])

    def _put(self, cell: int, digit: int) -> None:
        old, self.digits[cell] = self.digits[cell], digit
        for run in self._runs_of[cell]:
            self.clues[run] += digit - old
            self._used[run] = self._used[run] & ~(1 << old) | 1 << digit


@functools.cache
def _statistics() -> tuple[list[int], list[list[float]]]:
    """Returns each clue's number of sets, and the chance that two clues agree where they cross.

    The product of all of these estimates a board's number of solutions, up to a constant.
    """
    counts, sets = np.zeros((10 * _TOTALS, 10), np.int64), np.zeros(10 * _TOTALS, np.int64)
    for length in _DIGITS:
        for digits in itertools.combinations(_DIGITS, length):
            counts[_TOTALS * length + sum(digits), digits] += 1
            sets[_TOTALS * length + sum(digits)] += 1
    sizes = np.maximum(counts.sum(1), 1)
    # Only a run with a cell still empty can have no set, or none that agrees with another run.
    overlaps = np.maximum(counts @ counts.T, 1) / np.outer(sizes, sizes)
    return np.maximum(sets, 1).tolist(), overlaps.tolist()


def _layout(draws: Draws, size: int) -> list[tuple[int, ...]] | None:
    """Returns the runs of a connected pattern that a half turn keeps, unless it gets stuck."""
    squares = list(itertools.product(range(size), range(size)))
    white, wanted = set(squares), size * size * draws.between(68, 80) // 100

    def reach(square: Square, down: int, right: int) -> int:
        count, (row, column) = 0, square
        while (row := row + down, column := column + right) in white:
            count += 1
        return count

    def openness(square: Square) -> int:
        across, down = (1 + reach(square, *d) + reach(square, -d[0], -d[1]) for d in _AXES)
        return across * down + 100 * (max(across, down) > len(_DIGITS))

    def blacken(square: Square) -> set[Square]:
        """Also takes the opposite square, and any that would be left in a run of one."""
        taken, pending = set(), [square]
        while pending:
            if (square := pending.pop()) in white:
                white.remove(square)
                taken.add(square)
                row, column = square
                pending.append((size - 1 - row, size - 1 - column))
                for down, right in _STEPS:
                    if (row + 2 * down, column + 2 * right) not in white:
                        pending.append((row + down, column + right))
        return taken

    for _ in range(4 * size * size):
        options = [s for s in (draws.choice(squares) for _ in range(4)) if s in white]
        if not options:
            continue
        square = max(options, key=openness)
        if len(white) <= wanted and openness(square) < 100:
            runs = _runs(white)
            if max(map(len, runs)) <= len(_DIGITS):
                return runs
            continue
        taken = blacken(square)
        if len(taken) > 4 or not is_connected(white):
            white |= taken
    return None


_AXES = ((0, 1), (1, 0))
_STEPS = (*_AXES, (0, -1), (-1, 0))


def is_connected(squares: Iterable[Square]) -> bool:
    """Returns whether there are squares, and a path across their sides joins any two."""
    unseen = set(squares)
    if not unseen:
        return False
    reached = [unseen.pop()]
    for x, y in reached:
        near = unseen & {(x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1)}
        unseen -= near
        reached += near
    return not unseen


def _runs(white: set[Square]) -> list[tuple[int, ...]]:
    """Returns the cells of each run across, and then of each run down."""
    number, runs = {square: cell for cell, square in enumerate(sorted(white))}, []
    for (down, right), (row, column) in itertools.product(_AXES, number):
        if (row - down, column - right) not in white:
            line = ((row + n * down, column + n * right) for n in itertools.count())
            runs.append(tuple(number[s] for s in itertools.takewhile(white.__contains__, line)))
    return runs
