"""A run made of a user's parts works in every command, and a stranger's weights call nothing."""

import copy
import dataclasses
import json
import re
import sys

import jax
import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.evidence import checksums
from rmdc.training import config as configs
from rmdc.training import task as tasks
from rmdc.training import weights
from tests.data_gen.reading.samples import line, puzzle

PUZZLE = line(puzzle(4, kept=0.2))
TINY = {
    "steps": 2,
    "log_every": 1,
    "data.family": "sudoku4",
    "data.train_size": 8,
    "eval.size": 4,
    "eval.hand_rule": False,
    "train.singles_weight": 0,
}
OWN = {
    "model.name": "tests.own_parts:Net",
    "model.size": 3,
    "decoder.name": "tests.own_parts:Impatient",
    "train.decoder": "tests.own_parts:Impatient",
    "decoder.limit": 8,
    "train.objective": "tests.own_parts:Scaled",
    "train.scale": 100,
    "optimiser.name": "tests.own_parts:descent",
    "optimiser.spared": "tokens",
    "optimiser.weight_decay": 0,
}


def flags(fields):
    return ["--config=sudoku:smoke", *(f"--config.{k}={v}" for k, v in fields.items())]


@pytest.fixture
def rmdc(capfd):
    def run(*args, code=0):
        found = main(list(map(str, args)))
        out, err = capfd.readouterr()
        assert found == code, out + err
        return out + err

    return run


@pytest.mark.slow
@pytest.mark.parametrize("task", ["rmdc.studies.sudoku.task:build", "tests.own_parts:build"])
def test_a_run_of_own_parts_works_in_every_command(rmdc, tmp_path, task):
    run, fields = tmp_path / "run", OWN | TINY | {"task": task}
    rmdc("train", *flags(fields), f"--workdir={run}")
    rmdc("train", *flags(fields | {"steps": 3}), f"--workdir={run}")
    log = [json.loads(text) for text in (run / "metrics.jsonl").read_text().splitlines()]
    assert [record["step"] for record in log] == [1, 2, 3]

    # Each part had its own field.
    trained = weights.read(run).params
    fresh, _ = tasks.build(configs.load(str(run / "config.json"))).init(jax.random.key(0))
    assert trained["tokens"]["kernel"].shape == (4, 3)
    assert log[0]["cross_entropy"] > 50
    assert np.array_equal(trained["tokens"]["kernel"], fresh["tokens"]["kernel"])
    assert not np.allclose(trained["readout"]["kernel"], fresh["readout"]["kernel"])
    report = json.loads((run / "report.json").read_text())
    assert report["metrics"]["validation"]["mean_evaluations"]["value"] == 8

    page = tmp_path / "trace.html"
    answer = rmdc("solve", PUZZLE, f"--weights={run}", "--solver=model", f"--trace={page}")
    assert "unsolved,model,8" in answer and '"recurrences":8' in page.read_text()
    both = "--vary=decoder.name=one_pass,tests.own_parts:Impatient"
    table = rmdc("eval", f"--workdir={run}", both, "--metric=mean_evaluations")
    assert re.findall(r"validation\W+(\d+)", table) == ["32", "8"], table
    assert "board_accuracy" in rmdc("compare", run)
    assert "replayed" in rmdc("audit", run)
    assert rmdc("audit", f"--config={run}/config.json").count("keeps its contract") == 5


def test_the_decoder_of_training_alone_may_have_a_field():
    fields = {"train.decoder": "tests.own_parts:Impatient", "decoder.limit": "8"}
    configs.check(config := configs.overridden(configs.load("sudoku:smoke"), fields))
    read = tasks.builder_of(config.task).settings.read(config)
    assert read.decoder.replace(name=read.train.decoder).part("name").limit == 8


def test_a_postponed_annotation_still_gives_a_flag_its_type(monkeypatch):
    def start(self, limit: "float" = 1): ...

    monkeypatch.setattr("tests.own_parts.Impatient.__init__", start)
    fields = {"decoder.name": "tests.own_parts:Impatient", "decoder.limit": "0.5"}
    assert configs.overridden(configs.load("sudoku:smoke"), fields).decoder.limit == 0.5


def test_a_field_with_no_default_is_asked_for(rmdc, tmp_path):
    fields = {"model.name": "tests.own_parts:Net"}
    error = rmdc("train", *flags(fields), f"--workdir={tmp_path}/run", code=2)
    assert "model.size has no default, so the config must set it" in error


MARKERS = """
from pathlib import Path

from rmdc.training.task import Task

def function(*args, **named):
    Path(__file__).with_name("called").touch()

class Class:
    def __init__(self, *args, **named):
        function()
"""
# A command that has no use for a field never imports what it names.
READ_BY_SOLVE = ("model.name", "decoder.name")
FIELDS = [*READ_BY_SOLVE, "task", "train.decoder", "train.objective", "optimiser.name"]


@pytest.fixture
def strangers(tmp_path, monkeypatch):
    """Returns a function that writes the shipped run again, sealed, with one field changed."""
    (tmp_path / "markers.py").write_text(MARKERS)
    monkeypatch.syspath_prepend(tmp_path)

    def write(field, name):
        shipped, run = weights.read("shipped"), tmp_path / "run"
        config = copy.deepcopy(shipped.config)
        section, _, last = field.rpartition(".")
        config.get(section, config)[last] = name
        run.mkdir()
        for file in weights.SHIPPED.iterdir():
            (run / file.name).write_bytes(file.read_bytes())
        for file in run / "config.json", run / "report.json":
            file.write_text(json.dumps(json.loads(file.read_text()) | {"config": config}))
        changed = dataclasses.replace(shipped, config=config)
        (run / weights.FILE_NAME).write_bytes(weights.to_bytes(changed))
        checksums.seal(run)
        return run

    yield write
    sys.modules.pop("markers", None)


@pytest.mark.parametrize("name", ["markers:function", "markers:Class"])
@pytest.mark.parametrize("field", [*FIELDS, "data.family"])
def test_what_weights_name_is_not_called_unless_it_is_such_a_part(
    rmdc, strangers, tmp_path, field, name
):
    run, refusal = strangers(field, name), re.compile(f"{name} is (not|a .*, not) an? ")
    rmdc("compare", run)
    rmdc("audit", run, "--noreplay")
    assert "markers" not in sys.modules
    again = f"--config={run}/config.json"
    assert refusal.search(rmdc("eval", f"--workdir={run}", code=2))
    assert refusal.search(rmdc("audit", run, code=1))
    assert refusal.search(rmdc("audit", again, code=1 if field == "data.family" else 2))
    assert refusal.search(rmdc("train", again, f"--workdir={tmp_path}/new", code=2))
    solve = "solve", PUZZLE, f"--weights={run}", "--budget=4"
    if field in READ_BY_SOLVE:
        assert refusal.search(rmdc(*solve, "--solver=model", code=2))
        assert refusal.search(rmdc(*solve, f"--trace={tmp_path}/trace.html", code=2))
    rmdc(*solve)
    assert not (tmp_path / "called").exists()
    sys.modules["markers"].function()
    assert (tmp_path / "called").exists()
