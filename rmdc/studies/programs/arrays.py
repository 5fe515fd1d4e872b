"""Program graphs as padded arrays: a matrix of edges, or each node's link to an earlier one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rmdc.data_gen.programs.graph import CHAINING, DATA, EXECUTION, NONE, PAD, Edge, Graph
from rmdc.errors import InputError

Motifs = Int[np.ndarray, "*graphs nodes"]
Matrix = Int[np.ndarray, "*graphs nodes nodes"]


class Arrays(NamedTuple):
    """`edges` holds each edge's kind at [source, target], and `index` its index, up to 127."""

    motifs: Motifs
    edges: Matrix
    index: Matrix  # type: ignore[assignment]  # It hides tuple.index.


def to_arrays(graphs: Sequence[Graph], size: int) -> Arrays:
    motifs = np.full((len(graphs), size), PAD, np.int8)
    edges, index = np.zeros((2, len(graphs), size, size), np.int8)
    for row, graph in enumerate(graphs):
        motifs[row, : len(graph)] = graph.motifs
        if graph.edges:
            source, target, kind, rank = map(np.array, zip(*graph.edges, strict=True))
            edges[row, source, target] = kind
            index[row, source, target] = np.minimum(rank, 127)
    return Arrays(motifs, edges, index)


def from_arrays(motifs: Motifs, edges: Matrix, index: Matrix | None = None) -> Graph:
    """One graph, without its padding. With no `index`, inputs are numbered in node order."""
    size = np.count_nonzero(np.asarray(motifs) != PAD)
    edges = np.asarray(edges)[:size, :size]
    index = number_inputs(edges) if index is None else np.asarray(index)
    source, target = np.nonzero(edges)
    rows = np.stack([source, target, edges[source, target], index[source, target]], axis=1)
    in_order = rows[np.argsort(np.maximum(source, target), kind="stable")]
    return Graph(tuple(map(int, motifs[:size])), tuple(map(Edge._make, in_order.tolist())))


def number_inputs(edges: Matrix) -> Matrix:
    """Ranks each node's DATA inputs, and its EXECUTION outputs, in node order."""
    data, execution = edges == DATA, edges == EXECUTION
    inputs = np.cumsum(data, axis=-2, dtype=np.int16) - 1
    outputs = np.cumsum(execution, axis=-1, dtype=np.int16) - 1
    return inputs * data + outputs * execution


def previous_node(motifs: Motifs) -> Matrix:
    """The trivial rule: each node is the first child of the node before it."""
    edges = np.zeros((*motifs.shape, motifs.shape[-1]), np.int8)
    later = np.arange(1, motifs.shape[-1])
    is_real, is_chained = motifs[..., 1:] != PAD, np.isin(motifs[..., :-1], CHAINING)
    edges[..., later - 1, later] = np.where(is_real & is_chained, EXECUTION, NONE)
    edges[..., later, later - 1] = np.where(is_real & ~is_chained, DATA, NONE)
    return edges


class Tree(NamedTuple):
    """A link is an EXECUTION edge from the parent, or a DATA edge to it."""

    motifs: tuple[int, ...]
    parents: tuple[int, ...]
    kinds: tuple[int, ...]

    @classmethod
    def of(cls, graph: Graph) -> "Tree":
        links = sorted(
            (edge.target, edge.source, edge.kind)
            if edge.kind == EXECUTION
            else (edge.source, edge.target, edge.kind)
            for edge in graph.edges
        )
        children = [child for child, parent, _ in links if parent < child]
        if children != [*range(1, len(graph))] or len(links) >= len(graph):
            raise InputError(f"{graph.file}, line {graph.line}: not a tree in preorder")
        _, parents, kinds = zip((0, 0, NONE), *links, strict=True)
        return cls(graph.motifs, parents, kinds)


def padded(trees: Sequence[Tree], size: int) -> dict[str, Int[np.ndarray, "batch node"]]:
    arrays = np.zeros((3, len(trees), size), np.int32)
    arrays[0] = PAD
    for row, tree in enumerate(trees):
        arrays[:, row, : len(tree.motifs)] = tree
    return dict(zip(Tree._fields, arrays, strict=True))


def directed(
    links: Float[np.ndarray, "*batch child parent kind"],
) -> Float[np.ndarray, "*batch source target kind"]:
    return np.stack([links[..., EXECUTION - 1].swapaxes(-1, -2), links[..., DATA - 1]], -1)
