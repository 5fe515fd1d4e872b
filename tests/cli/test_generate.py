import sys

import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.data_gen.generate import generate
from rmdc.data_gen.problems import jigsaw
from rmdc.data_gen.reading import read_all
from tests.kernels import oracle


@pytest.fixture
def run(capsys):
    def run(*args, code=0):
        assert main(["generate", *map(str, args)]) == code
        return capsys.readouterr()

    return run


def test_the_csv_holds_the_examples_and_reads_back(run, tmp_path):
    flags = ["sudoku", "--count=8", "--seed=7", "--split=test", "--start=5"]
    text = run(*flags).out
    assert text.startswith("puzzle,solution\n")
    assert run(*flags, f"--output={tmp_path / 'out.csv'}").out == ""
    assert (tmp_path / "out.csv").read_text() == text
    batch, expected = read_all(tmp_path / "out.csv"), generate("sudoku", 7, "test", 8, start=5)
    np.testing.assert_array_equal([batch.boards, batch.solutions], expected[:2])


@pytest.mark.slow
def test_graphs_go_to_a_folder_and_read_back(run, tmp_path):
    run("colouring", "--count=3", f"--output={tmp_path / 'graphs'}")
    files = sorted((tmp_path / "graphs").iterdir())
    for file, edges in zip(files, generate("colouring", 0, "train", 3).groups, strict=True):
        problem = read_all(file, colours=4).problem
        assert problem.groups.tolist() == sorted(edges.tolist())
        solution = [*map(int, file.read_text().splitlines()[1].removeprefix("c solution "))]
        assert oracle.check(problem, solution, solution)


@pytest.mark.slow
def test_own_regions(run):
    regions = "AAAB CABB CCDB CDDD"
    batch = read_all(run("jigsaw", f"--regions={regions}", "--count=8").out, jigsaw(regions))
    assert [oracle.solve(jigsaw(regions), board)[0] for board in batch.boards] == [1] * 8


@pytest.mark.slow
def test_a_problem_from_a_module_in_the_working_directory(run, tmp_path, monkeypatch):
    source = "all_different(12, 3, [(i, (i + 1) % 12) for i in range(12)])"
    (tmp_path / "ring.py").write_text(f"from rmdc.kernels import all_different\nRING = {source}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    _, *rows = run("ring:RING", "--count=8").out.split()
    assert len(rows) == 8
    for solution in (row.split(",")[1] for row in rows):
        assert all(solution[i - 1] != solution[i] for i in range(12))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "takes one family"),
        (["suduko"], "Did you mean sudoku?"),
        (["sudoku", "--count=-1"], "count"),
        (["sudoku", "--split=dev"], "train|validation|test"),
        (["sudoku", "--min_guesses=99999"], "min_guesses must be"),
        (["sudoku", "--regions=AB"], "--regions describes a jigsaw"),
        (["colouring", "--count=2"], "name a folder"),
    ],
)
def test_bad_usage_writes_nothing(run, args, message):
    result = run(*args, code=2)
    assert message in result.err
    assert result.out == ""
