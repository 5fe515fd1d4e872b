import csv
import io
import json
import subprocess
import sys

import jax
import numpy as np
import pytest

from rmdc.boards import denoisers
from rmdc.boards.settings import ModelSettings
from rmdc.boards.solver import SOLVERS, STATUSES, Solver, Verdicts
from rmdc.cli.formats import format_named
from rmdc.cli.main import main
from rmdc.configs.sudoku import get_config
from rmdc.data_gen.reading import Batch, read_all, source
from rmdc.kernels.problem import sudoku
from rmdc.training import weights
from tests.boards.fakes import FakeModel
from tests.data_gen.reading.samples import grid, line, obeys, puzzle, rows, solved

UNIQUE = [0] * 9 + solved()[9:]
BOARDS = [UNIQUE, [5, 5] + [0] * 79, puzzle(kept=0.1)]
REGIONS = "AAAB CABB CCDB CDDD"


@pytest.fixture
def puzzles(tmp_path):
    path = tmp_path / "puzzles.txt"
    path.write_text("".join(line(board) + "\n" for board in BOARDS * 10))
    return path


@pytest.fixture
def solve(capsys):
    def solve(*args, code=0):
        assert main(["solve", *map(str, args)]) == code
        return capsys.readouterr()

    return solve


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("side", [4, 9, 16])
def test_csv_and_json_hold_every_combination(side):
    problem, draw = sudoku(side), np.random.default_rng(0).integers
    boards = draw(side + 1, size=(200, problem.cells), dtype=np.uint8)
    solutions = np.uint8(draw(2, size=(200, 1)) * solved(side))
    steps = np.int32(draw(3, size=200) * 10 ** draw(9, size=200))
    verdicts = Verdicts(solutions, draw(len(STATUSES), size=200), draw(4, size=200), steps)
    expected = [
        [line(board), line(solution, "") or None, STATUSES[status], SOLVERS[solver], count]
        for board, solution, status, solver, count in zip(boards, *verdicts, strict=True)
    ]

    def written(name):
        form = format_named(name)
        body = form.rows(Batch(problem, boards, np.arange(200), None), verdicts)
        return (form.opening + body + form.closing).decode()

    assert [list(row.values()) for row in json.loads(written("json"))] == expected
    assert [list(row.values()) for row in table(written("csv"))] == [
        ["" if value is None else str(value) for value in row] for row in expected
    ]


@pytest.mark.parametrize("name", ["csv", "json", "grid"])
def test_the_output_reads_back(solve, puzzles, tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "CHUNK_BYTES", 700)
    answers = table(solve(puzzles, "--solver=exact").out)
    assert [row["status"] for row in answers] == ["unique", "none", "multiple"] * 10
    output = tmp_path / "answers"
    out, err = solve(puzzles, "--solver=exact", f"--format={name}", f"--output={output}")
    assert not out and err.endswith(": 10 none, 10 unique, 10 multiple.\n")
    shown = [(name == "grid" and row["solution"]) or row["puzzle"] for row in answers]
    assert list(map(line, read_all(output).boards)) == shown
    if name == "json":
        assert len(json.loads(output.read_text())) == 30


def test_the_summary_gives_the_models_share(solve, puzzles, monkeypatch):
    monkeypatch.setattr(
        Solver, "model_for", lambda *_: FakeModel(lambda board: board.tolist() == UNIQUE)
    )
    for solver in ("auto", "model"):
        assert "The model solved 10 alone (33.33%)" in solve(puzzles, f"--solver={solver}").err


def test_standard_input():
    command = [sys.executable, "-m", "rmdc", "solve", "-", "--solver=exact"]
    run = subprocess.run(command, input=grid(UNIQUE, "\t", ""), capture_output=True, text=True)
    assert [row["solution"] for row in table(run.stdout)] == [line(solved())]


def test_a_jigsaw_obeys_its_regions(solve):
    [answer] = table(solve("1" + "." * 15, f"--regions={REGIONS}", "--solver=exact").out)
    labels, lines = REGIONS.replace(" ", ""), rows(list(range(16)))
    regions = [[i for i in range(16) if labels[i] == label] for label in "ABCD"]
    assert obeys(answer["solution"], answer["puzzle"], [*regions, *lines, *np.transpose(lines)])


def test_a_five_cycle_needs_three_colours(solve, tmp_path):
    path, edges = tmp_path / "ring.col", [(i, (i + 1) % 5) for i in range(5)]
    path.write_text("p edge 5 5\n" + "".join(f"e {u + 1} {v + 1}\n" for u, v in edges))
    two, three = (table(solve(path, f"--colours={n}", "--solver=exact").out)[0] for n in (2, 3))
    assert two["status"] == "none" and obeys(three["solution"], ".....", edges)


def test_each_graph_has_its_colours_and_its_name(solve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=ring, odd.col", "loop.col"]
    (tmp_path / names[0]).write_text("p edge 3 3\ne 1 2\ne 2 3\ne 3 1\n")
    (tmp_path / names[1]).write_text("p edge 3 4\ne 1 2\ne 2 3\ne 3 1\ne 3 3\n")
    given = *names, "--solver=exact", "--colours=2,3"
    out, err = solve(*given)
    found = [(row["file"], row["status"]) for row in table(out)]
    assert found == [(f"'{names[0]}", "none"), (names[1], "multiple")]
    assert "loop.col: left out 1 loop(s), the first at node 3" in err
    assert [row["file"] for row in json.loads(solve(*given, "--format=json").out)] == names
    assert "# loop.col: multiple" in solve(*given, "--format=grid").out
    assert "one for each file" in solve(*names, "--colours=2,3,4", code=2).err


def test_errors_destroy_nothing(solve, puzzles, tmp_path):
    before, output = puzzles.read_text(), tmp_path / "answers.csv"
    output.write_text("old")
    assert "also an input" in solve(puzzles, f"--output={puzzles}", code=2).err
    assert "one puzzle" in solve(puzzles, f"--trace={output}", code=2).err
    args = puzzles, line(UNIQUE)[:80], "--solver=exact", f"--output={output}"
    assert "80 cells" in solve(*args, code=2).err
    assert (puzzles.read_text(), output.read_text()) == (before, "old")
    assert sorted(tmp_path.iterdir()) == [output, puzzles]


@pytest.mark.slow
def test_a_real_network_from_a_weights_file(solve, tmp_path):
    """Untrained, so exact search and the check must make up for it."""
    config = get_config().to_dict()
    params = denoisers.of(ModelSettings.read(config["model"]), sudoku(4)).init(jax.random.key(0))
    path, page = tmp_path / "weights.safetensors", tmp_path / "trace.html"
    path.write_bytes(weights.to_bytes(weights.Weights(params, config)))
    given = line([0] * 4 + solved(4)[4:]), f"--weights={path}"
    for flags in (["--budget=16", f"--trace={page}"], ["--solver=guided"]):
        [answer] = table(solve(*given, *flags).out)
        assert (answer["solution"], answer["status"]) == (line(solved(4)), "unique")
    assert f'"title":"{given[0]}"' in page.read_text()
