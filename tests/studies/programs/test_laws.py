import random

import networkx as nx
import numpy as np
import pytest

from rmdc.data_gen.programs import curriculum
from rmdc.data_gen.programs.graph import (
    BOUNDARY,
    CONDITION,
    DATA,
    EXECUTION,
    LOOP,
    MESSAGE,
    STATE,
    Edge,
    Graph,
)
from rmdc.studies.programs import arrays, laws


def built(motifs, edges):
    """`0>1` is an EXECUTION edge and `2:1` a DATA edge. A further digit is the index."""
    kinds = {">": EXECUTION, ":": DATA}
    parsed = [Edge(int(e[0]), int(e[2]), kinds[e[1]], int(e[3:] or 0)) for e in edges.split()]
    return Graph(tuple("BQCLSM".index(letter) for letter in motifs), tuple(parsed))


def by_networkx(graph):
    flow, data, whole = nx.MultiDiGraph(), nx.MultiDiGraph(), nx.Graph()
    data.add_nodes_from(range(len(graph)))
    whole.add_nodes_from(data)
    for source, target, kind, index in graph.edges:
        (flow if kind == EXECUTION else data).add_edge(source, target, index=index)
        whole.add_edge(source, target)
    broken = set()
    for node, motif in enumerate(graph.motifs):
        leaving = [i for *_, i in flow.out_edges(node, data="index")] if node in flow else []
        inputs = [i for *_, i in data.in_edges(node, data="index")]
        may_fork = motif in (CONDITION, LOOP)
        if len(leaving) > 1 and not (may_fork and len(set(leaving)) == len(leaving) == 2):
            broken.add(1)
        if not inputs and (may_fork or (motif == STATE and node in flow)):
            broken.add(2)
        if motif == MESSAGE and len(set(inputs)) < len(inputs):
            broken.add(2)
    if not nx.is_connected(whole):
        broken.add(3)
    if not nx.is_directed_acyclic_graph(data):
        broken.add(4)
    if any(all(flow.out_degree(n) for n in {node, *nx.descendants(flow, node)}) for node in flow):
        broken.add(5)
    starts = [n for n in flow if not flow.in_degree(n) and not data.out_degree(n)]
    entries = [node for node in starts if graph.motifs[node] == BOUNDARY]
    control = nx.compose(flow, data.reverse())
    if len(entries) != 1 or not all(nx.has_path(control, entries[0], node) for node in flow):
        broken.add(6)
    return sorted(broken)


@pytest.mark.parametrize(
    ("motifs", "edges", "broken"),
    [
        ("BMS", "0>1 2:1", []),
        ("BCSMM", "0>1 2:1 1>3 1>41", []),
        ("BLSMM", "0>1 2:1 1>3 3>1 1>41", []),
        ("BMM", "0>1 0>21", [1]),
        ("BCSMM", "0>1 2:1 1>3 1>4", [1]),
        ("BCSMMM", "0>1 2:1 1>3 1>41 1>52", [1]),
        ("BC", "0>1", [2]),
        ("BL", "0>1", [2]),
        ("BS", "0>1", [2]),
        ("BMSS", "0>1 2:1 3:1", [2]),
        ("BMS", "0>1", [3]),
        ("BMM", "0>1 2:1 1:2", [4]),
        ("BM", "0>1 1:1", [4]),
        ("BMM", "0>1 1>2 2>1", [5]),
        ("MM", "0>1", [6]),
        ("BBM", "0>2 1>2", [6]),
        ("BMM", "0>2 1>2", [6]),
        ("B", "", [6]),
        ("BMS", "", [3, 6]),
    ],
)
def test_each_law_alone(motifs, edges, broken):
    graph = built(motifs, edges)
    assert laws.broken_laws(graph) == by_networkx(graph) == broken


def test_damaged_graphs_against_networkx():
    rng, seen = random.Random(0), []
    for index in range(1000):
        graph = curriculum.generate(0, index, 14)
        edges = [edge for edge in graph.edges if rng.random() > 0.03]
        for _ in range(rng.randrange(4)):
            ends = rng.choices(range(len(graph)), k=2)
            edges.append(Edge(*ends, rng.choice([EXECUTION, DATA]), rng.randrange(3)))
        damaged = Graph(graph.motifs, tuple(edges))
        assert laws.broken_laws(damaged) == by_networkx(damaged)
        seen += laws.broken_laws(damaged) or [0]
    assert min(np.bincount(seen, minlength=7)) > 20


def test_matrices_keep_the_graph_whatever_the_padding():
    graphs = [curriculum.generate(0, index, 40) for index in range(30)]
    motifs, edges, index = arrays.to_arrays(graphs, 48)
    assert (arrays.number_inputs(edges) == index).all()
    edges[:, 45, 0] = DATA
    assert [g.edges for g in map(arrays.from_arrays, motifs, edges)] == [g.edges for g in graphs]
    assert laws.lawful(motifs, edges).all()
    assert not laws.lawful(motifs, 0 * edges).any()
    assert not laws.lawful(motifs, edges, 0 * index).all()


def test_the_previous_node_rule():
    motifs = arrays.to_arrays([built("BMSQM", "")], 7).motifs[0]
    found = arrays.from_arrays(motifs, arrays.previous_node(motifs))
    assert found == built("BMSQM", "0>1 2:1 3:2 3>4")
