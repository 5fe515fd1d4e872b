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


@pytest.mark.parametrize("name", ["kenken:side=4", "kakuro:side=6", "queens", "sat:variables=9"])
def test_puzzles_with_their_own_rules_read_back(run, tmp_path, name):
    lines = run(name, "--count=2", "--seed=7", "--start=5").out.splitlines()
    for line, expected in zip(lines, generate(name, 7, "train", 2, start=5), strict=True):
        batch = read_all(line)
        assert batch.problem.rules == expected.problem.rules and batch.name == expected.name
        np.testing.assert_array_equal(batch.boards[0], expected.puzzle)
        np.testing.assert_array_equal(batch.solutions[0], expected.solution)


def test_formulas_go_to_a_folder_or_to_a_file_with_their_ending(run, tmp_path):
    run("sat:variables=9", "--count=2", "--format=cnf", f"--output={tmp_path / 'all'}")
    files = sorted((tmp_path / "all").iterdir())
    for file, expected in zip(files, generate("sat:variables=9", 0, "train", 2), strict=True):
        clauses = [set(rule.candidates) for rule in read_all(file).problem.rules]
        assert clauses == [set(rule.candidates) for rule in expected.problem.rules]
    run("sat:variables=9", f"--output={tmp_path / 'one.cnf'}")
    assert (tmp_path / "one.cnf").read_text() == files[0].read_text()
    refused = run("sat", "--count=2", f"--output={tmp_path / 'one.cnf'}", code=2)
    assert "need a folder" in refused.err


def test_sudoku_may_be_written_as_a_rules_file(run):
    batch = read_all(run("sudoku", "--count=8", "--seed=7", "--format=jsonl").out)
    expected = generate("sudoku", 7, "train", 8)
    np.testing.assert_array_equal([batch.boards, batch.solutions], expected[:2])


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
        (["sat", "--count=2", "--format=cnf"], "holds one formula: name a folder"),
        (["killer", "--format=csv"], "cannot be written as csv: choose from jsonl, cnf"),
        (["killer", "--climb=5"], "killer takes no --climb"),
        (["kakuru"], "Did you mean kakuro?"),
        (["queens:side=33"], "side must be from 4 to 32, got 33"),
        (["queens:side=4", "--split=test"], "too few puzzles"),
    ],
)
def test_bad_usage_writes_nothing(run, args, message):
    result = run(*args, code=2)
    assert message in result.err
    assert result.out == ""
