"""Turns scores for edges into a graph, exactly or by the paper's greedy repair.

The exact solver finds the heaviest lawful tree whose nodes are in preorder, by dynamic programming.
In preorder a node and all that hangs from it are one span, and a node can fill a span in 3 ways:

    inputs  the node, then its DATA inputs one after another
    value   as an input or the root: its inputs, or for a Boundary or Sequence, its chain of steps
    step    in a chain: its inputs, then perhaps the rest of the chain

Each span has a best last cut, so the cost is cubic in the nodes. Without the order the problem is
NP-hard, as it holds the heaviest acyclic subgraph.
"""

import numpy as np
from jaxtyping import Float, Int

from rmdc.data_gen.programs.graph import (
    BOUNDARY,
    CHAINING,
    CONDITION,
    DATA,
    EXECUTION,
    LOOP,
    MESSAGE,
    NONE,
    PAD,
    STATE,
)
from rmdc.errors import InputError
from rmdc.studies.programs.arrays import Matrix, Motifs
from rmdc.studies.programs.settings import SOLVERS


def solve(
    motifs: Motifs, scores: Float[np.ndarray, "graphs nodes nodes 2"], method: str = "exact"
) -> Matrix:
    """`scores[graph, source, target]` weighs an EXECUTION and a DATA edge against no edge.

    "exact" gives the heaviest lawful tree that has the nodes in preorder, or no edges where the
    motifs allow none. "greedy" is the paper's repair, which ignores the order and may break laws.
    Indices follow from `arrays.number_inputs`, which leaves no conflict to settle.
    """
    if method not in SOLVERS:
        raise InputError(f"no solver {method!r}; use {' or '.join(SOLVERS)}")
    motifs, scores = np.asarray(motifs), np.asarray(scores, np.float32)
    edges = np.zeros(scores.shape[:-1], np.int8)
    sizes = np.count_nonzero(motifs != PAD, axis=-1)
    for size in np.unique(sizes[sizes > 0]):
        (rows,) = np.nonzero(sizes == size)
        bills = motifs[rows, :size]
        # A diverged model must still get a graph, and sums must stay finite.
        weights = np.nan_to_num(scores[rows, :size, :size], nan=-1e30).clip(-1e30, 1e30)
        found = best_trees(bills, weights) if method == "exact" else [*map(_repair, bills, weights)]
        edges[rows, :size, :size] = found
    return edges


def _repair(motifs: Motifs, scores: Float[np.ndarray, "nodes nodes 2"]) -> Matrix:
    """Takes edges that score above 0, best first, unless one is an EXECUTION edge too many or
    closes a DATA cycle. Then gives each node that needs an input its best one.
    """
    size = len(motifs)
    edges = np.zeros((size, size), np.int8)
    branches = np.isin(motifs, (CONDITION, LOOP))
    outputs_left = (1 + branches).tolist()
    feeds = [1 << node for node in range(size)]  # The bits of the nodes that a value flows into.

    def add_data(source: int, target: int) -> bool:
        if feeds[target] >> source & 1 or edges[source, target] != NONE:
            return False
        edges[source, target] = DATA
        if not feeds[source] >> target & 1:
            feeds[:] = [bits | feeds[target] if bits >> source & 1 else bits for bits in feeds]
        return True

    best, is_data = scores.max(-1), scores[..., 1] > scores[..., 0]
    sources, targets = np.nonzero(best > 0)
    order = np.argsort(-best[sources, targets], kind="stable")
    for source, target in zip(sources[order].tolist(), targets[order].tolist(), strict=True):
        if is_data[source, target]:
            add_data(source, target)
        elif outputs_left[source] and source != target:
            outputs_left[source] -= 1
            edges[source, target] = EXECUTION

    steps = edges == EXECUTION
    writes = (motifs == STATE) & (steps.any(0) | steps.any(1))
    for node in np.nonzero((branches | writes) & ~(edges == DATA).any(0))[0].tolist():
        for source in np.argsort(-scores[:, node, 1], kind="stable").tolist():
            if add_data(source, node):
                break
    return edges


_NEVER = np.float32(-np.inf)


def best_trees(motifs: Motifs, scores: Float[np.ndarray, "graphs nodes nodes 2"]) -> Matrix:
    """Solves graphs that all have one size, and no padding."""
    count, size = motifs.shape
    chains = np.isin(motifs, CHAINING)
    # Tables are [graph, node, width], where a span of width w has w nodes after its first.
    node, later = np.arange(size)[:, None], np.add.outer(np.arange(size), np.arange(size)) % size
    successor, operand = scores[:, node, later, 0], scores[:, later, node, 1]
    inputs, value, step = np.full((3, count, size, size), _NEVER)
    # These two are [graph, last node, size - 1 - width]: a span's possible last parts are a slice.
    value_to, step_to = np.full((2, count, size, size), _NEVER)
    input_cut, step_cut = np.zeros((2, count, size, size), np.int16)

    inputs[..., 0] = np.where(chains, _NEVER, 0)
    value[..., 0] = value_to[..., -1] = np.where(chains | (motifs >= STATE), 0, _NEVER)
    step[..., 0] = step_to[..., -1] = np.where(motifs == MESSAGE, 0, _NEVER)
    for width in range(1, size):
        first, cuts, rest = slice(size - width), slice(1, width + 1), slice(size - width, size)
        before = inputs[:, first, :width]
        ways = before + operand[:, first, cuts] + value_to[:, width:, rest]
        inputs[:, first, width] = whole = ways.max(-1)
        input_cut[:, first, width] = ways.argmax(-1) + 1

        ways = before + successor[:, first, cuts] + step_to[:, width:, rest]
        ways[..., 0] = np.where(motifs[:, first] == MESSAGE, ways[..., 0], _NEVER)
        followed = ways.max(-1)
        step_cut[:, first, width] = np.where(followed > whole, ways.argmax(-1) + 1, 0)
        step[:, first, width] = step_to[:, width:, -1 - width] = np.maximum(followed, whole)

        chain = successor[:, first, 1] + step[:, 1 : size - width + 1, width - 1]
        value[:, first, width] = np.where(chains[:, first], chain, whole)
        value_to[:, width:, -1 - width] = value[:, first, width]

    edges = np.zeros((count, size, size), np.int8)
    for row in np.nonzero((motifs[:, 0] == BOUNDARY) & (value[:, 0, -1] > _NEVER))[0]:
        _trace(edges[row], chains[row].tolist(), input_cut[row], step_cut[row])
    return edges


def _trace(
    edges: Matrix,
    chains: list[bool],
    input_cut: Int[np.ndarray, "nodes nodes"],
    step_cut: Int[np.ndarray, "nodes nodes"],
) -> None:
    spans = [(0, len(chains) - 1, False)]
    while spans:
        node, width, is_step = spans.pop()
        if not width:
            continue
        cut = 1 if chains[node] else step_cut.item(node, width) * is_step
        if is_chained := cut > 0:
            edges[node, node + cut] = EXECUTION
        else:
            cut = input_cut.item(node, width)
            edges[node + cut, node] = DATA
        spans += [(node, cut - 1, False), (node + cut, width - cut, is_chained)]
