import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.evidence import statistics
from rmdc.evidence.report import Evaluation
from rmdc.training import config as configs
from rmdc.training import weights
from tests import toy


@pytest.fixture
def measured(tmp_path, monkeypatch):
    """Two models and two files of numbers. A number is right if it is below scale x size."""
    calls, build = [], toy.build

    def with_files(config):
        def file_evaluator(path, **_):
            def evaluate(params):
                calls.append(path)
                is_right = np.loadtxt(path) < params["scale"] * config.eval.size
                return Evaluation({"accuracy": statistics.share(is_right)}, path)

            return evaluate

        return dataclasses.replace(build(config), file_evaluator=file_evaluator)

    monkeypatch.setattr(toy, "build", with_files)
    monkeypatch.chdir(tmp_path)
    for name, scale in (("a", 1), ("b", 2)):
        (folder := Path("runs", name)).mkdir(parents=True)
        model = weights.Weights({"scale": np.float32(scale)}, configs.plain(toy.get_config()))
        (folder / weights.FILE_NAME).write_bytes(weights.to_bytes(model))
    np.savetxt("ten.txt", np.arange(10))
    np.savetxt("twenty.txt", np.arange(20))
    return calls


def table(*flags):
    data = "--data=ten.txt", "--data=twenty.txt"
    assert main(["eval", "--workdir=runs", *data, "--output=table.csv", *flags]) == 0
    return list(csv.DictReader(Path("table.csv").read_text().splitlines()))


@pytest.mark.slow
def test_models_by_settings_by_files(measured):
    rows = table("--vary=eval.size=1,3")
    assert [(r["model"], r["eval.size"], r["data"], float(r["accuracy"])) for r in rows] == [
        (f"runs/{name}", str(size), file, scale * size / count)
        for name, scale in (("a", 1), ("b", 2))
        for size in (1, 3)
        for file, count in (("ten.txt", 10), ("twenty.txt", 20))
    ]


@pytest.mark.slow
def test_only_new_and_changed_cells_are_measured(measured):
    first = table("--vary=eval.size=1")
    assert (table("--vary=eval.size=1"), len(measured)) == (first, 4)
    table("--vary=eval.size=1,3")
    assert len(measured) == 8
    np.savetxt("ten.txt", np.zeros(10))
    assert table("--vary=eval.size=1")[0]["accuracy"] == "1.0"
    assert measured[8:] == ["ten.txt"] * 2


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--vary=steps=1,2", "was fixed in training"),
        ("--vary=eval.size", "takes FIELD=A,B"),
        ("--vary=eval.size=1,x", "got 'x'"),
        ("--weights=absent.safetensors", "no weights at"),
        ("--data=absent.txt", "absent.txt is not a file"),
        ("--output=ten.txt", "is also an input"),
        ("--checkpoints", "needs a --workdir that has some"),
    ],
)
def test_mistakes_are_refused_before_any_cell(measured, capsys, flag, message):
    assert main(["eval", "--workdir=runs", "--data=ten.txt", flag]) == 2
    assert (message in capsys.readouterr().err, measured) == (True, [])


def test_checkpoints_of_a_real_run(tmp_path, capsys):
    assert main(["train", f"--config={toy.__file__}", f"--workdir={tmp_path}"]) == 0
    final = json.loads((tmp_path / "report.json").read_text())["metrics"]
    capsys.readouterr()
    assert main(["eval", f"--workdir={tmp_path}", "--checkpoints", "--format=json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [Path(row["model"]).name for row in rows] == ["20", "40"]
    assert rows[1]["accuracy"] == final["test"]["accuracy"]["value"]
    assert main(["eval", f"--workdir={tmp_path}", "--output=-"]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"] == final
