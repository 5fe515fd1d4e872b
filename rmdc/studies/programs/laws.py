"""The six laws that a program graph obeys. They accept any edges, such as a model's raw output."""

import graphlib
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Bool

from rmdc.data_gen.programs.graph import (
    BOUNDARY,
    CONDITION,
    EXECUTION,
    LOOP,
    MESSAGE,
    STATE,
    Edge,
    Graph,
)
from rmdc.studies.programs.arrays import Matrix, Motifs, from_arrays

LAWS = {
    1: "at most one EXECUTION edge leaves a node, or two with distinct indices a Condition or Loop",
    2: "a Condition, a Loop and a State write have a DATA input, and a Message's inputs have "
    "distinct indices",
    3: "the graph is connected",
    4: "DATA edges have no cycle",
    5: "every executed node reaches an exit",
    6: "one entry Boundary reaches every executed node",
}


def broken_laws(graph: Graph) -> list[int]:
    """A node is executed if an EXECUTION edge touches it. An executed State is a write, and an
    executed node with no successor is an exit. The entry is a Boundary that starts a chain and is
    no node's input. It reaches the successors, and the inputs, of whatever it reaches.
    """
    nodes = range(len(graph))
    outputs: list[list[Edge]] = [[] for _ in nodes]
    inputs: list[list[Edge]] = [[] for _ in nodes]
    successors, predecessors, operands, users = ([list[int]() for _ in nodes] for _ in range(4))
    for edge in graph.edges:
        if edge.kind == EXECUTION:
            outputs[edge.source].append(edge)
            successors[edge.source].append(edge.target)
            predecessors[edge.target].append(edge.source)
        else:
            inputs[edge.target].append(edge)
            operands[edge.target].append(edge.source)
            users[edge.source].append(edge.target)
    executed = {node for node in nodes if successors[node] or predecessors[node]}
    exits = (node for node in executed if not successors[node])
    entries = [
        node
        for node in executed
        if graph.motifs[node] == BOUNDARY and not predecessors[node] and not users[node]
    ]

    def has_outputs(node: int, motif: int) -> bool:
        return len(outputs[node]) <= 1 + (motif in (CONDITION, LOOP)) and _distinct(outputs[node])

    def has_inputs(node: int, motif: int) -> bool:
        if motif in (CONDITION, LOOP) or (motif == STATE and node in executed):
            return bool(inputs[node])
        return motif != MESSAGE or _distinct(inputs[node])

    holds = (
        all(map(has_outputs, nodes, graph.motifs)),
        all(map(has_inputs, nodes, graph.motifs)),
        len(_reached(nodes[:1], successors, predecessors, operands, users)) == len(graph),
        _is_acyclic(operands),
        executed <= _reached(exits, predecessors),
        len(entries) == 1 and executed <= _reached(entries, successors, operands),
    )
    return [law for law, held in zip(LAWS, holds, strict=True) if not held]


def lawful(
    motifs: Motifs, edges: Matrix, index: Matrix | None = None
) -> Bool[np.ndarray, " graphs"]:
    indices = [None] * len(motifs) if index is None else list(index)
    graphs = map(from_arrays, np.asarray(motifs), np.asarray(edges), indices)
    return np.array([not broken_laws(graph) for graph in graphs], bool)


def _distinct(edges: list[Edge]) -> bool:
    return len(edges) < 2 or len({edge.index for edge in edges}) == len(edges)


def _reached(starts: Iterable[int], *neighbours: Sequence[list[int]]) -> set[int]:
    waiting = list(starts)
    seen = set(waiting)
    while waiting:
        node = waiting.pop()
        for lists in neighbours:
            for other in lists[node]:
                if other not in seen:
                    seen.add(other)
                    waiting.append(other)
    return seen


def _is_acyclic(operands: list[list[int]]) -> bool:
    try:
        graphlib.TopologicalSorter(dict(enumerate(operands))).prepare()
    except graphlib.CycleError:
        return False
    return True
