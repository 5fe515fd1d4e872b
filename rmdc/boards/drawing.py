"""Draws a failed board as SVG: clues in black, the model's values in blue, broken rules in red."""

import collections
import html
import textwrap
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Bool

from rmdc.boards import Board, Boards, layouts, violations
from rmdc.boards.layouts import shapes
from rmdc.boards.layouts.shapes import UNIT, Layout
from rmdc.data_gen.instances import Instance, of_boards
from rmdc.kernels.problem import Problem

DRAWN = 4
MAX_CELLS = 1024
MOST_NAMED = 5  # Broken rules that are given in words.
_CELL, _NARROWEST, _WIDEST, _LINE = 34, 250, 530, 15  # In pixels.
_STYLE = """
svg {
  --paper: #fff; --ink: #1d232b; --quiet: #667080; --line: #d9dce1; --commit: #0a8560;
  --retreat: #d03a2f; --conflict: #dd9416; font: 11px sans-serif;
}
.cell { stroke: #bbb; stroke-width: .7; }
circle.clash { stroke: var(--retreat); stroke-width: 5; }
.value { fill: #0060a8; font-size: 21px; text-anchor: middle; }
.value.clue { fill: var(--ink); font-weight: bold; }
.caption { font-weight: bold; }
.fault { fill: #b3261e; }
"""
Solved = Bool[np.ndarray, " board"]


def failures(puzzles: Boards, boards: Boards, solved: Solved, problem: Problem) -> list[str]:
    """Draws the first few unsolved boards of one problem. Each may have its own groups."""
    end = np.flatnonzero(~solved)[:DRAWN].max(initial=-1) + 1
    return failures_of(of_boards(puzzles[:end], problem), boards, solved[:end])


def failures_of(
    instances: Sequence[Instance], boards: Sequence[Board] | Boards, solved: Solved
) -> list[str]:
    """Draws the first few unsolved boards, where each has a problem of its own.

    Args:
      instances: Each board's rules, clues and name.
      boards: The answers. Whatever follows a problem's own cells is ignored.
      solved: Which answers are right.
    """
    unsolved = np.flatnonzero(np.logical_not(solved)).tolist()
    small = [i for i in unsolved if instances[i].problem.cells <= MAX_CELLS]
    drawings = []
    for i in small[:DRAWN]:
        problem, puzzle, _, name = instances[i]
        board = np.asarray(boards[i])[: problem.cells]
        drawings.append(svg(problem, puzzle, board, name or f"example {i + 1}"))
    return drawings


def svg(problem: Problem, puzzle: Board, board: Board, name: str) -> str:
    """Draws one board in its problem's layout, above a list of the rules that it breaks."""
    layout = layouts.layout_of(problem)
    board = np.where(board <= problem.values, board, 0)  # Padding may have offered more values.
    (states,), (blamed,) = violations.find(layout.rules, board[None], problem.values)
    changed = (puzzle > 0) & (board != puzzle)
    grounds, values = _cells(layout, puzzle, board, blamed | changed)
    rules = f'<g class="shapes">{"".join(_shapes(layout, states))}</g>'
    layers = [rules, *grounds] if layout.kind == "graph" else [*grounds, rules]

    cell = min(max(_CELL, _NARROWEST / layout.size[0]), _WIDEST / layout.size[0])
    width, top = round(layout.size[0] * cell) + 4, round(layout.size[1] * cell) + 6
    lines = [
        (style, line)
        for style, text in _caption(layout, name, states, board, changed)
        for line in textwrap.wrap(text, width // 7, max_lines=2, placeholder=" …")
    ]
    caption = (
        f'<text class="{style}" x="2" y="{top + _LINE * number}">{html.escape(line)}</text>'
        for number, (style, line) in enumerate(lines, 1)
    )
    height = top + _LINE * len(lines) + 6
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}"><style>{_STYLE}{shapes.STYLE}</style>'
        f'<g transform="translate(2 2) scale({cell / UNIT:.4g})">{"".join(layers + values)}</g>'
        f"{''.join(caption)}</svg>"
    )


def _cells(
    layout: Layout, puzzle: Board, board: Board, is_wrong: Bool[np.ndarray, " cell"]
) -> tuple[list[str], list[str]]:
    """Each cell's ground, and each filled cell's value."""
    grounds, values = [], []
    for cell, ((x, y), value) in enumerate(zip(layout.places, board.tolist(), strict=True)):
        style = "cell clash" if is_wrong[cell] else "cell"
        fill = "#f6bdb8" if is_wrong[cell] else "#fff" if value else "#e6e9ee"
        symbol, width = layout.symbols[value - 1], 1.0
        if layout.kind == "queens":
            x, symbol, width = (value - 1, "♛", 1) if value else (0, "", layout.size[0])
        across, down = shapes.point(x + 0.5, y + 0.5)
        if layout.kind == "graph":
            fill = layout.colours[value - 1] if value else fill
            ground = f'circle cx="{across:g}" cy="{down:g}" r="{UNIT / 2 - 2:g}"'
        else:
            ground = f'path d="{shapes.box(x, y, width)}"'
        grounds.append(f'<{ground} class="{style}" fill="{fill}"/>')
        if value:
            ink = "value clue" if puzzle[cell] else "value"
            values.append(f'<text class="{ink}" x="{across:g}" y="{down + 8:g}">{symbol}</text>')
    return grounds, values


def _shapes(layout: Layout, states: np.ndarray) -> Iterator[str]:
    """Paths that look alike are joined, since a graph has thousands. Broken ones go on top."""
    paths, texts = collections.defaultdict(list), []
    for style, content, rule, at in layout.shapes:
        state = shapes.STATES[violations.OPEN if rule == shapes.NO_RULE else states[rule]]
        if at:
            place = f'x="{at[0]:g}" y="{at[1]:g}"'
            texts.append(f'<text class="{style} {state}" {place}>{html.escape(content)}</text>')
        else:
            paths[style, state].append(content)
    for style, state in sorted(paths, key=lambda look: look[1] == "broken"):
        yield f'<path class="{style} {state}" d="{"".join(paths[style, state])}"/>'
    yield from texts


def _caption(
    layout: Layout, name: str, states: np.ndarray, board: Board, changed: np.ndarray
) -> Iterator[tuple[str, str]]:
    broken = np.flatnonzero(states == violations.BROKEN).tolist()
    counts = [f"{len(broken):,} of {len(states):,} {layout.noun}s broken"] if len(states) else []
    counts += [f"{(board == 0).sum()} blank"] if not board.all() else []
    counts += [f"{changed.sum()} of the clues changed"] if changed.any() else []
    # XML cannot hold control characters at all.
    yield "caption", "".join(each if each.isprintable() else " " for each in name[:200])
    yield "counts", ", ".join(counts)
    yield from (("fault", layout.in_words(index)) for index in broken[:MOST_NAMED])
    if len(broken) > MOST_NAMED:
        yield "fault", f"and {len(broken) - MOST_NAMED:,} more"
