"""A program as a nested tree, and the way to its graph and back."""

from collections import defaultdict
from collections.abc import Iterable, Sized
from typing import Any, NamedTuple

from rmdc.data_gen.programs.graph import (
    CHAINING,
    DATA,
    EXECUTION,
    MESSAGE,
    SEQUENCE,
    STATE,
    Edge,
    Graph,
)
from rmdc.errors import InputError


class Tree(NamedTuple):
    motif: int
    operation: str
    children: tuple["Tree", ...] = ()
    literal: str | None = None


def leaf(operation: str, literal: str | None = None) -> Tree:
    return Tree(STATE, operation, (), literal)


def message(operation: str, *inputs: Tree, literal: str | None = None) -> Tree:
    return Tree(MESSAGE, operation, inputs, literal)


def sequence(steps: Iterable[Tree]) -> Tree:
    return Tree(SEQUENCE, "sequence", tuple(steps))


def to_graph(root: Tree, **origin: Any) -> Graph:
    """`origin` gives the graph's name, file, line and language."""
    nodes: list[Tree] = []
    edges: list[Edge] = []
    last_step: dict[int, int] = {}  # Of each Boundary and Sequence, so far.
    waiting = [(root, 0, 0)]
    while waiting:
        tree, parent, index = waiting.pop()
        node = len(nodes)
        if parent in last_step:
            tree = tree if is_step(tree.motif, tree.children) else message("value", tree)
            edges.append(Edge(last_step[parent], node, EXECUTION, 0))
            last_step[parent] = node
        elif node:
            edges.append(Edge(node, parent, DATA, index))
        if tree.motif in CHAINING:
            last_step[node] = node
        nodes.append(tree)
        waiting += reversed([(child, node, rank) for rank, child in enumerate(tree.children)])
    motifs, operations, _, literals = zip(*nodes, strict=True)
    return Graph(motifs, tuple(edges), operations, literals, **origin)


def from_graph(graph: Graph) -> Tree:
    """Returns the tree of a lawful graph that has its literals. The nodes may be in any order."""
    if not graph.operations:
        raise InputError("the graph has no operations and literals, only motifs")
    inputs, successors = defaultdict(list), {}
    attached: list[int] = []
    for source, target, kind, _ in sorted(graph.edges, key=lambda edge: edge.index):
        attached.append(source if kind == DATA else target)
        if kind == DATA and graph.motifs[target] not in CHAINING:
            inputs[target].append(source)
        elif kind == EXECUTION and source not in successors:
            successors[source] = target
        else:
            raise InputError(f"the edge from node {source} to node {target} has no place in a tree")
    roots = set(range(len(graph))) - set(attached)
    if len(roots) != 1 or len(attached) != len(graph) - 1:
        raise InputError("the graph is not a tree: some node is used twice, or not at all")

    children, order = {}, [*roots]
    for node in order:
        children[node], last = inputs[node], node
        while graph.motifs[node] in CHAINING and last in successors:
            last = successors.pop(last)
            children[node].append(last)
        order += children[node]
    if len(order) < len(graph):
        lost = min(set(range(len(graph))) - set(order))
        raise InputError(f"node {lost} is in no chain that a Boundary or Sequence starts")
    trees: dict[int, Tree] = {}
    for node in reversed(order):
        below = tuple(trees[child] for child in children[node])
        trees[node] = Tree(graph.motifs[node], graph.operations[node], below, graph.literals[node])
    return trees[order[0]]


def is_step(motif: int, children: Sized) -> bool:
    """A step that chained its own children would have two successors, and an executed State is a
    write, which needs an input. The laws forbid both.
    """
    return motif not in CHAINING and (motif != STATE or len(children) > 0)
