"""`solve --samples` against a brute-force list of every solution."""

import csv
import io

import pytest

import rmdc
from rmdc.cli.main import main
from rmdc.training import weights
from tests.data_gen.reading.samples import line, solved

BLANK, FEW = "." * 16, "1234" + "3..." + "." * 8
UNIQUE, HOPELESS = line(solved(4))[:-1] + ".", "11" + "." * 14
SOLVERS = ["exact", *(pytest.param(name, marks=pytest.mark.slow) for name in ("auto", "model"))]


def all_solutions(board):
    if (at := board.find(".")) < 0:
        return {board}

    def units(cell):
        return {("row", cell // 4), ("column", cell % 4), ("box", cell // 8, cell % 4 // 2)}

    free = set("1234") - {board[cell] for cell in range(16) if units(cell) & units(at)}
    return set().union(*(all_solutions(board.replace(".", value, 1)) for value in free))


@pytest.fixture(scope="module")
def small_weights(tmp_path_factory):
    """The shipped weights, said to be for 4x4 boards so that `auto` asks them."""
    shipped, file = weights.read("shipped"), tmp_path_factory.mktemp("small") / weights.FILE_NAME
    config = shipped.config | {"data": {"family": "sudoku4"}}
    file.write_bytes(weights.to_bytes(weights.Weights(shipped.params, config)))
    return file


@pytest.fixture
def drawn(small_weights):
    def draw(puzzle, solver, samples, seed):
        options = dict(weights=small_weights, samples=samples, seed=seed, budget=64)
        return [answer.solution for answer in rmdc.solve(puzzle, solver, **options)]

    return draw


@pytest.mark.parametrize("solver", SOLVERS)
def test_samples_are_valid_different_and_follow_the_seed(solver, drawn):
    first, known = drawn(BLANK, solver, 6, seed=1), all_solutions(BLANK)
    assert len(known) == 288
    assert len(set(first)) == 6 and set(first) <= known
    assert drawn(BLANK, solver, 6, seed=1) == first
    assert set(drawn(BLANK, solver, 6, seed=2)) != set(first)
    assert drawn([FEW, BLANK], solver, 6, seed=1)[-6:] == first


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_puzzle_with_fewer_solutions_gives_each_once(solver, drawn):
    found, known = drawn(FEW, solver, 50, seed=0), all_solutions(FEW)
    assert len(known) == 6 and len(found) == len(set(found)) > 1
    # The model alone cannot know that it has found them all.
    assert set(found) <= known if solver == "model" else set(found) == known
    assert drawn(UNIQUE, solver, 50, seed=0) == [line(solved(4))]
    assert drawn(HOPELESS, solver, 50, seed=0) == [None]


def test_exact_search_can_list_every_solution(drawn):
    assert sorted(drawn(BLANK, "exact", 1000, seed=0)) == sorted(all_solutions(BLANK))


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_command_draws_what_the_function_does(solver, drawn, small_weights, capfd):
    flags = [f"--solver={solver}", "--samples=4", "--seed=3", "--budget=64", "--format=csv"]
    assert main(["solve", BLANK, f"--weights={small_weights}", *flags]) == 0
    rows = list(csv.DictReader(io.StringIO(capfd.readouterr().out)))
    assert [row["solution"] for row in rows] == drawn(BLANK, solver, 4, seed=3)
    assert {row["solver"] for row in rows} == {"exact" if solver == "exact" else "model"}
