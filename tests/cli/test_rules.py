import json

import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.data_gen import problems
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading.solved import read_solved
from rmdc.data_gen.reading.stated import as_json
from rmdc.errors import InputError
from rmdc.kernels.problem import SUDOKU
from tests.data_gen.reading.samples import boxed, grid, line, obeys, puzzle, rows, solved
from tests.data_gen.test_induction import solutions
from tests.kernels import oracle

FORMS = {
    "lines": lambda boards: "\r\n".join(map(line, boards)),
    "table": lambda boards: (
        "id,puzzle,solution\n"
        + "".join(f"{n},..{line(b)[2:]},{line(b)}\n" for n, b in enumerate(boards))
    ),
    "commas": lambda boards: "".join(",".join(map(str, b)) + "\n" for b in boards),
    "floats": lambda boards: "".join(" ".join(f"{v:.18e}" for v in b) + "\n" for b in boards),
    "json": json.dumps,
    "indented": lambda boards: json.dumps([{"solution": board} for board in boards], indent=1),
}
GRIDS = {
    "grids": lambda boards: "\n".join(grid(board, " ") for board in boards),
    "titled": lambda boards: "".join(f"Grid {n}\n{grid(b)}" for n, b in enumerate(boards)),
    "boxed": lambda boards: "\n".join(map(boxed, boards)),
    "nested": lambda boards: "\n".join(json.dumps({"solution": rows(b)}) for b in boards),
    "stated": lambda boards: "\n".join(
        as_json(Instance(SUDOKU, np.zeros(81), np.array(board))) for board in boards
    ),
}


@pytest.fixture
def run(capsys, tmp_path):
    def run(text, *args, code=0):
        (tmp_path / "solved.txt").write_text(text)
        assert main(["rules", str(tmp_path / "solved.txt"), *args]) == code
        return capsys.readouterr()

    return run


def test_learned_rules_solve_a_puzzle(run, tmp_path, capsys):
    problem, path = problems.diagonal(9), tmp_path / "rules.json"
    *boards, unseen = solutions(problem, 201).tolist()
    boards[2][0] = boards[2][1]
    assert run(FORMS["table"](boards), f"--output={path}").err.splitlines() == [
        "Learned 29 groups of 9 cells from 200 different boards of 81 cells and 9 values.",
        "Left out 1 board as wrong, on line 4.",
    ]
    clues = line(unseen)[:20] + "." * 61
    assert main(["solve", clues, f"--problem={path}", "--solver=exact"]) == 0
    answer = capsys.readouterr().out.splitlines()[1].split(",")[1]
    assert obeys(answer, clues, oracle.groups_of(problem))


def test_too_few_boards_are_said_to_be(run, tmp_path):
    boards, path = solutions(SUDOKU, 12).tolist(), tmp_path / "rules.json"
    printed = run(FORMS["lines"](boards), code=1)
    assert "too few boards to trust" in printed.err and len(json.loads(printed.out)["rules"]) == 27
    assert "too few to tell" in run(FORMS["lines"](boards[:2]), f"--output={path}", code=2).err
    assert not path.exists()


@pytest.mark.parametrize("form", FORMS | GRIDS)
def test_the_sizes_come_from_the_file(form):
    sets = [[solved(9, seed) for seed in range(12)]]
    if form in FORMS:
        sets.append([solved(16, seed) for seed in range(3)])
        sets.append(np.random.default_rng(0).integers(1, 4, (20, 14)).tolist())
    for boards in sets:
        read = read_solved((FORMS | GRIDS)[form](boards))
        assert (read.boards.tolist(), read.problem.values) == (boards, np.max(boards))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (line(puzzle()), "line 21: cell 1 is 0 or blank"),
        (line(solved())[1:], "line 21: .* has 80 cells, expected 81"),
        ("B" + line(solved())[1:], "line 21: .* has 'B' in cell 1"),
    ],
)
def test_a_damaged_line_is_named(last, message):
    with pytest.raises(InputError, match=message):
        read_solved("".join(line(solved(9, seed)) + "\n" for seed in range(20)) + last)


def test_grids_with_nothing_between_them_need_their_size(run):
    text = "".join(map(grid, solutions(SUDOKU, 150).tolist()))
    assert "--cells=9 or --cells=81" in run(text, code=2).err
    assert "27 groups" in run(text, "--cells=81", "--values=9").err


@pytest.mark.parametrize(
    ("array", "message"),
    [
        ([[1, 2], [0, 1]], "row 2 has 0 in cell 1"),
        ([[1, 2], [1.5, 1]], "row 2 has 1.5"),
        ([[1, 2], [1]], "differ in length"),
        ([1, 2, 3], "shape"),
        (np.full((2, 1025), 2), "2 to 1,024 cells"),
    ],
)
def test_a_bad_array_is_refused(array, message):
    with pytest.raises(InputError, match=message):
        read_solved(array)
