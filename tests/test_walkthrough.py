"""Runs the commands of the walk-through in docs/experiments.md, as they are written there."""

import csv
import json
import re
import shlex
import subprocess
from pathlib import Path

from rmdc.cli.main import main

PAGE = Path(__file__).parents[1] / "docs/experiments.md"


def commands():
    section = PAGE.read_text().split("\n## ")[1]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)
    return "".join(blocks).replace("\\\n", "").splitlines()


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_from_registration_to_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    codes = {}
    for line in commands():
        program, *args = shlex.split(line)
        codes[line] = main(args) if program == "rmdc" else subprocess.call(line, shell=True)
        assert codes[line] == 0 or "gate judge" in line, line

    entries = map(json.loads, Path("runs/walkthrough/ledger.jsonl").read_text().splitlines())
    verdicts = {entry["gate"]: entry["verdict"] for entry in entries if entry["kind"] == "verdict"}
    assert verdicts.keys() == {"learning", "backtracking"}
    assert verdicts["learning"] != "FAIL"
    judged = [code for line, code in codes.items() if "gate judge" in line]
    assert judged == [int({*verdicts.values()} != {"PASS"})]

    rows = [row for row in table("tables/results.csv") if row["metric"] == "test.board_accuracy"]
    solved = {row["arm"]: float(row["mean"]) for row in rows}
    assert solved["null"] < 0.1 < 0.4 < solved["treatment"]
    page = Path("report.html").read_text()
    for heading in ("Gates", "Against compute", "Learning curves", "Failures"):
        assert f"<h2>{heading}</h2>" in page
    short, long = (float(row["board_accuracy"]) for row in table("budgets.csv"))
    assert short < long
