"""The tuned 9x9 solver against the generic one, on more boards than the oracle has time for."""

import functools

import numpy as np
import pytest

from rmdc import kernels
from rmdc.kernels import OUT_OF_BUDGET, SUDOKU, all_different, host, library, native, sudoku
from rmdc.kernels.problem import boxes, lines
from tests.kernels import cases
from tests.kernels.cases import assert_same

pytestmark = pytest.mark.skipif(library.load("verifier") is None, reason="not built")
GENERIC = SUDOKU.with_groups(SUDOKU.groups[::-1])  # The same rules, off the tuned path.
DIAGONAL = all_different(81, 9, [*lines(9), *boxes(9), range(0, 81, 10), range(8, 73, 8)])


@pytest.fixture(params=["0", "1"], ids=["widest", "portable"])
def each_instruction_set(request, monkeypatch):
    monkeypatch.setenv("RMDC_PORTABLE", request.param)


@functools.cache
def puzzles():
    """Minimal puzzles; a third have lost some clues, and a third have had a cell overwritten."""
    rng = np.random.default_rng(0)
    boards = np.array(kernels.minimise(kernels.fill(cases.seeds(3001)), cases.orders(3001, 81)))
    boards[1::3] *= rng.random(boards[1::3].shape) < 0.95
    boards[np.arange(2, 3001, 3), rng.integers(0, 81, 1000)] = rng.integers(1, 10, 1000)
    return boards


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize(("limit", "budget"), [(1, None), (2, None), (50, None), (2, 0), (2, 3)])
def test_tuned_and_generic_search_agree(limit, budget):
    boards = puzzles()
    expected = host.solve(boards, limit, problem=GENERIC, budget=budget)
    assert_same(host.solve(boards, limit, budget=budget, reference_rule=True), expected)
    got, counts = host.solve(boards, limit, budget=budget), host.solve(boards, limit).count
    is_out = got.count == OUT_OF_BUDGET
    assert (got.guesses[is_out] == budget).all()
    np.testing.assert_array_equal(got.count[~is_out], counts[~is_out])
    np.testing.assert_array_equal(counts, host.solve(boards, limit, problem=GENERIC).count)
    assert host.check(got.solution, boards)[got.count > 0].all()


@pytest.mark.usefixtures("each_instruction_set")
def test_any_byte_in_any_cell():
    boards = np.tile(cases.full_boards("sudoku")[0], (256, 81, 1))
    boards[:, np.arange(81), np.arange(81)] = np.arange(256)[:, None]
    is_untouched = (boards == cases.full_boards("sudoku")[0]).all(-1)
    np.testing.assert_array_equal(host.check(boards), is_untouched)
    for reference_rule in (False, True):
        counts = host.solve(boards, reference_rule=reference_rule).count
        np.testing.assert_array_equal(counts, is_untouched | (boards == 0).any(-1))


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize("budget", [None, 0, 2])
def test_tuned_and_generic_generation_agree_even_on_improper_boards(budget):
    seeds = cases.seeds(101)
    full = kernels.fill(seeds)
    np.testing.assert_array_equal(full, kernels.fill(seeds, problem=GENERIC))
    boards = np.concatenate([full, puzzles()[:30], cases.boards("sudoku")])
    minimise = functools.partial(kernels.minimise, boards, cases.orders(168, 81), budget=budget)
    np.testing.assert_array_equal(minimise(), minimise(problem=GENERIC))


@pytest.mark.slow
@pytest.mark.parametrize("problem", [SUDOKU, GENERIC], ids=["tuned", "generic"])
def test_results_depend_on_neither_threads_nor_neighbours(problem, monkeypatch):
    def run(threads, rows):
        monkeypatch.setenv("RMDC_THREADS", str(threads))
        full = kernels.fill(cases.seeds(301)[rows], problem=problem)
        minimal = kernels.minimise(full, cases.orders(301, 81)[rows], problem=problem)
        return [minimal, *kernels.solve(puzzles()[:301][rows], problem=problem)]

    expected = run(1, slice(None))
    for threads, rows in [(2, slice(None)), (7, slice(None, None, -1)), (3, slice(5, 6))]:
        assert_same(run(threads, rows), [part[rows] for part in expected])


