import functools
import hashlib
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc import kernels
from rmdc.data_gen import SPLITS, splits
from rmdc.data_gen import generate as generating
from rmdc.data_gen.families import Examples, Family, family
from rmdc.data_gen.generate import examples, generate
from rmdc.errors import InputError
from rmdc.kernels import SUDOKU, all_different
from tests.kernels import oracle
from tests.kernels.cases import assert_same

pytestmark = pytest.mark.slow

# Two triangles that share an edge: one colouring, up to relabelling.
KITE = all_different(4, 3, [(0, 1, 2), (1, 2, 3)])


@functools.cache
def sudokus(split="train", seed=0):
    return generate("sudoku", seed, split, 1000)


def reference_guesses(puzzles):
    return np.asarray(kernels.solve(puzzles, reference_rule=True).guesses)


def relabelled(solution):
    names = {}
    return tuple(names.setdefault(value, len(names)) for value in solution)


def test_a_puzzle_has_one_solution_and_no_clue_to_spare():
    for puzzle, solution in zip(*(part[:3] for part in sudokus()[:2]), strict=True):
        count, found, _ = oracle.solve(SUDOKU, puzzle)
        assert (count, list(found)) == (1, solution.tolist())
        fewer = (puzzle * (1 - np.eye(81, dtype=np.uint8)))[puzzle > 0]
        assert all(oracle.solve(SUDOKU, board)[0] == 2 for board in fewer)


def test_the_bytes_never_change():
    """Published numbers name their data by seed. A new digest is a new data set."""
    digest = hashlib.sha256(np.hstack(sudokus("test")[:2]).tobytes()).hexdigest()
    assert digest[:16] == "84b82576b1d25da5"


@pytest.mark.parametrize("split", SPLITS)
def test_a_split_is_unbiased_and_keeps_to_its_fingerprints(split):
    puzzles, solutions, groups = sudokus(split)
    assert groups is None
    assert (puzzles > 0).sum(1).mean() == pytest.approx(24.38, abs=0.12)  # 3.4 standard errors
    assert len(np.unique(solutions, axis=0)) == 1000
    prints = splits.rectangle_fingerprint(solutions)
    assert splits.in_split(prints, SPLITS.index(split)).all()
    others = [other for other in SPLITS if other != split]
    elsewhere = np.concatenate([sudokus(other, seed=1).solutions for other in others])
    assert not np.isin(prints, splits.rectangle_fingerprint(elsewhere)).any()


def test_the_288_small_solutions_are_shared_out_whatever_the_seed():
    drawn = [generate("sudoku4", i, split, 3000) for i, split in enumerate(SPLITS)]
    solutions = [np.unique(part.solutions, axis=0) for part in drawn]
    classes = [set(map(relabelled, part)) for part in solutions]
    assert sum(map(len, solutions)) == 288
    assert sum(map(len, classes)) == len(set.union(*classes)) == 12


def test_an_example_depends_on_its_index_alone_also_under_jit_and_other_flags():
    indices = np.array([999, 3, 3, 500, 0])
    with jax.threefry_partitionable(False), jax.enable_x64(True):
        got = jax.jit(lambda seed, i: examples("sudoku", seed, "train", i))(0, indices)
    assert_same(got[:2], [part[indices] for part in sudokus()[:2]])


def test_seeds_differ_in_all_64_bits():
    boards = [sudokus(seed=seed).solutions for seed in (0, 1, 2**32, 2**64 - 1)]
    assert len(np.unique(np.concatenate(boards), axis=0)) == 4000


def test_chunks_join_up(monkeypatch):
    expected = [part[40:63] for part in sudokus()[:2]]
    monkeypatch.setattr(generating, "_CHUNK", 8)
    assert_same(generate("sudoku", 0, "train", 23, start=40)[:2], expected)
    assert generate("sudoku", 0, "train", 0).puzzles.shape == (0, 81)


@pytest.mark.parametrize("implementation", ["xla", "pallas"])
def test_every_back_end_gives_the_same_bytes(implementation):
    got = generate("sudoku", 0, "test", 8, implementation=implementation)
    assert_same(got[:2], [part[:8] for part in sudokus("test")[:2]])


def test_the_filter_keeps_hard_puzzles_and_replaces_the_rest():
    plain, hard = sudokus().puzzles[:8], generate("sudoku", 0, "train", 8, min_guesses=2).puzzles
    assert min(oracle.solve(SUDOKU, puzzle)[2] for puzzle in hard) >= 2
    passes = reference_guesses(plain) >= 2
    assert 0 < passes.sum() < 8
    assert (plain == hard).all(1).tolist() == passes.tolist()


