"""Plain local searches, in Python, as baselines. Neither stops until it has a solution."""

import random

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.kernels.clauses import Formula
from rmdc.kernels.rules import AtLeastOne

NOISE = 0.567  # The usual setting for random 3-SAT.


def applies_to(instance: Instance) -> bool:
    """Returns whether this is a formula or a graph, without clues."""
    problem = instance.problem
    is_graph = problem.is_all_different and problem.groups.shape[-1] == 2
    is_formula = problem.values == 2 and {type(rule) for rule in problem.rules} == {AtLeastOne}
    return (is_graph or is_formula) and not instance.puzzle.any()


def solve(instance: Instance, seed: int) -> np.ndarray:
    """Runs WalkSAT on a formula, or TabuCol on a graph."""
    search = _tabucol if instance.problem.is_all_different else _walksat
    return np.array(search(instance, random.Random(seed)), np.uint8)


def _walksat(instance: Instance, rng: random.Random) -> list[int]:
    """In a random broken clause, flips a variable that breaks nothing, or else least or any."""
    count, clauses = instance.problem.cells, list(Formula(instance.problem, instance.puzzle))
    holders: list[list[int]] = [[] for _ in range(2 * count + 1)]  # Indexed by a signed literal.
    for index, clause in enumerate(clauses):
        for literal in clause:
            holders[literal].append(index)
    true = {rng.choice((-1, 1)) * variable for variable in range(1, count + 1)}
    support = [len(true.intersection(clause)) for clause in clauses]
    broken = [index for index, each in enumerate(support) if not each]
    while broken:
        clause = clauses[rng.choice(broken)]
        costs = [[support[index] for index in holders[-each]].count(1) for each in clause]
        is_random = min(costs) > 0 and rng.random() < NOISE
        best = [each for each, cost in zip(clause, costs, strict=True) if cost == min(costs)]
        literal = rng.choice(clause if is_random else best)
        true ^= {literal, -literal}
        for index in holders[literal]:
            support[index] += 1
            if support[index] == 1:
                broken.remove(index)
        for index in holders[-literal]:
            support[index] -= 1
            if not support[index]:
                broken.append(index)
    return [1 + (variable in true) for variable in range(1, count + 1)]


def _tabucol(instance: Instance, rng: random.Random) -> list[int]:
    """Makes the best recolouring of a node in conflict, and forbids its undoing for a while."""
    nodes, colours, edges = instance.problem.cells, instance.problem.values, instance.problem.groups
    ends = np.unique(np.vstack([edges, edges[:, ::-1]]), axis=0)
    ends = ends[(ends >= 0).all(-1)]
    neighbours = np.split(ends[:, 1], np.searchsorted(ends[:, 0], np.arange(1, nodes)))
    colour, every = np.array(rng.choices(range(colours), k=nodes)), np.arange(nodes)
    near = np.array([np.bincount(colour[each], minlength=colours) for each in neighbours])
    tabu_until, step, fewest = np.zeros((nodes, colours), int), 0, len(ends)
    while len(stuck := np.flatnonzero(own := near[every, colour])):
        conflicts, step = own.sum() // 2, step + 1
        fewest, changes = min(fewest, conflicts), near[stuck] - own[stuck, None]
        changes[(tabu_until[stuck] > step) & (conflicts + changes >= fewest)] = nodes
        changes[np.arange(len(stuck)), colour[stuck]] = nodes + 1
        row, new = divmod(rng.choice(np.flatnonzero(changes == changes.min()).tolist()), colours)
        node, old = stuck[row], colour[stuck[row]]
        tabu_until[node, old] = step + rng.randint(1, 10) + 0.6 * len(stuck)
        near[neighbours[node], old] -= 1
        near[neighbours[node], new] += 1
        colour[node] = new
    return (colour + 1).tolist()
