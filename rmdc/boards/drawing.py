"""Draws a failed board as SVG: clues in black, the model's values in blue, clashes on red."""

import math

import numpy as np
from jaxtyping import Bool, Int32

from rmdc.boards import Board, Boards
from rmdc.data_gen.reading.symbols import SYMBOLS
from rmdc.kernels.problem import PADDING, Problem

DRAWN = 4
MAX_CELLS = 1024
_CELL = 24
Groups = Int32[np.ndarray, "group member"]


def failures(
    puzzles: Boards,
    boards: Boards,
    solved: Bool[np.ndarray, " board"],
    problem: Problem,
) -> list[str]:
    """Draws the first few unsolved boards. Each may have its own `problem.groups`."""
    groups = np.broadcast_to(problem.groups, (len(boards), *problem.groups.shape[-2:]))
    rows = np.flatnonzero(~solved)[: DRAWN if problem.cells <= MAX_CELLS else 0]
    return [svg(puzzles[i], boards[i], groups[i], f"example {i + 1}") for i in rows]


def svg(puzzle: Board, board: Board, groups: Groups, name: str) -> str:
    """Draws one board, with its cells row by row in a square, whatever the problem."""
    members = [group[group != PADDING] for group in groups]
    side = math.isqrt(len(board) - 1) + 1
    clashing = clashes(board, members) | ((puzzle > 0) & (board != puzzle))
    parts = []
    for cell, value in enumerate(board.tolist()):
        y, x = (_CELL * index for index in divmod(cell, side))
        fill = "#f6bdb8" if clashing[cell] else "#fff" if value else "#e6e9ee"
        ink = 'font-weight="bold"' if puzzle[cell] else 'fill="#0060a8"'
        parts.append(f'<path d="M{x} {y}h{_CELL}v{_CELL}H{x}z" fill="{fill}" stroke="#bbb"/>')
        if value:
            parts.append(f'<text x="{x + _CELL // 2}" y="{y + 17}" {ink}>{SYMBOLS[value]}</text>')
    caption = f"{name}: {clashing.sum()} clashing, {(board == 0).sum()} blank"
    width, height = max(side * _CELL, 200) + 4, side * _CELL + 24
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="-2 -2 {width} {height}" font-family="sans-serif">'
        f'<g font-size="15" text-anchor="middle">{"".join(parts)}</g>'
        f'<path d="{_walls(members, side, len(board))}" stroke="#222" stroke-width="2" '
        f'stroke-linecap="square"/><text y="{height - 7}" font-size="11">{caption}</text></svg>'
    )


def clashes(board: Board, members: list[np.ndarray]) -> Bool[np.ndarray, " cell"]:
    """Returns which cells share their value with another member of a group."""
    found = np.zeros(len(board), bool)
    for cells in members:
        values = board[cells]
        found[cells] |= (values > 0) & ((values[:, None] == values).sum(1) > 1)
    return found


def _walls(members: list[np.ndarray], side: int, count: int) -> str:
    """The outlines of the groups that are regions: whole, joined, and neither row nor column."""
    walls = []
    for cells in members:
        inside = {divmod(cell, side) for cell in cells.tolist()}
        joins = sum(((y + 1, x) in inside) + ((y, x + 1) in inside) for y, x in inside)
        is_line = 1 in (len({y for y, _ in inside}), len({x for _, x in inside}))
        if is_line or len(inside) ** 2 != count or joins < len(inside) - 1:
            continue
        for y, x in sorted(inside):
            for step in (0, 1):
                if (y + 2 * step - 1, x) not in inside:
                    walls.append(f"M{x * _CELL} {(y + step) * _CELL}h{_CELL}")
                if (y, x + 2 * step - 1) not in inside:
                    walls.append(f"M{(x + step) * _CELL} {y * _CELL}v{_CELL}")
    return "".join(dict.fromkeys(walls))