def test_an_unattainable_filter_is_refused_even_under_jit():
    with pytest.raises(InputError, match="min_guesses=9 is out of reach for sudoku4"):
        jax.jit(lambda i: examples("sudoku4", 0, "train", i, min_guesses=9))(np.arange(4096))


def test_climbing_makes_harder_puzzles_with_the_same_solutions():
    climbed = generate("sudoku", 0, "train", 40, climb=60)
    solved = kernels.solve(climbed.puzzles)
    assert set(solved.count.tolist()) == {1}
    assert_same([solved.solution, climbed.solutions], [sudokus().solutions[:40]] * 2)
    before = reference_guesses(sudokus().puzzles[:40])
    assert reference_guesses(climbed.puzzles).mean() > 3 * before.mean()


@pytest.mark.parametrize("name", ["sudoku6", "sudoku16", "diagonal", "jigsaw", "latin12"])
def test_other_boards_have_one_solution(name):
    problem = family(name).problem
    puzzles, solutions, _ = generate(name, 0, "validation", 2)
    assert all(oracle.check(problem, *pair) for pair in zip(solutions, puzzles, strict=True))
    assert kernels.solve(puzzles, problem=problem).count.tolist() == [1, 1]
    assert (puzzles > 0).mean() < 0.5


def test_a_planted_colouring_is_proper_and_the_edges_do_not_give_it_away():
    puzzles, solutions, edges = generate("colouring:nodes=20,edges=70,clues=3", 0, "test", 200)
    assert edges.shape == (200, 70, 2)
    assert all(len(np.unique(graph, axis=0)) == 70 for graph in edges)
    assert (edges[..., 0] < edges[..., 1]).all()
    ends = solutions[np.arange(200)[:, None, None], edges]
    assert (ends[..., 0] != ends[..., 1]).all()
    assert (ends[:, 0, 0] < ends[:, 0, 1]).mean() == pytest.approx(0.5, abs=0.12)
    assert set((puzzles == solutions).sum(1)) == set((puzzles > 0).sum(1)) == {3}


def test_the_filter_rates_each_graph_by_its_own_edges():
    puzzles, _, edges = generate("colouring:nodes=20", 0, "train", 8, min_guesses=25)
    for puzzle, graph in zip(puzzles, edges, strict=True):
        assert oracle.solve(all_different(20, 4, graph), puzzle)[2] >= 25


def test_a_problem_with_too_few_solutions_is_refused_unless_splits_may_overlap():
    refusals = []
    for split in SPLITS:
        try:
            generate(f"{__name__}:KITE", 0, split, 8)
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) == 2
    assert "fingerprint=None" in refusals[0]
    puzzles, solutions, _ = generate(Family("kite", KITE, fingerprint=None), 0, "test", 8)
    assert set(map(relabelled, solutions)) == {(0, 1, 2, 0)}
    assert set((puzzles > 0).sum(1)) == {2}


def test_under_other_rules_the_relabellings_of_a_solution_are_shared_out():
    rules = [kernels.AllDifferent(range(6)), kernels.Less([0, 1])]
    own = Family("rising", kernels.problem_of(6, 6, rules))
    boards = np.array(list(itertools.permutations(range(1, 7))), np.uint8)
    assert 0.06 < jax.jit(lambda b: splits.in_split(own.fingerprint(b), 2))(boards).mean() < 0.14


def test_a_problem_without_solutions_is_refused():
    with pytest.raises(InputError, match="no solution of odd ring"):
        generate(Family("odd ring", all_different(3, 2, [(0, 1), (1, 2), (2, 0)])), 0, "train", 1)


def test_a_family_may_pose_its_own_puzzles():
    def top_row(seeds, solutions, implementation):
        return Examples(jnp.where(np.arange(16) < 4, solutions, 0), solutions)

    own = Family("top row", kernels.sudoku(4), pose=top_row)
    assert (generate(own, 0, "train", 8).puzzles > 0).sum(0).tolist() == [8] * 4 + [0] * 12


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split": "dev"}, "unknown split 'dev'"),
        ({"seed": -1}, "a seed must be"),
        ({"count": -1}, "cannot take -1"),
        ({"start": 2**32}, "cannot take 1"),
        ({"min_guesses": 10**6}, "min_guesses must be"),
        ({"climb": -1}, "climb must be"),
        ({"family": "colouring", "climb": 1}, "climb needs"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        generate(**{"family": "sudoku", "seed": 0, "split": "train", "count": 1} | settings)
