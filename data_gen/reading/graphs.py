"""Graphs to colour, in the DIMACS format: `p edge NODES EDGES`, then `e U V` for each edge.

`rmdc generate` adds the comments `c colours N`, `c clues BOARD` and `c solution BOARD`.
"""

import logging
import re

from rmdc.data_gen.reading import symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.source import Line, Source, is_ignored
from rmdc.errors import InputError
from rmdc.kernels.problem import MAX_VALUES, all_different

MAX_NODES = 10_000
_SIZES = re.compile(r"\s*p\s+[a-z]+\s+([0-9]{1,9})\s+([0-9]{1,12})\s*", re.IGNORECASE)
_EDGE = re.compile(r"\s*e\s+([0-9]{1,9})\s+([0-9]{1,9})(\s+\S+)?\s*", re.IGNORECASE)
_NOTE = re.compile(r"c (colours(?= [0-9]{1,9}\s*$)|clues|solution) ([0-9A-W.]+)\s*")
_SKIPPED = re.compile(r"\s*(c.*|n\s.*|)", re.IGNORECASE)  # Comments, and the weights of nodes.


def matches(source: Source) -> bool:
    has_graph_line = any(_SIZES.fullmatch(t) or _EDGE.fullmatch(t) for _, t in source.head)
    return has_graph_line or source.name.lower().endswith(".col")


def read(source: Source, colours: int | None, solutions: bool = False) -> Batch:
    """Reads a graph as one puzzle, which is to give neighbours different colours."""
    nodes, edges, notes = _parse(source)
    noted = int(notes["colours"].text) if "colours" in notes else None
    colours = noted if colours is None else colours
    if colours is None:
        raise InputError(f"{source.name} is a graph; say how many colours it gets with --colours")
    if not 1 <= colours <= MAX_VALUES:
        raise InputError(f"--colours must be from 1 to {MAX_VALUES}, got {colours}")
    problem = all_different(nodes, colours, edges)

    def board(name: str) -> list[bytes] | None:
        if name not in notes:
            return None
        if fault := symbols.fault(notes[name].text, problem):
            raise source.error(notes[name].number, f"the board of `c {name}` {fault}")
        return [symbols.decode(notes[name].text)]

    solution = board("solution") if solutions and colours == noted else None
    clues = board("clues") or [bytes(nodes)]
    return Batch.from_bytes(problem, clues, [1], solution)._replace(file=source.name)


def _parse(source: Source) -> tuple[int, list[tuple[int, int]], dict[str, Line]]:
    notes = {}
    nodes = declared = listed = sizes_line = 0
    edges: set[tuple[int, int]] = set()
    for number, text in source.lines():
        if sizes_line and (edge := _EDGE.fullmatch(text)):
            low, high = sorted((int(edge[1]), int(edge[2])))
            if not 1 <= low <= high <= nodes:
                found = f"got {edge[1]} and {edge[2]}"
                raise source.error(number, f"an edge joins two nodes from 1 to {nodes}, {found}")
            edges.add((low - 1, high - 1))
            listed += 1
        elif not sizes_line and (sizes := _SIZES.fullmatch(text)):
            nodes, declared, sizes_line = int(sizes[1]), int(sizes[2]), number
            if not 1 <= nodes <= MAX_NODES:
                raise source.error(number, f"a graph has 1 to {MAX_NODES:,} nodes, got {nodes:,}")
        elif note := _NOTE.fullmatch(text):
            notes[note[1]] = Line(number, note[2])
        elif not (_SKIPPED.fullmatch(text) or is_ignored(text)):
            expected = "`e U V`" if sizes_line else "`p edge NODES EDGES`"
            raise source.error(number, f"expected {expected}, got {symbols.quoted(text.strip())}")
    if not sizes_line:
        raise InputError(f"{source.name} has no line `p edge NODES EDGES`")
    # Published files count an edge once or twice, and list it once or twice.
    if declared not in (listed, len(edges), 2 * len(edges)):
        raise source.error(sizes_line, f"{declared} edges are announced, but {listed} follow")
    if loops := sorted(low + 1 for low, high in edges if low == high):
        warning = "%s: left out %d loop(s), the first at node %d, which cannot differ from itself."
        logging.getLogger(__name__).warning(warning, source.name, len(loops), loops[0])
    return nodes, sorted(edge for edge in edges if edge[0] != edge[1]), notes
