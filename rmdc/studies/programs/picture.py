"""Pictures of a graph. Steps run down the page, and a node's inputs stand to its right."""

import warnings
from collections import defaultdict
from typing import Any

from rmdc.data_gen.programs.graph import DATA, EXECUTION, MOTIFS, Graph
from rmdc.errors import InputError
from rmdc.evidence.tables import printable

MOST_DRAWN = 512  # Nodes, and edges.
_FILLS = ("#c9c9c9", "#f5eea0", "#f3c98b", "#e8c0d7", "#a8dfcd", "#b5dcf3")
_CELL_INCHES = (1.75, 0.5)
_HALF_WIDTH, _HALF_HEIGHT = 0.38, 0.32  # Of a box, in cells.
_ARROW: Any = dict(arrowstyle="-|>", mutation_scale=9, shrinkA=0, shrinkB=0, color="#333333")
_LONGEST_SIDE = 8000  # Pixels.


def as_text(graph: Graph) -> str:
    """A line for each node, indented under the node that uses it, with the edges that leave it."""
    leaving = defaultdict(list)
    for source, target, kind, index in graph.edges:
        leaving[source].append(f"input {index} of {target}" if kind == DATA else f"then {target}")
    places = _places(graph)
    return "".join(
        f"{node:>3} {'  ' * places[node][0]}{MOTIFS[motif]} {_label(graph, node, 40)}".rstrip()
        + (f"  ({', '.join(leaving[node])})\n" if leaving[node] else "\n")
        for node, motif in enumerate(graph.motifs)
    )


def as_image(graph: Graph, format: str) -> bytes:
    """`format` is svg or png. EXECUTION edges are solid, and DATA edges dashed."""
    if max(len(graph), len(graph.edges)) > MOST_DRAWN:
        raise InputError(f"a picture holds {MOST_DRAWN} nodes and edges; use --format=text")
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.patches import FancyArrowPatch, Rectangle

    from rmdc.evidence.charts import PLAIN_STYLE, saved

    places = _places(graph)
    columns, rows = (max(along) + 1 for along in zip(*places.values(), strict=True))
    size = columns * _CELL_INCHES[0], rows * _CELL_INCHES[1]
    with matplotlib.rc_context(PLAIN_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, dpi=min(110, _LONGEST_SIDE / max(size)))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5))
        axes.set_axis_off()
        for node, motif in enumerate(graph.motifs):
            x, y = places[node]
            corner = x - _HALF_WIDTH, y - _HALF_HEIGHT
            box = Rectangle(corner, 2 * _HALF_WIDTH, 2 * _HALF_HEIGHT, facecolor=_FILLS[motif])
            axes.add_artist(box)
            words = f"{node} {MOTIFS[motif]}\n{_label(graph, node, 20)}".strip()
            axes.text(x, y, words, ha="center", va="center", size=8)
        for source, target, kind, _ in graph.edges:
            (start, end), style = _arrow(places[source], places[target], kind)
            axes.add_artist(FancyArrowPatch(start, end, **_ARROW, **style))
        return saved(figure, format)


def _arrow(source: tuple[int, int], target: tuple[int, int], kind: int) -> tuple[Any, Any]:
    (x, y), (to_x, to_y) = source, target
    if kind == EXECUTION:
        return ((x, y + _HALF_HEIGHT), (to_x, to_y - _HALF_HEIGHT)), dict(lw=1.5)
    start, dashed = (x - _HALF_WIDTH, y), dict(lw=0.8, ls="--")
    if y == to_y:
        return (start, (to_x + _HALF_WIDTH, to_y)), dashed
    elbow = dict(connectionstyle="angle,angleA=0,angleB=90")
    return (start, (to_x + 0.75 * _HALF_WIDTH, to_y + _HALF_HEIGHT)), dashed | elbow


def _label(graph: Graph, node: int, width: int) -> str:
    if not graph.operations:
        return ""
    label = printable(f"{graph.operations[node]} {graph.literals[node] or ''}".strip())
    return label if len(label) <= width else label[: width - 1] + "…"


def _places(graph: Graph) -> dict[int, tuple[int, int]]:
    """Each node's column and row, from a depth-first walk, so any graph can be drawn."""
    below = defaultdict(list)
    for source, target, kind, _ in sorted(graph.edges, key=lambda e: (e.kind != DATA, e.index)):
        if kind == DATA:
            below[target].append((source, 1))
        else:
            below[source].append((target, 0))
    places: dict[int, tuple[int, int]] = {}
    waiting = [(node, 0) for node in reversed(range(len(graph)))]
    row, last_column = -1, 0
    while waiting:
        node, column = waiting.pop()
        if node not in places:
            row += column <= last_column  # A first input shares its user's row.
            places[node], last_column = (column, row), column
            waiting += [(other, column + step) for other, step in reversed(below[node])]
    return places
