import re

import jax
import numpy as np
import pytest

from rmdc import kernels
from rmdc.errors import InputError
from rmdc.kernels import AllDifferent, AtMostOne, Less, Sum, Table, host, problem_of
from rmdc.kernels.buckets import bucket_of, padded
from rmdc.kernels.links import Links, links_of
from tests.kernels import random_rules


def as_groups_only(problem):
    return problem.with_groups(problem.groups)


def test_counts_and_checks_agree_with_brute_force():
    solvable = 0
    for seed in range(400):
        problem = random_rules.problem(seed)
        boards = random_rules.every_board(problem)
        is_solution = random_rules.are_solutions(problem, boards)
        solvable += is_solution.any()
        assert (host.check(boards, problem=problem) == is_solution).all(), problem.rules
        assert (host.check(boards, problem=as_groups_only(problem)) == is_solution).all()
        clues = boards[seed % len(boards)] * (np.arange(problem.cells) < seed % 3)
        wanted = is_solution & ((boards == clues) | (clues == 0)).all(-1)
        for reference_rule in (False, True):
            found = host.solve(clues, 10**6, problem=problem, reference_rule=reference_rule)
            assert found.count == wanted.sum(), problem.rules
            assert host.check(found.solution, clues, problem=problem) == wanted.any()
    assert 150 < solvable < 350


def test_a_weighted_sum_agrees_with_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(200):
        cells, values = rng.integers(1, 5, 2)
        pairs = rng.integers((0, 1), (cells, values + 1), (rng.integers(9), 2)).tolist()
        weights, least = rng.integers(-4, 7, len(pairs)), rng.integers(-4, 8)
        bounds = [(least, None), (None, least), (least, least + rng.integers(3))][rng.integers(3)]
        problem = problem_of(cells, values, [kernels.WeightedSum(pairs, weights, *bounds)])
        boards = random_rules.every_board(problem)
        totals = [
            sum(w for (c, v), w in zip(pairs, weights, strict=True) if b[c] == v) for b in boards
        ]
        is_right = np.clip(totals, *bounds) == totals
        for each in (problem, as_groups_only(problem)):
            assert (host.check(boards, problem=each) == is_right).all(), problem.rules
        assert host.solve(boards[0] * 0, 999, problem=problem).count == is_right.sum()


@pytest.fixture(scope="module")
def batch():
    """Many problems of one shape, so that XLA compiles each op once."""
    problems = [random_rules.problem(seed, cells=4, values=4) for seed in range(60)]
    bucket = bucket_of(problems)._replace(values=4)
    wide = [padded(problem, bucket) for problem in problems]
    together = wide[0].problem.with_groups(np.stack([each.problem.table for each in wide]))
    rng = np.random.default_rng(0)
    clues = rng.integers(1, 5, (60, 4)) * (rng.random((60, 4)) < 0.2)
    return (
        problems,
        clues,
        together,
        np.stack([w.board(c) for w, c in zip(wide, clues, strict=True)]),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("legal_sets", {}),
        ("propagate", {}),
        ("propagate", {"hidden_singles": False}),
        ("solve", {"limit": 300, "reference_rule": True}),
    ],
)
def test_the_back_ends_agree(batch, op, options):
    _, _, problem, boards = batch
    native, xla = (
        getattr(kernels, op)(boards, problem=problem, implementation=name, **options)
        for name in ("native", "xla")
    )
    jax.tree.map(np.testing.assert_array_equal, native, xla)


def test_padding_to_a_bucket_keeps_every_count(batch):
    problems, clues, together, boards = batch
    own = [host.solve(c, 300, problem=p).count for p, c in zip(problems, clues, strict=True)]
    assert host.solve(boards, 300, problem=together).count.tolist() == own
    assert len(set(map(int, own))) > 10


@pytest.mark.slow
def test_xla_keeps_hidden_cells_out_of_its_answers():
    problem = problem_of(4, 3, [Sum(range(4), 8), Table([0, 1], [(1, 2), (2, 2), (3, 1), (3, 3)])])
    boards = random_rules.every_board(problem)
    is_solution = random_rules.are_solutions(problem, boards)
    on_xla = {"problem": problem, "implementation": "xla"}
    assert problem.hidden and (kernels.check(boards, **on_xla) == is_solution).all()
    solved = kernels.solve(np.zeros(4, int), 99, **on_xla)
    assert solved.count == is_solution.sum()
    assert solved.solution.tolist() in boards[is_solution].tolist()


def test_all_different_is_one_case_of_groups_of_candidates():
    plain = kernels.all_different(9, 4, [(0, 1, 2, 3), (3, 4, 5), (5, 6, 7, 0), (8, 1, 4, 6)])
    linked = kernels.Problem(links_of(plain.groups, 4), 9, 4)
    rng = np.random.default_rng(0)
    boards = rng.integers(1, 5, (200, 9)) * (rng.random((200, 9)) < 0.3)
    results = (host.solve(boards, 50, problem=p, reference_rule=True) for p in (plain, linked))
    jax.tree.map(np.testing.assert_array_equal, *results)


def test_rules_that_are_all_different_keep_the_tuned_path():
    rules = [AllDifferent(group) for group in kernels.SUDOKU.groups]
    assert problem_of(81, 9, rules).is_sudoku9


def test_a_sum_with_many_sets_of_values_is_counted():
    problem = problem_of(5, 20, [Sum(range(5), 50, distinct=True)])
    free = np.arange(4, 21)
    wanted = ((free[:, None] + free == 50 - 1 - 3 - 20) & (free[:, None] != free))[:-1, :-1].sum()
    assert host.solve([1, 3, 20, 0, 0], 999, problem=problem).count == wanted > 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: problem_of(2, 2, [Less([0, 1]), Less([0, 2])]), "rule 2 (less): a cell is from"),
        (lambda: problem_of(2, 2, [Table([0], [[3]])]), "a value is from 1 to 2, got 3"),
        (lambda: problem_of(2, 2, [[0, 1]]), "rule 1 must be a Rule"),
        (lambda: Sum([0, 0], 3), "names cell 0 twice"),
        (lambda: Sum([0, 1], 2.5), "expected a whole number, got 2.5"),
        (lambda: Sum([0, 1], 3, "false"), "true or false"),
        (lambda: Table([0, 1], [[1]]), "the row [1]"),
        (lambda: Table([0, 1], [[1, 1]] * 2**20), "at most 1,048,576 entries"),
        (lambda: AtMostOne([[0, 1], [0, 1]]), "names [0, 1] twice"),
        (lambda: problem_of(999, 32, [Sum(range(999), 16_000)]), "more than 4,194,304"),
        (lambda: kernels.Problem(Links(np.array([[4, 3]]), 1), 2, 2), "outside 4 candidates"),
        (lambda: kernels.Problem(Links(np.array([[0, 3], [1, 1]]), 1), 2, 2), "two kinds"),
    ],
)
def test_a_malformed_rule_is_named(make, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make()
