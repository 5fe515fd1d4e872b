"""Runs the worked example of docs/guide/problems.md as it is written there."""

import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PAGE = (Path(__file__).parents[1] / "docs/guide/problems.md").read_text()
EXAMPLE = PAGE.partition("## Training on your own problem")[2]
BRIEFLY = ["steps=20", "data.train_size=20", "eval.size=8", "eval.splits=test", "decoder.budget=8"]


def test_the_example_generates_solves_and_trains(tmp_path):
    (tmp_path / "windoku.py").write_text(re.search(r"```python\n(.*?)```", EXAMPLE, re.S)[1])
    outputs = []
    for line in re.search(r"```sh\n(.*?)```", EXAMPLE, re.S)[1].splitlines():
        extra = [f"--config.{field}" for field in BRIEFLY if " train " in line]
        command = [sys.executable, "-m", *shlex.split(line), *extra]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        outputs.append(done.stdout.splitlines())

    generated = list(csv.DictReader((tmp_path / "puzzles.csv").read_text().splitlines()))
    solutions = [row["solution"] for row in csv.DictReader(outputs[1])]
    assert solutions == [row["solution"] for row in generated] and len(solutions) == 5
    assert all(len({*s[10:13], *s[19:22], *s[28:31]}) == 9 for s in solutions)
    report = json.loads((tmp_path / "runs/windoku/report.json").read_text())
    assert report["config"]["data"]["family"] == "windoku:WINDOKU"
    assert report["metrics"]["test"]["board_accuracy"]["n"] == 8
