"""Recovers a Kakuro's grid from its sums, since a rules file holds no geometry.

Two sums that share a cell run in different directions, and a sum's cells lie side by side. That
fixes the shape of each connected piece. The cells' numbers, which usually go row by row, tell
across from down, and where the pieces lie among each other.
"""

import collections
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rmdc.boards.layouts import shapes
from rmdc.boards.layouts.shapes import Layout, Shape, Square
from rmdc.kernels.rules import Rule, Sum

MAX_CELLS = 2500
MAX_PIECES = 32
Runs = Sequence[Sequence[int]]


class _Piece(NamedTuple):
    squares: dict[int, Square]  # Of each cell.
    is_across: dict[int, bool]  # Of each run.

    def transposed(self) -> "_Piece":
        squares = {cell: (y, x) for cell, (x, y) in self.squares.items()}
        return _Piece(squares, {run: not across for run, across in self.is_across.items()})


def kakuro(cells: int, values: int, rules: Sequence[Rule]) -> Layout | None:
    """Returns the crossword that has these sums as its runs, if there is one."""
    sums = {i: rule for i, rule in enumerate(rules) if isinstance(rule, Sum) and rule.cells}
    scopes = {frozenset(rule.cells) for rule in sums.values()}
    others = (rule for index, rule in enumerate(rules) if index not in sums)
    if cells > MAX_CELLS or any(frozenset(getattr(r, "cells", ())) not in scopes for r in others):
        return None
    stated = [rule.cells for rule in sums.values()]
    pieces = _pieces(cells, [sorted(run) for run in stated]) or _pieces(cells, stated)
    if not pieces or len(pieces) > MAX_PIECES:
        return None
    placed = pieces[0].squares
    for piece in pieces[1:]:
        placed = _joined(placed, piece.squares)
    left, top = np.min(list(placed.values()), axis=0).tolist()
    squares = [(placed[cell][0] - left + 1, placed[cell][1] - top + 1) for cell in range(cells)]
    width, height = (np.max(squares, axis=0) + 1).tolist()
    if width * height > 16 * cells:  # A long staircase is mostly black.
        return None

    black = sorted(set(itertools.product(range(width), range(height))) - set(squares))
    is_across = {run: across for piece in pieces for run, across in piece.is_across.items()}
    drawn = [Shape("block", "".join(shapes.box(x, y) for x, y in black))]
    for run, (index, rule) in enumerate(sums.items()):
        x, y = min(squares[cell] for cell in rule.cells)
        x, y, dx, dy = (x - 1, y, 0.72, 0.44) if is_across[run] else (x, y - 1, 0.3, 0.86)
        drawn.append(Shape("block", shapes.line((x, y), (x + 1, y + 1))))
        drawn.append(Shape("total", str(rule.equals), index, shapes.point(x + dx, y + dy)))
        drawn.append(Shape("ring", shapes.outline((squares[c] for c in rule.cells), 0.08), index))
    drawn.sort(key=lambda shape: shape.style != "block")
    names, tags = shapes.named_squares([(x - 1, y - 1) for x, y in squares])
    return Layout("grid", (width, height), squares, names, tags, rules, drawn)


def _pieces(cells: int, runs: Runs) -> list[_Piece] | None:
    crossing = collections.defaultdict(list)
    for run, members in enumerate(runs):
        for cell in members:
            crossing[cell].append(run)
    if len(crossing) < cells or max(map(len, crossing.values())) != 2:
        return None
    pieces: list[_Piece] = []
    seen: set[int] = set()
    for cell in range(cells):
        if cell not in seen:
            if not (piece := _piece_at(cell, runs, crossing)):
                return None
            pieces.append(min(piece, piece.transposed(), key=lambda p: _disorder(p.squares)))
            seen.update(piece.squares)
    return pieces


def _piece_at(start: int, runs: Runs, crossing: dict[int, list[int]]) -> _Piece | None:
    """Walks from run to crossing run. It gives up where they contradict each other."""
    squares, is_across = {start: (0, 0)}, {crossing[start][0]: True}
    waiting = [(crossing[start][0], start)]
    for run, known in waiting:
        (x, y), first = squares[known], runs[run].index(known)
        for step, cell in enumerate(runs[run], -first):
            square = (x + step, y) if is_across[run] else (x, y + step)
            if squares.setdefault(cell, square) != square:
                return None
            for other in set(crossing[cell]) - {run}:
                if other not in is_across:
                    waiting.append((other, cell))
                if is_across.setdefault(other, not is_across[run]) == is_across[run]:
                    return None
    # Cells that touch would be read as one run, so they must be one.
    taken = set(squares.values())
    touches = sum(((x + 1, y) in taken) + ((x, y + 1) in taken) for x, y in taken)
    is_clear = len(taken) == len(squares) and touches == sum(len(runs[r]) - 1 for r in is_across)
    return _Piece(squares, is_across) if is_clear else None


def _disorder(squares: dict[int, Square]) -> int:
    """How often the next cell comes earlier in reading order."""
    order = [squares[cell][::-1] for cell in sorted(squares)]
    return sum(before > after for before, after in itertools.pairwise(order))


def _joined(placed: dict[int, Square], piece: dict[int, Square]) -> dict[int, Square]:
    """Adds a piece where it touches no other, best keeps the reading order, and is compact."""
    old, new = np.array(list(placed.values())), np.array(list(piece.values()))
    near = old[:, None] + [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]
    touching = set(map(tuple, (near.reshape(-1, 1, 2) - new).reshape(-1, 2).tolist()))
    # Its first cell follows an older one, in the same row or in one of the next two.
    row = placed[max(cell for cell in placed if cell < min(piece))][1] - piece[min(piece)][1]
    first, last = old.min(0) - new.max(0) - 2, old.max(0) - new.min(0) + 2
    shifts = itertools.product(range(first[0], last[0] + 1), range(row, row + 3))
    cells = [*placed, *piece]
    order = np.argsort(cells)

    def cost(shift: Square) -> tuple[int, int, int]:
        x, y = np.concatenate([old, new + shift])[order].T
        width, height = np.ptp(x) + 1, np.ptp(y) + 1
        return (np.diff(y * width + x) < 0).sum(), width * height, shift[1]

    dx, dy = min((shift for shift in shifts if shift not in touching), key=cost)
    return placed | {cell: (x + dx, y + dy) for cell, (x, y) in piece.items()}
