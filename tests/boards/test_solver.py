import numpy as np
import pytest

import rmdc
from rmdc.kernels.problem import SUDOKU
from rmdc.training import weights
from tests.boards.fakes import FakeModel
from tests.data_gen.reading.samples import grid, line, obeys, puzzle, rows, solved

FULL = solved()
UNIQUE = [0] * 9 + FULL[9:]  # Each column lacks one value.
MULTIPLE = [0] * 81
NONE = [5, 5] + [0] * 79
ALL = [UNIQUE, NONE, MULTIPLE]


def column(answers, name):
    return [getattr(answer, name) for answer in answers]


@pytest.mark.parametrize("solver", ["exact", "guided", "auto"])
def test_verdicts(solver):
    answers = rmdc.solve(ALL, solver, weights=FakeModel())
    assert column(answers, "status") == ["unique", "none", "multiple"]
    assert column(answers, "solution")[:2] == [line(FULL), None]
    assert obeys(answers[2].solution, answers[2].puzzle, SUDOKU.groups)


def test_auto_credits_the_model_only_with_boards_that_it_found():
    model = FakeModel(is_right=np.any)
    answers = rmdc.solve(ALL, weights=model, budget=9)
    assert column(answers, "solver") == ["model", "exact", "exact"]
    assert [steps == 777 for steps in column(answers, "steps")] == [True, False, False]
    assert obeys(answers[2].solution, answers[2].puzzle, SUDOKU.groups)
    assert (model.seen, model.budgets) == ([UNIQUE, MULTIPLE], [9])


def test_a_wrong_board_is_never_called_solved():
    answers = rmdc.solve(ALL, "model", weights=FakeModel(is_right=np.any))
    assert column(answers, "status") == ["solved", "unsolved", "unsolved"]
    assert column(answers, "solution") == [line(FULL), None, None]
    with pytest.raises(RuntimeError, match="breaks the rules"):
        rmdc.solve(ALL, "guided", weights=FakeModel(is_right=np.any))


def test_running_out_of_guesses_is_not_none():
    answers = rmdc.solve([UNIQUE, MULTIPLE], "exact", max_guesses=1)
    assert column(answers, "status") == ["unique", "out_of_budget"]
    helped = rmdc.solve(MULTIPLE, weights=FakeModel(), max_guesses=1)
    assert (helped.status, helped.solver) == ("out_of_budget", "model")
    assert obeys(helped.solution, helped.puzzle, SUDOKU.groups)


@pytest.mark.parametrize(
    "given",
    [line(UNIQUE), grid(UNIQUE), grid(UNIQUE).split(), UNIQUE, rows(UNIQUE), np.float32(UNIQUE)],
    ids=range(6),
)
def test_one_puzzle_gives_one_answer(given):
    answer = rmdc.solve(given, "exact")
    assert (answer.puzzle, answer.board.tolist()) == (line(UNIQUE), FULL)


def test_a_collection_gives_a_list(tmp_path):
    path = tmp_path / "one.txt"
    path.write_text(line(UNIQUE))
    texts = [line(UNIQUE)]
    for given in (path, str(path), texts, iter(texts), [grid(UNIQUE)], np.array([rows(UNIQUE)])):
        assert column(rmdc.solve(given, "exact"), "solution") == [line(FULL)]
    assert rmdc.solve([], "exact") == []


def test_sixteen_by_sixteen_arrays():
    assert len(rmdc.solve(rows(puzzle(16, kept=0.9)), "exact").solution) == 256
    assert len(rmdc.solve([puzzle(4, seed) for seed in range(16)], "exact")) == 16
    with pytest.raises(rmdc.InputError, match="equally well"):
        rmdc.solve(np.zeros((16, 16)), "exact")


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (UNIQUE[:80], {}, r"shape \(80,\)"),
        ([UNIQUE, UNIQUE[:80]], {}, "differ in length"),
        ([256, *UNIQUE[1:]], {}, "256 in cell 0"),
        ([0.5, *UNIQUE[1:]], {}, "0.5 in cell 0"),
        (["a title", line(UNIQUE)], {}, "item 0"),
        (None, {}, "expected text"),
        (UNIQUE, {"solver": "quick"}, "solver must be"),
        (UNIQUE, {"budget": 0}, "budget must be"),
        (UNIQUE, {"weights": "absent.safetensors"}, "no weights at"),
    ],
)
def test_bad_input(given, options, message):
    with pytest.raises(rmdc.InputError, match=message):
        rmdc.solve(given, **options)


def test_auto_asks_the_model_only_about_its_own_problem_and_bounds_its_work():
    model = FakeModel()
    model.config = model.config | {"data": {"family": "sudoku"}}
    reordered = SUDOKU.with_groups(SUDOKU.groups[::-1])
    assert rmdc.solve(UNIQUE, weights=model, problem=reordered).solver == "model"
    assert rmdc.solve(puzzle(4), weights=model).solver == "exact"
    assert rmdc.solve(UNIQUE, weights=model, problem="latin").solver == "exact"
    assert rmdc.solve(puzzle(4), "model", weights=model).solver == "model"
    assert model.budgets == [1024, None]


def test_weights_are_loaded_once_until_their_file_changes(tmp_path):
    path, shipped = tmp_path / "own.safetensors", weights.read(None)
    path.write_bytes(weights.to_bytes(shipped))
    first = rmdc.load(path)
    assert rmdc.load(path).params["back"] is first.params["back"]
    halved = {name: array / 2 for name, array in shipped.params.items()}
    path.write_bytes(weights.to_bytes(weights.Weights(halved, shipped.config)))
    np.testing.assert_array_equal(rmdc.load(path).params["own"], halved["own"])

    del halved["gate"]
    halved["own"] = halved["own"][:3]
    path.write_bytes(weights.to_bytes(weights.Weights(halved, shipped.config)))
    with pytest.raises(rmdc.InputError, match=r"do not fit.*own is \(3, 64\)"):
        rmdc.solve(UNIQUE, weights=path)
