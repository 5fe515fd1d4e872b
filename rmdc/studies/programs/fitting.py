"""The heaviest tree in which each operation has the inputs that it takes.

The laws know only motifs. A literal pool says more: `+` has two inputs, and a name has none.
"""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

from rmdc.data_gen.programs.graph import CHAINING, DATA, EXECUTION, Edge, Graph
from rmdc.data_gen.programs.tree import is_step
from rmdc.studies.programs.interpreter.operations import OPERATIONS, may_be_child

Weights = Mapping[tuple[int, int, int], float]  # By source, target and kind. Others weigh 0.

_COUNTED = 4  # No operation tells its fifth child from a later one.


class _Partial(NamedTuple):
    weight: float
    children: tuple[tuple[int, int], ...] = ()  # Each child, and where its own span ends.


def best_fitting(bill: Graph, weights: Weights) -> Graph | None:
    """Returns the heaviest tree, or None if the operations make up no function that can be run."""
    if bill.operations[:1] != ("function",) or not OPERATIONS.keys() >= set(bill.operations):
        return None
    spans: dict[int, dict[int, _Partial]] = {}
    for node in reversed(range(len(bill))):
        spans[node] = _spans_from(node, bill, spans, weights)
    if len(bill) not in spans[0]:
        return None
    edges: dict[int, Edge] = {}
    waiting = [(0, len(bill))]
    for node, end in waiting:
        children = spans[node][end].children
        edges |= {
            child: _edge(bill, node, children[:n], child) for n, (child, _) in enumerate(children)
        }
        waiting += children
    return dataclasses.replace(bill, edges=tuple(edges[child] for child in sorted(edges)))


def _spans_from(
    node: int, bill: Graph, spans: dict[int, dict[int, _Partial]], weights: Weights
) -> dict[int, _Partial]:
    """Returns the node's best children for each place where its span can end."""
    name = bill.operations[node]
    operation = OPERATIONS[name]
    ends: dict[int, _Partial] = {}
    arrivals = {node + 1: [_Partial(0)]}
    for child in range(node + 1, len(bill) + 1):
        best_by_count: dict[int, _Partial] = {}
        for partial in sorted(arrivals.pop(child, [])):
            count = len(partial.children)
            if count >= operation.fewest:
                ends[child] = partial
            if child == len(bill) or count == operation.most:
                continue
            if may_be_child(name, count, bill.operations[child]):
                link = weights.get(_edge(bill, node, partial.children, child)[:3], 0)
                longer = partial._replace(weight=partial.weight + link)
                best_by_count[min(count, _COUNTED)] = max(
                    longer, best_by_count.get(min(count, _COUNTED), longer)
                )
        for weight, children in best_by_count.values():
            for end, below in spans[child].items():
                if bill.motifs[node] not in CHAINING or is_step(bill.motifs[child], below.children):
                    whole = _Partial(weight + below.weight, (*children, (child, end)))
                    arrivals.setdefault(end, []).append(whole)
    return ends


def _edge(bill: Graph, node: int, earlier: tuple[tuple[int, int], ...], child: int) -> Edge:
    if bill.motifs[node] in CHAINING:
        return Edge(earlier[-1][0] if earlier else node, child, EXECUTION, 0)
    return Edge(child, node, DATA, len(earlier))
