"""`solve` and `score` on problems that bring their own rules."""

import csv
import json
import re
from pathlib import Path

import pytest

import rmdc
from rmdc.cli.main import main
from rmdc.data_gen.instances import Instance
from rmdc.errors import InputError
from rmdc.kernels import Less, problem_of

RISING = {"name": "=rising", "cells": 3, "values": 3, "rules": [{"less": [0, 1]}, {"less": [1, 2]}]}
SUM = {"name": "a, sum", "cells": 2, "values": 9, "rules": [{"sum": [0, 1], "equals": 17}]}
NONE = {"name": "none", "cells": 4, "values": 2, "rules": [{"all_different": [0, 1, 2]}]}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("rules.jsonl").write_text(lines(RISING, SUM, NONE))
    Path("cnf").mkdir()
    Path("cnf/a.cnf").write_text("p cnf 3 3\n1 0\n-2 0\n2 3 0\n")
    Path("cnf/b.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")

    def run(*args, code=0):
        assert main(list(args)) == code
        return capsys.readouterr()[code > 0]

    return run


@pytest.fixture
def grades(run):
    def grades(text, *flags):
        Path("given").write_text(text)
        run("score", "given", "--rows=rows.csv", *flags)
        return [row["grade"] for row in csv.DictReader(Path("rows.csv").read_text().splitlines())]

    return grades


def test_each_problem_gets_a_row(run):
    assert run("solve", "rules.jsonl", "--solver=exact").splitlines() == [
        "puzzle,solution,status,solver,steps,name",
        '...,123,unique,exact,0,"\'=rising"',
        '..,89,multiple,exact,1,"a, sum"',
        '....,,none,exact,1,"none"',
    ]
    shown = run("solve", "rules.jsonl", "--solver=exact", "--format=grid")
    assert shown.startswith("# =rising: unique (exact, guesses: 0)\n123\n")


def test_formulas_are_answered_as_a_sat_solver_would(run):
    shown = run("solve", "cnf", "--solver=exact", "--format=dimacs").splitlines()
    assert shown[0] == "c file cnf/a.cnf"
    assert [line for line in shown if line[0] != "c"] == [
        "s SATISFIABLE",
        "v 1 -2 3 0",
        "s UNSATISFIABLE",
    ]


def test_python_takes_problems_in_every_form():
    problem = problem_of(2, 3, [Less([0, 1])])
    assert rmdc.solve(RISING, "exact").solution == rmdc.solve(lines(RISING), "exact").solution
    answers = rmdc.solve([SUM | {"puzzle": "9."}, problem, Instance(problem, [2, 0])], "exact")
    assert [each.solution for each in answers] == ["98", "12", "23"]
    assert answers[0].name == "a, sum"
    with pytest.raises(InputError, match="state their rules"):
        rmdc.solve(problem, "exact", problem="sudoku")


@pytest.mark.parametrize("form", ["csv", "json", "dimacs"])
def test_answers_are_scored_as_they_were_written(run, grades, form):
    def scored(source, *flags):
        return grades(
            run("solve", source, "--solver=exact", f"--format={form}", *flags),
            f"--puzzles={source}",
        )

    assert scored("rules.jsonl") == ["correct", "correct", "missing"]
    assert scored("rules.jsonl", "--samples=5") == ["correct"] * 3 + ["missing"]
    assert scored("cnf") == ["correct", "missing"]


def test_predictions_are_matched_by_name_or_in_order(run, grades):
    by_name = 'name,prediction\n"a, sum",99\n=rising,123\n'
    assert grades(by_name, "--puzzles=rules.jsonl") == ["correct", "breaks_a_rule", "missing"]
    in_order = lines({"reply": [1, 2, 3]}, {"reply": "<answer>98</answer>"}, {"reply": "12"})
    assert grades(in_order, "--puzzles=rules.jsonl") == ["correct", "correct", "not_a_board"]
    for text, fault in (
        ("prediction\n123\n98\n", "2 predictions for 3 puzzles"),
        ("name,prediction\nother,123\n", "line 2: this puzzle is not in --puzzles"),
    ):
        Path("given").write_text(text)
        assert fault in run("score", "given", "--puzzles=rules.jsonl", code=2)


@pytest.mark.parametrize("reply", ["212", "101", [1, 0, 1], [3, 1, -2], "v 1 -2 3 0"])
def test_a_formulas_prediction_may_be_bits_or_literals(grades, reply):
    assert grades(lines({"prediction": reply}), "--puzzles=cnf/a.cnf") == ["correct"]


def test_a_rules_file_may_hold_its_predictions(run, grades):
    given = lines(RISING | {"prediction": "132"}, SUM | {"prediction": "89", "puzzle": "8."})
    assert grades(given, "--train=rules.jsonl") == ["breaks_a_rule", "correct"]
    table = json.loads(run("score", "given", "--train=rules.jsonl", "--format=json"))["rows"]
    counts = {row["metric"]: (row["count"], row["of"]) for row in table}
    assert (counts["in_train_exactly"], counts["blank_cell_accuracy"]) == ((1, 2), (2, 4))
    Path("given").write_text(given.replace("puzzle", "puzle"))
    assert "Did you mean puzzle?" in run("score", "given", code=2)


def test_a_rules_file_is_the_problem_of_ordinary_puzzles(run, grades):
    Path("sum.json").write_text(lines(SUM))
    assert ",98,unique," in run("solve", "9.\n", "--problem=sum.json", "--solver=exact")
    given = "puzzle,prediction\n9.,98\n.9,99\n"
    assert grades(given, "--problem=sum.json") == ["correct", "breaks_a_rule"]


def test_the_manuals_problem_has_the_answer_that_it_shows(run):
    page = (Path(__file__).parents[2] / "docs/guide/problems.md").read_text()
    Path("small.json").write_text(re.search(r"(?s)```json\n(.*?)```", page)[1])
    assert re.search("each problem: (.*)", page)[1] in run("solve", "small.json", "--solver=exact")
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], {})
