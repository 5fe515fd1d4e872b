"""Works out from a problem's rules alone how to draw it. Importing this needs no JAX."""

import dataclasses
import math
from collections.abc import Sequence

from rmdc.boards.layouts import graphs, grids, kakuro, shapes
from rmdc.boards.layouts.shapes import Layout, Shape
from rmdc.boards.violations import OnCandidates
from rmdc.kernels.problem import Problem
from rmdc.kernels.rules import AtLeastOne, Rule, rules_of

MAX_TILES = 5000  # More rules than this are counted and listed, and not drawn.


def layout_of(problem: Problem) -> Layout:
    """Returns the first layout that fits the problem. Cells in rows fit any."""
    cells, values, rules = problem.cells, problem.values, problem.rules
    if not rules and problem.is_all_different:
        rules = rules_of(problem)
    for layout in _formula, kakuro.kakuro, grids.grid, grids.queens, graphs.graph:
        if found := layout(cells, values, rules):
            break
    else:  # These cells count from 0, as in a rules file.
        numbers = [str(cell) for cell in range(cells)]
        found = _in_rows([f"cell {number}" for number in numbers], numbers, rules, "rule")
    return dataclasses.replace(found, symbols=found.symbols[:values])


def _formula(cells: int, values: int, rules: Sequence[Rule]) -> Layout | None:
    """Variables count from 1, as in a DIMACS file."""
    are_clauses = [isinstance(rule, AtLeastOne) for rule in rules]
    if values != 2 or not any(are_clauses) or not all(isinstance(r, OnCandidates) for r in rules):
        return None
    tags = [f"x{cell + 1}" for cell in range(cells)]
    found = _in_rows(tags, tags, rules, "clause" if all(are_clauses) else "rule")
    return dataclasses.replace(found, kind="formula", symbols="FT")


def _in_rows(names: list[str], labels: list[str], rules: Sequence[Rule], noun: str) -> Layout:
    """Puts the labelled cells in rows, and under them a small tile for each rule."""
    width = min(max(10, 5 * math.ceil(math.sqrt(len(names)) / 4)), 25)
    places = [(cell % width, cell // width) for cell in range(len(names))]
    drawn = [
        Shape("tag", label, at=shapes.point(x + 0.95, y + 0.94))
        for label, (x, y) in zip(labels, places, strict=True)
    ]
    height: float = places[-1][1] + 1
    if 0 < len(rules) <= MAX_TILES:
        drawn.append(Shape("heading", f"{noun}s, in order", at=shapes.point(0, height + 0.6)))
        side, top = 0.4, height + 0.8
        for index in range(len(rules)):
            row, column = divmod(index, round(width / side))
            tile = shapes.box(column * side, top + row * side, 0.8 * side, 0.8 * side)
            drawn.append(Shape("tile", tile, index))
        height = top + (row + 1) * side
    return Layout("plain", (width, height), places, names, names, rules, drawn, noun=noun)
