"""Problems by name. Importing this needs no JAX."""

import dataclasses
import functools
import math
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from rmdc import imports
from rmdc.data_gen import stated
from rmdc.data_gen.arguments import Arguments
from rmdc.errors import InputError
from rmdc.kernels.problem import (
    MAX_VALUES,
    PADDING,
    Problem,
    all_different,
    box_shape,
    boxes,
    lines,
    sudoku,
)
from rmdc.settings import hint

NAMES = (
    *("sudoku", "sudoku4", "sudoku6", "sudoku16", "sudoku25"),
    *("diagonal", "jigsaw", "latin", "latin12", "colouring"),
)

JIGSAW_REGIONS = """
    AAABBBCCC
    DDABBCCCC
    DDABBECFF
    DDABEECFF
    DAABEEEFF
    DDAHEEIFF
    GGHHEIIFI
    GGGHHHIII
    GGGGHHHII
"""

MAX_NODES = 1000
# Mean degrees a little under those at which large random graphs stop being colourable.
_HARD_DEGREE = {2: 1.0, 3: 4.5, 4: 8.0, 5: 12.5}


def is_file(name: str) -> bool:
    """Returns whether a problem's name is that of a rules file or a formula."""
    return bool(re.search(r"\.(jsonl?|ndjson|cnf)(\.(gz|xz|bz2))?$", name, re.IGNORECASE))


def problem_named(name: str) -> Problem:
    """Returns one of `NAMES`, another size of one, a rules file's, or "module:attribute".

    For "colouring", where each example has its own graph, this has the right shapes and no edges.
    """
    if is_file(name):
        from rmdc.data_gen.reading.rules import problem_in

        return problem_in(name)
    return _named(name)


@functools.cache
def _named(name: str) -> Problem:
    if graphs := graphs_named(name):
        return graphs.template()
    if family := stated.family_named(name):
        raise InputError(
            f"each {family.kind} puzzle brings its own rules, so {name!r} names no fixed set of"
            " them. Give such puzzles in a rules file, which needs no --problem;"
            f" `rmdc generate {family.name}` writes one."
        )
    if ":" in name:
        own = imported(name)
        return own if isinstance(own, Problem) else own.problem
    kind, side = kind_and_side(name)
    if kind == "jigsaw":
        return jigsaw(JIGSAW_REGIONS)
    if kind == "sudoku":
        return sudoku(side)
    return latin(side) if kind == "latin" else diagonal(side)


def kind_and_side(name: str) -> tuple[str, int]:
    """Splits the name of a square board: "latin12" gives ("latin", 12)."""
    match = re.fullmatch(r"(sudoku|diagonal|latin|jigsaw$)([0-9]{0,9})", name.strip().lower())
    if not match:
        names = (*NAMES, *stated.NAMES)
        choices = f" Choose from {', '.join(names)}, or name your own as module:attribute."
        raise InputError(f"no problem {name!r}.{hint(name.lower(), names, cutoff=0.6) or choices}")
    kind, side = match[1], int(match[2] or 9)
    if not 2 <= side <= MAX_VALUES:
        raise InputError(f"{name}: a board's side is 2 to {MAX_VALUES} cells, got {side}")
    if kind != "latin" and box_shape(side)[0] == 1:
        raise InputError(f"{name}: a side of {side} cells does not divide into boxes")
    return kind, side


def latin(side: int = 9) -> Problem:
    """Returns the rules of a Latin square, whose groups are its rows and columns."""
    return all_different(side * side, side, lines(side))


def diagonal(side: int = 9) -> Problem:
    """Returns Sudoku in which both main diagonals are groups too."""
    grid = np.arange(side * side).reshape(side, side)
    diagonals = [grid.diagonal(), grid[:, ::-1].diagonal()]
    return all_different(side * side, side, [*lines(side), *boxes(side), *diagonals])


def jigsaw(regions: str | Iterable[Hashable] | np.ndarray) -> Problem:
    """Returns Sudoku with regions for boxes. `regions` labels each cell, row by row.

    >>> jigsaw("AAAB CABB CCDB CDDD").cells
    16
    """
    cells = list("".join(regions.split())) if isinstance(regions, str) else regions
    labels = np.asarray(cells).ravel()
    side = math.isqrt(labels.size)
    if side * side != labels.size:
        raise InputError(f"a region map needs a square number of cells, got {labels.size}")
    groups = {label: np.flatnonzero(labels == label) for label in dict.fromkeys(labels.tolist())}
    for label, group in groups.items():
        if len(group) != side:
            raise InputError(f"region {label!r} has {len(group)} cells; each needs {side}")
    return all_different(side * side, side, [*lines(side), *groups.values()])


@dataclasses.dataclass(frozen=True)
class Graphs:
    """The size of a family of colouring problems."""

    nodes: int
    colours: int
    edges: int
    clues: int

    def template(self) -> Problem:
        return Problem(np.full((self.edges, 2), PADDING, np.int32), self.nodes, self.colours)


def graphs_named(name: str) -> Graphs | None:
    """Reads "colouring" or "colouring:nodes=60,colours=3,edges=135,clues=2"; else None."""
    kind, _, arguments = name.strip().lower().replace("color", "colour").partition(":")
    if kind != "colouring" or arguments.isidentifier():  # The latter is a user's colouring.py.
        return None
    within = Arguments(name, arguments, fields=("nodes", "colours", "edges", "clues")).number
    nodes = within("nodes", 40, 2, MAX_NODES)
    colours = within("colours", 4, 2, min(nodes, MAX_VALUES))
    class_sizes = np.bincount(np.arange(nodes) % colours)
    most_edges = int(nodes * nodes - (class_sizes**2).sum()) // 2
    degree = _HARD_DEGREE.get(colours, (2 * colours - 1) * math.log(colours) - 2)
    edges = within("edges", min(round(degree * nodes / 2), most_edges), 1, most_edges)
    return Graphs(nodes, colours, edges, within("clues", 0, 0, nodes))


@functools.cache
def imported(path: str) -> Any:
    """Returns the `Problem` or `Family` at "module:attribute". A CPMpy model is translated."""
    from rmdc.data_gen.reading import cpmpy_models

    if cpmpy_models.is_model(found := imports.attribute(path)):
        try:
            return cpmpy_models.from_cpmpy(found)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if not isinstance(getattr(found, "problem", found), Problem):
        raise InputError(f"{path} is a {type(found).__name__}, not a Problem or a Family")
    return found
