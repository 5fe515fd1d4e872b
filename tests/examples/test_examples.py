"""Runs every example at a tiny size."""

import ast
import json
import re
from pathlib import Path

import numpy as np
import pytest

import rmdc
from examples import maze_data
from examples.decoder import Margin, Pruning
from examples.mixer import Mixer
from examples.objective import Focal
from rmdc import contracts
from rmdc.cli.main import main
from tests.data_gen.reading.samples import line, puzzle

FOLDER = Path(maze_data.__file__).parent


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.py")), ids=lambda file: file.name)
def test_an_example_is_short_and_imports_nothing_private(file):
    text = file.read_text()
    assert len(text.splitlines()) < (40 if file.stem == "mixer" else 100)
    nodes = [
        node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert not re.search(r"\b_|rmdc\.(cli|studies)|tests", "\n".join(map(ast.unparse, nodes)))


@pytest.mark.slow
def test_the_mixer_takes_one_flag_from_nothing_to_solve(tmp_path, capfd):
    contracts.check_network(Mixer, features=4)
    flag = "--config.model.name=examples.mixer:Mixer"
    assert main(["train", "--config=sudoku:smoke", f"--workdir={tmp_path}", flag]) == 0
    assert "across" in rmdc.load(tmp_path).params
    capfd.readouterr()
    nearly_full = "." + line(puzzle(9, kept=1))[1:]
    assert main(["solve", nearly_full, f"--weights={tmp_path}", "--solver=model"]) == 0
    assert ",model," in capfd.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("decoder", "field", "value"), [(Pruning, "odds", 1000.0), (Margin, "cells", 4)]
)
def test_a_decoder_solves_with_the_shipped_weights(decoder, field, value, tmp_path):
    contracts.check_decoder(decoder, **{field: value})
    (file := tmp_path / "easy.txt").write_text(
        "\n".join(line(puzzle(4, seed)) for seed in range(8))
    )
    fields = {"decoder.name": f"examples.decoder:{decoder.__name__}", f"decoder.{field}": value}
    fields |= {"decoder.budget": 128, "eval.hand_rule": False}
    fields |= {"eval.untrained_size": 0, "eval.guided_size": 0}
    report = rmdc.evaluate(overrides=fields, files=[str(file)])
    assert report["metrics"][str(file)]["board_accuracy"]["value"] >= 0.5


def test_the_objective_keeps_its_contract():
    contracts.check_objective(Focal, power=0.5)


def shortest_paths(maze, side):
    """Tries every walk that does not cross itself, shortest first."""
    walks = [[maze.index(maze_data.START)]]
    while not (ended := [walk for walk in walks if maze[walk[-1]] == maze_data.GOAL]):
        walks = [
            [*walk, cell]
            for walk in walks
            for cell in range(side * side)
            if abs(cell // side - walk[-1] // side) + abs(cell % side - walk[-1] % side) == 1
            and maze[cell] != maze_data.WALL
            and cell not in walk
        ]
    return {frozenset(walk[1:-1]) for walk in ended}


@pytest.fixture
def mazes(tmp_path):
    maze_data.write(tmp_path / "mazes", side=4, train=32, test=8)
    return tmp_path / "mazes"


def test_just_the_shortest_paths_count(mazes):
    ties = 0
    for maze in maze_data.read(mazes, "test")[0]:
        cells, known = np.flatnonzero(maze == maze_data.OPEN), shortest_paths(maze.tolist(), 4)
        answers = np.tile(maze, (2 ** len(cells), 1))
        answers[:, cells] += 3 * (np.arange(len(answers))[:, None] >> np.arange(len(cells)) & 1)
        passed = answers[maze_data.is_shortest(np.broadcast_to(maze, answers.shape), answers)]
        paths = [frozenset(np.flatnonzero(each == maze_data.PATH)) for each in passed]
        assert set(paths) == known
        assert maze_data.solved(maze[None])[0].tolist() in passed.tolist()
        ties += len(known) > 1
    assert ties


def test_a_wrong_label_is_refused_by_its_row(mazes):
    labels = np.load(file := mazes / "test_labels.npy")
    labels[2, (labels[2] == maze_data.PATH).argmax()] = maze_data.OPEN
    np.save(file, labels)
    with pytest.raises(rmdc.InputError, match=r"test_labels\.npy, row 3"):
        maze_data.read(mazes, "test")


@pytest.mark.slow
def test_the_maze_task_learns_with_the_focal_objective(mazes, tmp_path):
    config, fields = str(FOLDER / "maze.py"), {"folder": str(mazes), "recurrences": 3, "steps": 50}
    fields |= {"log_every": 25, "train.objective": "examples.objective:Focal", "train.power": 1.0}
    contracts.check_task(config, fields)
    metrics = rmdc.train(config, tmp_path / "run", fields)["metrics"]["test"]
    first, last = map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines())
    assert last["loss"] < first["loss"]
    assert metrics["shortest_path_accuracy"]["value"] >= metrics["exact_match_accuracy"]["value"]
    assert metrics["search_shortest_path_accuracy"]["value"] == 1


@pytest.mark.slow
def test_the_notebook_runs_and_stores_no_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((FOLDER / "tour.ipynb").read_text())["cells"]
    assert not any(cell.get("outputs") for cell in cells)
    install, opening, *rest = ("".join(c["source"]) for c in cells if c["cell_type"] == "code")
    assert install.startswith("%pip install")
    exec(opening, names := {})
    names["FIELDS"] |= {"steps": 2, "data.train_size": 8, "decoder.budget": 8, "eval.size": 2}
    names["FIELDS"] |= {"eval.splits": ("test",), "eval.untrained_size": 0, "eval.hand_rule": False}
    with np.printoptions():
        for source in rest:
            exec(source, names)
    assert len({answer.solution for answer in names["samples"]}) == 3
    assert "<html" in Path("runs/tour.html").read_text(encoding="utf-8")
