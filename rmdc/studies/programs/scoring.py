"""Typed-F1, and the rules that a model has to beat."""

import numpy as np
from jaxtyping import Float

from rmdc.data_gen.programs.graph import DATA, EXECUTION, MOTIFS, NONE, PAD
from rmdc.studies.programs import solver
from rmdc.studies.programs.arrays import Matrix, Motifs, directed

Scores = Float[np.ndarray, " graphs"]
Weights = Float[np.ndarray, "graphs child parent kind"]


def drawn_edges(links: Weights) -> Matrix:
    """The edges as the model left them."""
    weights = directed(links)
    execution, data = weights[..., EXECUTION - 1], weights[..., DATA - 1]
    kinds = np.where(data > execution, np.int8(DATA), np.int8(EXECUTION))
    return kinds * (np.maximum(data, execution) > 0.5)


def solved_edges(motifs: Motifs, links: Weights, method: str) -> Matrix:
    return solver.solve(motifs, directed(links) - 0.5, method)


def count(edges: Matrix) -> np.ndarray:
    return np.count_nonzero(edges, axis=(-2, -1))


def typed_f1(edges: Matrix, truth: Matrix) -> Scores:
    """An edge is right if its source, target and kind are. An empty graph scores zero."""
    return 2 * count((edges == truth) & (truth != NONE)) / (count(edges) + count(truth)).clip(1)


def jaccard(edges: Matrix, others: Matrix) -> Scores:
    f1 = typed_f1(edges, others)
    return f1 / (2 - f1)


def random_f1(motifs: Motifs, truth: Matrix) -> Scores:
    """The expected score of as many edges of each kind as the truth has, on random pairs."""
    nodes = (motifs != PAD).sum(-1)
    hits = sum(count(truth == kind) ** 2 for kind in (EXECUTION, DATA)) / (nodes * (nodes - 1))
    return hits / count(truth)


def order_blind_ceiling(motifs: Motifs, truth: Matrix) -> Scores:
    """The most that a generator can expect if it cannot tell two nodes of one motif apart.

    To such a generator, all edges with the same two motifs and kind are equally likely to be
    right. It does best to know each class's share of true edges, and to draw the best classes in
    full. That takes more knowledge of the true graph than any model has.
    """
    members = (motifs[..., None] == np.arange(len(MOTIFS))).astype(np.float32)
    sizes = members.sum(1)
    pairs = sizes[:, :, None] * (sizes[:, None, :] - np.eye(len(MOTIFS)))
    by_kind = [members.swapaxes(1, 2) @ (truth == kind) @ members for kind in (EXECUTION, DATA)]
    hits, pairs = np.maximum(*by_kind).reshape(len(motifs), -1), pairs.reshape(len(motifs), -1)
    order = np.argsort(-hits / pairs.clip(1), axis=1)
    hits, pairs = (np.take_along_axis(each, order, 1).cumsum(1) for each in (hits, pairs))
    return (2 * hits / (pairs + count(truth)[:, None])).max(1)
