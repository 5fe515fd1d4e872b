"""Runs the commands of the walk-through in docs/guide/experiments.md, as they are written there."""

import csv
import itertools
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from rmdc.cli.main import main

SECTION = (Path(__file__).parents[1] / "docs/guide/experiments.md").read_text().split("\n## ")[1]


def commands():
    blocks = re.findall(r"```sh\n(.*?)```", SECTION, re.DOTALL)
    return "".join(blocks).replace("\\\n", "").splitlines()


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def train_in_this_process():
    """`rmdc launch` then finds every run finished, which saves starting JAX nine times."""
    arms = dict(treatment=[], control=["--config.decoder.name=one_pass"], null=["--config.steps=0"])
    for (arm, flags), seed in itertools.product(arms.items(), range(3)):
        where = [f"--workdir=runs/walkthrough/{arm}/seed-{seed}", f"--config.seed={seed}"]
        assert main(["train", "--config=walkthrough", *where, *flags]) == 0


@pytest.mark.slow
def test_from_registration_to_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in commands():
        program, *args = shlex.split(line)
        if args[0] == "launch":
            train_in_this_process()
        code = main(args) if program == "rmdc" else subprocess.call(line, shell=True)
        assert code == (1 if "gate judge" in line else 0), line

    entries = map(json.loads, Path("runs/walkthrough/ledger.jsonl").read_text().splitlines())
    found = [(e["gate"], f["verdict"]) for e in entries for f in e.get("findings", ())]
    assert found == [("learning", "PASS"), ("learning", "PASS"), ("backtracking", "AMBIGUOUS")]
    assert found == re.findall(r"^\| `(\w+)` .* (\w+) \|$", SECTION, re.MULTILINE)

    rows = [row for row in table("tables/results.csv") if row["metric"] == "test.board_accuracy"]
    solved = {row["arm"]: float(row["mean"]) for row in rows}
    assert solved["null"] < 0.1 < 0.4 < solved["treatment"]
    page = Path("report.html").read_text()
    for heading in ("Gates", "Against compute", "Learning curves", "Failures"):
        assert f"<h2>{heading}</h2>" in page
    short, long = (float(row["board_accuracy"]) for row in table("budgets.csv"))
    assert short < long
