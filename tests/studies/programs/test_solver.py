import contextlib
import dataclasses
import itertools

import numpy as np
import pytest

from rmdc.data_gen.programs import curriculum
from rmdc.data_gen.programs.graph import BOUNDARY, CHAINING, MESSAGE, PAD, STATE
from rmdc.data_gen.programs.tree import Tree, to_graph
from rmdc.errors import InputError
from rmdc.studies.programs import arrays, fitting, laws, solver
from rmdc.studies.programs.interpreter import operations
from tests.data_gen.programs.samples import PYTHON, graph, graphs

GRAPHS = [curriculum.generate(0, index) for index in range(24)]
MOTIFS, EDGES, _ = arrays.to_arrays(GRAPHS, 128)


def forests(motifs):
    if not motifs:
        yield ()
    for cut in range(1, len(motifs) + 1):
        for below, rest in itertools.product(forests(motifs[1:cut]), forests(motifs[cut:])):
            yield (Tree(motifs[0], "", below), *rest)


def every_lawful_tree(motifs):
    """Through the extractor's own flattening, which adds a node where a tree would break a law."""
    graphs = (to_graph(Tree(motifs[0], "", below)) for below in forests(motifs[1:]))
    return [graph for graph in graphs if graph.motifs == motifs and not laws.broken_laws(graph)]


def weight(graph, scores):
    return sum(scores[source, target, kind - 1] for source, target, kind, _ in graph.edges)


def test_exact_finds_the_heaviest_of_all_trees():
    rng, solvable = np.random.default_rng(0), 0
    bills = np.full((200, 8), PAD)
    for bill in bills:
        size = rng.integers(1, 9)
        bill[:size] = rng.choice([*range(PAD), STATE, MESSAGE, MESSAGE], size)
        bill[0] = BOUNDARY if rng.random() < 0.9 else bill[0]
    scores = rng.normal(size=(200, 8, 8, 2))
    for bill, weights, edges in zip(bills, scores, solver.solve(bills, scores), strict=True):
        found = arrays.from_arrays(bill, edges)
        trees = every_lawful_tree(found.motifs) if bill[0] in CHAINING else []
        if trees:
            assert found.edges == max(trees, key=lambda tree: weight(tree, weights)).edges
        else:
            assert not edges.any()
        solvable += len(trees) > 1
    assert solvable > 30


@pytest.mark.parametrize("method", solver.SOLVERS)
def test_true_scores_give_the_true_graph(method):
    scores = np.stack([EDGES == 1, EDGES == 2], -1) - 0.5
    assert (solver.solve(MOTIFS, scores, method) == EDGES).all()


@pytest.mark.parametrize("scale", [0, 1, np.inf, np.nan])
def test_exact_is_lawful_whatever_the_scores(scale):
    scores = scale * np.random.default_rng(0).normal(size=(*EDGES.shape, 2))
    assert laws.lawful(MOTIFS, solver.solve(MOTIFS, scores)).all()


def test_greedy_mends_arities_and_cycles_but_not_all():
    scores = np.random.default_rng(0).normal(-2, size=(*EDGES.shape, 2))
    repaired = map(arrays.from_arrays, MOTIFS, solver.solve(MOTIFS, scores, "greedy"))
    assert {law for graph in repaired for law in laws.broken_laws(graph)} == {3, 5, 6}


@pytest.mark.parametrize("body", ["[[], [a], []]", "if a: return\n pass; pass", "a[b], [c], d"])
def test_fitting_finds_the_heaviest_tree_that_can_be_run(body):
    bill, fitting_trees = graph(f"def f():\n {body}"), []
    for tree in every_lawful_tree(bill.motifs):
        with contextlib.suppress(InputError):
            operations.runnable(candidate := dataclasses.replace(bill, edges=tree.edges))
            fitting_trees.append(candidate)
    assert len(fitting_trees) > 1
    for scores in np.random.default_rng(0).normal(size=(20, len(bill), len(bill), 2)):
        weights = {(s, t, kind + 1): score for (s, t, kind), score in np.ndenumerate(scores)}
        best = max(fitting_trees, key=lambda tree: weight(tree, scores))
        assert fitting.best_fitting(bill, weights) == best


def test_fitting_gives_back_real_functions():
    for function in (*graphs(PYTHON), *GRAPHS[:5]):
        assert fitting.best_fitting(function, {e[:3]: 1 for e in function.edges}) == function
    assert fitting.best_fitting(graph("def f(): import os"), {}) is None
