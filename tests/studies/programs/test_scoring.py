"""The measures, against sets of edges, brute force, SciPy and networkx."""

import itertools

import networkx as nx
import numpy as np
import pytest

from rmdc.data_gen.programs import curriculum
from rmdc.data_gen.programs.graph import DATA, EXECUTION, Edge, Graph
from rmdc.errors import InputError
from rmdc.studies.programs import arrays, data, models, scoring
from rmdc.studies.programs import links as linking
from rmdc.studies.programs.arrays import Tree, padded

GRAPHS = [curriculum.generate(0, index, 16) for index in range(20)]
MOTIFS, TRUTH, _ = arrays.to_arrays(GRAPHS, 16)
BATCH = padded([*map(Tree.of, GRAPHS)], 16)


@pytest.fixture(scope="module")
def links():
    return np.asarray(models.true_links(BATCH))


def edge_set(matrix):
    return {(s, t, matrix[s, t]) for s, t in zip(*np.nonzero(matrix), strict=True)}


def test_links_give_back_the_graph_with_or_without_a_solver(links):
    np.testing.assert_array_equal(scoring.drawn_edges(links), TRUTH)
    for method in ("exact", "greedy"):
        np.testing.assert_array_equal(scoring.solved_edges(MOTIFS, links, method), TRUTH)


@pytest.mark.parametrize("edges", [[(0, 1)], [(0, 1), (2, 1)], [(0, 1), (1, 2), (2, 0)]])
def test_a_graph_that_is_no_tree_in_preorder_is_refused(edges):
    graph = Graph((0, 5, 5), tuple(Edge(*ends, EXECUTION, 0) for ends in edges), file="a.py")
    with pytest.raises(InputError, match=r"a\.py.*not a tree"):
        Tree.of(graph)


def test_f1_and_jaccard_agree_with_sets():
    rng = np.random.default_rng(0)
    guesses = np.where(rng.random(TRUTH.shape) < 0.2, rng.integers(3, size=TRUTH.shape), TRUTH)
    guesses[0] = 0
    pairs = [*zip(map(edge_set, guesses), map(edge_set, TRUTH), strict=True)]
    f1 = [2 * len(a & b) / (len(a) + len(b)) for a, b in pairs]
    np.testing.assert_allclose(scoring.typed_f1(guesses, TRUTH), f1)
    np.testing.assert_allclose(
        scoring.jaccard(guesses, TRUTH), [len(a & b) / len(a | b) for a, b in pairs]
    )


def test_the_random_baseline_is_the_mean_of_random_graphs():
    size, rng = len(GRAPHS[0]), np.random.default_rng(0)
    pairs, truth = ~np.eye(size, dtype=bool), TRUTH[0, :size, :size]
    drawn = np.zeros((5000, size, size), int)
    drawn[:, pairs] = rng.permuted(np.tile(truth[pairs], (5000, 1)), axis=1)
    expected = scoring.random_f1(MOTIFS, TRUTH)[0]
    assert scoring.typed_f1(drawn, truth).mean() == pytest.approx(expected, abs=0.005)


def test_the_order_blind_ceiling_is_the_best_of_all_graphs_over_all_relabellings():
    motifs, truth = np.array([[0, 5, 5, 5]]), np.zeros((4, 4), int)
    truth[0, 1] = truth[1, 2] = truth[2, 3] = EXECUTION
    orders = [[0, *order] for order in itertools.permutations([1, 2, 3])]
    relabelled = np.stack([truth[np.ix_(order, order)] for order in orders])
    guesses = np.zeros((2**12, 1, 4, 4), int)
    guesses[:, 0, ~np.eye(4, dtype=bool)] = [*itertools.product((0, EXECUTION), repeat=12)]
    best = scoring.typed_f1(guesses, relabelled).mean(1).max()
    assert scoring.order_blind_ceiling(motifs, truth[None]) == pytest.approx(best)


def test_degrees_are_those_of_the_directed_graph(links):
    expected = [(TRUTH > 0).sum(1), (TRUTH > 0).sum(2)]
    np.testing.assert_array_equal(data.true_degrees(BATCH), expected)
    np.testing.assert_array_equal([linking.in_degrees(links), linking.out_degrees(links)], expected)


def test_cyclicity_agrees_with_networkx():
    matrices = (np.random.default_rng(0).random((100, 4, 4)) < 0.3) & ~np.eye(4, dtype=bool)
    has_cycle = [not nx.is_directed_acyclic_graph(nx.DiGraph(each)) for each in matrices]
    assert 10 < sum(has_cycle) < 90
    np.testing.assert_array_equal(linking.cyclicity(matrices.astype(float)) > 1e-4, has_cycle)


def test_penalties_spare_true_and_empty_graphs_but_not_full_ones(links):
    for matrix, is_spared in ((links, True), (0 * links, True), (0 * links + 0.5, False)):
        for name, value in linking.penalties(matrix, MOTIFS).items():
            assert (value < 1e-6) == is_spared, name


def test_a_bias_pushes_just_the_edges_that_would_make_up_a_lack():
    empty, wanted = np.zeros((1, 3, 3, 2), np.float32), np.float32([[[0, 1, 0]]] * 2)
    count, inward, outward = (
        scoring.drawn_edges(np.asarray(linking.bias(empty, np.array([3]), wanted, strengths)))[0]
        for strengths in np.eye(3)
    )
    assert count.all()
    assert (inward > 0).tolist() == (outward > 0).T.tolist() == [[False, True, False]] * 3


def test_tallies_count_the_links_that_a_pair_would_cross():
    parents = np.random.default_rng(0).integers(np.arange(1, 9))
    links = np.zeros((1, 9, 9, 2), np.float32)
    links[0, np.arange(1, 9), parents, DATA - 1] = 1
    earlier, later = linking.earlier_tallies(links)[0, ..., -1], linking.later_crossings(links)[0]
    drawn = [*enumerate(parents, 1)]
    for parent, child in itertools.combinations(range(9), 2):
        assert earlier[child, parent] == sum(p < parent < c < child for c, p in drawn)
        assert later[child, parent] == sum(parent < p < child < c for c, p in drawn)
