import itertools

import networkx
import numpy as np
import pytest

import rmdc
from rmdc.data_gen import induction, problems
from rmdc.kernels import host
from rmdc.kernels.problem import SUDOKU, all_different, boxes, lines
from tests.data_gen import recovery
from tests.kernels import oracle


def solutions(problem, count, seed=0):
    """Completes boards that have each value once, at random."""
    rng = np.random.default_rng(seed)
    clues = np.r_[1 : problem.values + 1, np.zeros(problem.cells - problem.values)]
    starts = rng.permuted(np.tile(clues.astype(np.uint8), (2 * count, 1)), axis=1)
    found = host.solve(starts, 1, problem=problem, budget=300)
    return found.solution[found.count > 0][:count]


def groups_of(problem):
    return sorted(map(sorted, oracle.groups_of(problem)))


def test_a_dozen_boards_give_sudoku_but_no_trust():
    boards = solutions(SUDOKU, 150)
    few, many = rmdc.learn_rules(boards[:12]), rmdc.learn_rules(boards.reshape(-1, 9, 9))
    assert few.problem.is_sudoku9 and not few.is_trusted
    assert many.problem.is_sudoku9 and many.is_trusted and many.outliers == []


def test_wrong_boards_are_found_and_left_out_unless_all_are_said_to_be_right():
    problem = problems.diagonal(9)
    boards = solutions(problem, 200)
    boards[7, 3] = boards[7, 4]
    boards[50] = solutions(SUDOKU, 1)
    boards[99] = np.random.default_rng(0).integers(1, 10, 81)
    learned = rmdc.learn_rules(boards)
    assert groups_of(learned.problem) == groups_of(problem)
    assert (learned.outliers, learned.is_trusted) == ([8, 51, 100], True)
    assert host.check(boards, problem=rmdc.learn_rules(boards, strict=True).problem).all()


def test_cells_in_any_order_and_a_smaller_group_are_learned():
    order = np.random.default_rng(0).permutation(36)
    groups = [order[group] for group in [*lines(6), *boxes(6), [0, 15, 35]]]
    problem = all_different(36, 6, groups)
    boards = solutions(problem, 600)
    learned = rmdc.learn_rules(boards)
    assert learned.is_trusted and groups_of(learned.problem) == groups_of(problem)
    assert not rmdc.learn_rules(boards[:100]).is_trusted


def test_a_graph_is_learned_from_its_colourings_with_a_few_wrong():
    graph, rng = networkx.petersen_graph(), np.random.default_rng(0)
    problem = all_different(10, 4, graph.edges)
    drawn = rng.integers(1, 5, (30_000, 10), np.uint8)
    boards = np.r_[drawn[host.check(drawn, problem=problem)], drawn[:3]]
    learned = rmdc.learn_rules(boards)
    assert learned.is_trusted and groups_of(learned.problem) == groups_of(problem)
    assert learned.outliers == [len(boards) - 2, len(boards) - 1, len(boards)]


@pytest.mark.slow
def test_a_jigsaws_rare_agreements_and_implied_groups_are_no_rules():
    problem = problems.problem_named("jigsaw")
    boards = solutions(problem, 400)
    assert (induction.agreements(boards)[~induction.rivals(problem)] == 0).any()
    assert not recovery.is_exact(problems.latin(9), problem)
    for count in 30, 120, 400:
        learned = rmdc.learn_rules(boards[:count]).problem
        assert recovery.is_exact(learned, problem) and len(learned.groups) == 27


def test_chance_gives_no_rule():
    for seed, count in itertools.product(range(5), (3, 8, 20, 60, 200)):
        boards = np.random.default_rng(seed).integers(1, 5, (count, 16))
        assert not induction.rivals(rmdc.learn_rules(boards, values=4).problem).any()


def test_copies_with_renamed_values_are_no_further_evidence():
    rng, boards = np.random.default_rng(0), solutions(SUDOKU, 20)
    renamed = np.concatenate([np.r_[0, rng.permutation(9) + 1][boards] for _ in range(40)])
    learned = rmdc.learn_rules(renamed)
    assert learned.problem.is_sudoku9 and not learned.is_trusted


@pytest.mark.parametrize("density", [0, 0.2, 0.5, 0.8, 1])
def test_maximal_cliques_agree_with_networkx(density):
    for seed in range(20):
        graph = networkx.gnp_random_graph(1 + seed, density, seed)
        found = induction.maximal_cliques(networkx.to_numpy_array(graph, dtype=bool))
        assert sorted(found) == sorted(map(sorted, networkx.find_cliques(graph)))