def test_boards_with_very_few_clues_are_decided():
    rng, shape = np.random.default_rng(0), (20_000, 14)
    boards = np.zeros((20_000, 81), np.uint8)
    np.put_along_axis(boards, rng.integers(0, 81, shape), rng.integers(1, 8, shape), 1)
    boards *= np.asarray(kernels.legal_sets(boards)) != 0
    solved = host.solve(boards, budget=5000)
    assert set(solved.count) == {0, 2}
    np.testing.assert_array_equal(host.check(solved.solution, boards), solved.count > 0)


@pytest.mark.usefixtures("each_instruction_set")
def test_boards_on_which_mrv_gets_lost_are_decided_by_restarts():
    texts = (  # Two of three million random boards. tdoku gives the same verdicts.
        "......5.3...............1.......4.............6.......6.2...4.......3....43...6.2",
        ".........142...............2.....6.............4............4....3.....7.........",
    )
    boards = np.array([[int(symbol) for symbol in text.replace(".", "0")] for text in texts])
    assert host.solve(boards[0], budget=100_000, reference_rule=True).count == OUT_OF_BUDGET
    solved = host.solve(boards, 500, budget=5000)
    assert solved.count.tolist() == [0, 500]
    assert (solved.guesses > 2048).all()
    assert host.check(solved.solution, boards).tolist() == [False, True]
    assert host.solve(boards[0], budget=int(solved.guesses[0]) - 1).count == OUT_OF_BUDGET


def test_clues_that_clash_need_no_guess():
    boards = np.zeros((4, 81), np.uint8)
    boards[:, 0] = boards[np.arange(4), [1, 8, 10, 72]] = 5
    solved = host.solve(boards)
    assert not solved.count.any() and not solved.guesses.any()


def test_check_needs_rows_and_columns_and_boxes():
    full = cases.full_boards("sudoku")[0].reshape(9, 9)
    rows, columns = full.copy(), full.copy()
    rows[[0, 1], 0], columns[0, [0, 1]] = full[[1, 0], 0], full[0, [1, 0]]
    latin = (np.arange(9) + np.arange(9)[:, None]) % 9 + 1
    boards = np.reshape([full, rows, columns, latin], (4, 81))
    for problem in (SUDOKU, GENERIC):
        assert host.check(boards, problem=problem).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    "problem",
    [sudoku(16), sudoku(25), all_different(400, 20, lines(20)), DIAGONAL],
    ids=["16x16", "25x25", "latin", "diagonal"],
)
def test_fill_finishes_on_larger_and_tighter_problems(problem):
    assert host.check(kernels.fill(cases.seeds(20), problem=problem), problem=problem).all()


@pytest.mark.slow
def test_fill_restarts_alike_on_both_back_ends(monkeypatch):
    seeds = cases.seeds(1242)[[780, 1241]]
    boards = kernels.fill(seeds, problem=DIAGONAL)
    assert host.check(boards, problem=DIAGONAL).all()
    reference = kernels.fill(seeds, problem=DIAGONAL, implementation="xla")
    np.testing.assert_array_equal(boards, reference)
    monkeypatch.setattr(native, "FILL_ATTEMPTS", 1)
    assert not native.fill(seeds, problem=DIAGONAL).any(), "these seeds must need a restart"


def test_fill_favours_no_value_in_any_cell():
    boards = np.asarray(kernels.fill(cases.seeds(9000)))
    counts = (boards[..., None] == np.arange(1, 10)).sum(0)
    assert np.abs(counts - 1000).max() < 150  # Five standard deviations.
