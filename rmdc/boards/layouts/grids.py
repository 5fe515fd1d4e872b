"""Lays out puzzles whose rows and columns are rules, with regions, cages and signs; and queens."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from rmdc.boards.layouts import shapes
from rmdc.boards.layouts.shapes import Layout, Shape, Square
from rmdc.boards.violations import cells_of
from rmdc.data_gen.stated.kakuro import is_connected
from rmdc.kernels.rules import AllDifferent, AtMostOne, ExactlyOne, Less, Rule, Sum, Table

MOST_FILLINGS = 2**20  # A larger cage's table is not searched for an operation.
_INSET = 0.09


def grid(cells: int, values: int, rules: Sequence[Rule]) -> Layout | None:
    """Returns the layout of cells that are numbered row by row, if each line is a rule."""
    on_cells = (rule for rule in rules if isinstance(rule, AllDifferent | Sum | Table))
    width = _width(cells, {frozenset(rule.cells) for rule in on_cells})
    if width is None:
        return None
    height, squares = cells // width, [(cell % width, cell // width) for cell in range(cells)]
    names, tags = shapes.named_squares(squares)
    scopes = [[squares[cell] for cell in cells_of(rule)] for rule in rules]
    wording, groups, drawn = {}, [], []
    for index, (rule, scope) in enumerate(zip(rules, scopes, strict=True)):
        if isinstance(rule, AllDifferent) and (name := _line_name(scope, width, height)):
            wording[index] = f"{name} must not repeat a value"
        elif isinstance(rule, AllDifferent) and len(scope) == values:
            groups.append(index)
        elif isinstance(rule, Less) and is_connected(scope):
            drawn.append(Shape("sign", _sign(low=scope[0], high=scope[1]), index))

    regions = _apart(groups, scopes)
    if len(regions) * values != cells:
        regions = []
    for index in regions:
        wording[index] = f"the region at {tags[min(cells_of(rules[index]))]} must not repeat"
    tinted = sorted({square for index in {*groups} - {*regions} for square in scopes[index]})
    cages = _apart([i for i, rule in enumerate(rules) if isinstance(rule, Sum | Table)], scopes)
    # With no regions, as in KenKen, cages that fill the board take their walls.
    are_walled = not regions and sum(len(scopes[index]) for index in cages) == cells
    walled = [squares, *(scopes[index] for index in (cages if are_walled else regions))]
    drawn.append(Shape("tint", "".join(shapes.box(x, y) for x, y in tinted)))
    drawn.append(Shape("wall", "".join(map(shapes.outline, walled))))
    for index in cages:
        rule, scope = rules[index], scopes[index]
        y, x = min((y, x) for x, y in scope)
        label = str(rule.equals) if isinstance(rule, Sum) else None
        if isinstance(rule, Table) and (label := operation(rule, scope, values)):
            members = shapes.listed([tags[cell] for cell in rule.cells])
            wording[index] = f"{members} must make {label}"
        drawn.append(Shape("ring" if are_walled else "cage", shapes.outline(scope, _INSET), index))
        drawn.append(Shape("label", label or "?", index, shapes.point(x + 0.08, y + 0.26)))
    return Layout("grid", (width, height), squares, names, tags, rules, drawn, wording)


def queens(cells: int, values: int, rules: Sequence[Rule]) -> Layout | None:
    """Returns a chessboard, if a cell is a row, its value a column, and diagonals are rules."""
    if cells != values:
        return None
    lines: list[Rule] = []
    for rule in rules:
        if isinstance(rule, AllDifferent):
            lines += [AtMostOne([(c, v) for c in rule.cells]) for v in range(1, values + 1)]
        else:
            lines.append(rule)
    wording, attacks, slopes = {}, [], set()
    for index, rule in enumerate(lines):
        if isinstance(rule, AtMostOne | ExactlyOne) and len(rule.candidates) > 1:
            (top, first), *_, (bottom, last) = members = sorted(map(tuple, rule.candidates))
            slope = int(np.sign(last - first))
            if any(column - first != slope * (row - top) for row, column in members):
                return None
            slopes.add(slope)
            where = f"on the diagonal from r{top + 1}c{first}" if slope else f"in column {first}"
            wording[index] = f"{rule.key.replace('_', ' ')} queen {where}"
            ends = (first - 0.5, top + 0.5), (last - 0.5, bottom + 0.5)
            attacks.append(Shape("attack", shapes.line(*ends), index))
    if slopes != {-1, 0, 1}:
        return None
    dark = (shapes.box(x, y) for x in range(cells) for y in range(cells) if (x + y) % 2)
    drawn = [Shape("shade", "".join(dark)), Shape("wall", shapes.box(0, 0, cells, cells)), *attacks]
    names, places = [f"row {y + 1}" for y in range(cells)], [(0, y) for y in range(cells)]
    return Layout("queens", (cells, cells), places, names, names, lines, drawn, wording)


def operation(table: Table, scope: Sequence[Square], values: int) -> str | None:
    """Returns a KenKen label, such as "12+", if the table holds just the fillings that make it.

    A table may leave out the fillings that repeat a value in a line. A bare number is one that any
    operation may make.
    """
    count = len(scope)
    if count == 1:
        return ",".join(str(value) for (value,) in sorted(set(map(tuple, table.allowed))))
    if not count or not table.allowed or values**count > MOST_FILLINGS:
        return None
    fillings, results = _results(count, values)
    rows = np.ravel_multi_index(tuple(np.array(table.allowed).T - 1), (values,) * count)
    is_allowed, is_latin = np.zeros(values**count, bool), np.ones(values**count, bool)
    is_allowed[rows] = True
    for i, j in itertools.combinations(range(count), 2):
        if scope[i][0] == scope[j][0] or scope[i][1] == scope[j][1]:
            is_latin &= fillings[i] != fillings[j]
    targets = {sign: result[rows[0]] for sign, result in results.items() if result[rows[0]] > 0}
    makes = {f"{target}{sign}": results[sign] == target for sign, target in targets.items()}
    for target in targets.values():
        makes[str(target)] = np.any([result == target for result in results.values()], axis=0)
    for matters in True, is_latin:
        for label, is_made in makes.items():
            if not ((is_made != is_allowed) & matters).any():
                return label
    return None


@functools.lru_cache(maxsize=4)
def _results(count: int, values: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Every filling of a cage, and what each operation makes of it, which is 0 or less for none."""
    fillings = np.indices((values,) * count, np.int8).reshape(count, -1) + 1
    total, product, most = fillings.sum(0), fillings.prod(0), fillings.max(0).astype(int)
    quotient, remainder = np.divmod(most, product // most)
    return fillings, {
        "+": total,
        "\N{MULTIPLICATION SIGN}": product,
        "\N{MINUS SIGN}": 2 * most - total,
        "\N{DIVISION SIGN}": np.where(remainder, 0, quotient),
    }


def _width(cells: int, scopes: set[frozenset[int]]) -> int | None:
    def lines(width: int) -> Iterator[range]:
        yield from (range(start, start + width) for start in range(0, cells, width))
        yield from (range(start, cells, width) for start in range(width))

    lengths = {len(scope) for scope in scopes if 0 in scope}
    widths = sorted(length for length in lengths if 1 < length < cells and not cells % length)
    return next((w for w in widths if all(frozenset(line) in scopes for line in lines(w))), None)


def _line_name(scope: Sequence[Square], width: int, height: int) -> str | None:
    columns, rows = {x for x, _ in scope}, {y for _, y in scope}
    if (len(columns), len(rows)) == (width, 1):
        return f"row {min(rows) + 1}"
    return f"column {min(columns) + 1}" if (len(columns), len(rows)) == (1, height) else None


def _apart(indices: Sequence[int], scopes: Sequence[Sequence[Square]]) -> list[int]:
    """Of these rules, those that are in one piece and overlap no earlier one."""
    taken: set[Square] = set()
    kept = []
    for index in indices:
        if taken.isdisjoint(scopes[index]) and is_connected(scopes[index]):
            taken.update(scopes[index])
            kept.append(index)
    return kept


def _sign(low: Square, high: Square) -> str:
    """An angle on the border of two cells, which points at the smaller."""
    x, y = (low[0] + high[0] + 1) / 2, (low[1] + high[1] + 1) / 2
    dx, dy = (high[0] - low[0]) * 0.08, (high[1] - low[1]) * 0.08
    arms = [(x + dx + side * dy, y + dy + side * dx) for side in (-1.5, 1.5)]
    return shapes.line(arms[0], (x - dx, y - dy), arms[1])
