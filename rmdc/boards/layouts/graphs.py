"""Lays out a graph to colour: any problem that only asks cells to differ, and is no grid."""

import colorsys
import itertools
import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from rmdc.boards.layouts import shapes
from rmdc.boards.layouts.shapes import Layout, Shape
from rmdc.kernels.rules import AllDifferent, Rule

MAX_NODES = 1024
MAX_EDGES = 20_000
_MOST_TAGGED = 150  # Among more nodes, their numbers are too small to read.
_STEPS = 80
_GOLDEN = (3 - math.sqrt(5)) / 2  # Of a turn. Its multiples are as evenly spread as any can be.


def graph(cells: int, values: int, rules: Sequence[Rule]) -> Layout | None:
    """Returns nodes and edges. Nodes count from 1, as in a DIMACS file."""
    groups = [sorted(rule.cells) for rule in rules if isinstance(rule, AllDifferent)]
    pairs = sum(math.comb(len(group), 2) for group in groups)
    if len(groups) < len(rules) or cells > MAX_NODES or not 0 < pairs <= MAX_EDGES:
        return None
    edges = sorted({edge for group in groups for edge in itertools.combinations(group, 2)})
    centres = _positions(cells, edges)
    centres = (centres - centres.min(0) + 0.8).round(2)
    style = "edge" if len(edges) < 1000 else "faint"
    drawn = [Shape(style, shapes.line(centres[a], centres[b]), i) for i, (a, b) in enumerate(edges)]
    for node, (x, y) in enumerate(centres.tolist() if cells <= _MOST_TAGGED else []):
        drawn.append(Shape("tag", str(node + 1), at=shapes.point(x - 0.38, y - 0.4)))
    names = [f"node {node + 1}" for node in range(cells)]
    width, height = (centres.max(0) + 0.8).tolist()
    return Layout(
        kind="graph",
        size=(width, height),
        places=[(x - 0.5, y - 0.5) for x, y in centres.tolist()],
        names=names,
        tags=names,
        rules=[AllDifferent(edge) for edge in edges],
        shapes=drawn,
        wording={i: f"nodes {a + 1} and {b + 1} must differ" for i, (a, b) in enumerate(edges)},
        colours=[_colour(value) for value in range(values)],
        noun="edge",
    )


def _positions(nodes: int, edges: Sequence[tuple[int, int]]) -> Float[np.ndarray, "node 2"]:
    """Runs Fruchterman and Reingold's springs, and then seats the nodes so that none overlap.

    The seats are a sunflower's, where no three lie in a line for an edge to hide behind.
    """
    from scipy.optimize import linear_sum_assignment  # It takes a while to import.

    count = nodes + min(nodes // 2, 60)
    seats = np.sqrt(np.arange(count) + 0.5) * np.exp(2j * np.pi * _GOLDEN * np.arange(count))
    at, (first, second) = seats[:nodes].astype(np.complex64), np.array(edges).T
    stiffness = nodes / len(edges) / 4
    for heat in np.linspace(math.sqrt(nodes) / 4, 0.02, _STEPS).tolist():
        apart = at[:, None] - at
        force = (apart / (apart.real**2 + apart.imag**2 + 1e-3)).sum(1) - at / 2
        pull = (at[second] - at[first]) * abs(at[second] - at[first]) * stiffness
        np.add.at(force, first, pull)
        np.add.at(force, second, -pull)
        at += force * np.minimum(1, heat / (abs(force) + 1e-9))
    at *= abs(seats).mean() / abs(at).mean()
    taken = seats[linear_sum_assignment(abs(at[:, None] - seats) ** 2)[1]]
    return np.stack([taken.real, taken.imag], axis=-1)


def _colour(value: int) -> str:
    """A pale colour. None is red, which marks a clash."""
    hue = 0.08 + 0.8 * ((0.62 + value * _GOLDEN) % 1)
    shares = colorsys.hls_to_rgb(hue, (0.74, 0.6, 0.86)[value // 5 % 3], 0.7)
    return "#" + bytes(round(255 * share) for share in shares).hex()
