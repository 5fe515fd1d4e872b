"""Rules files and formulas, which bring their own rules."""

import gzip
import itertools
import json
import re

import numpy as np
import pytest

from rmdc.data_gen import problems
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import read_all, read_instances, read_puzzles
from rmdc.data_gen.reading.formulas import as_cnf, as_literals
from rmdc.data_gen.reading.stated import as_json
from rmdc.errors import InputError
from rmdc.kernels import AllDifferent, AtLeastOne, AtMostOne, Less, Sum, Table, host, sudoku
from tests.kernels import random_rules

SMALL = """{"name": "small", "cells": 4, "values": 3, "puzzle": "..1.", "rules": [
  {"all_different": [0, 1, 2]},
  {"sum": [1, 3], "equals": 5, "distinct": true},
  {"less": [0, 1]},
  {"table": [2, 3], "allowed": [[1, 2], [2, 1]]},
  {"at_most_one": [[0, 1], [3, 1]]}]}
"""
FORMULA = "c made up\np cnf 3  2 \n 1 -3 0\n2 3\n-1 0\n%\n0\n\n"


def test_a_rules_file_gives_its_rules_as_they_were_written():
    [(problem, puzzle, solution, name)] = read_instances(SMALL)
    assert (puzzle.tolist(), solution, name) == ([0, 0, 1, 0], None, "small")
    assert problem.rules == (
        AllDifferent([0, 1, 2]),
        Sum([1, 3], 5, distinct=True),
        Less([0, 1]),
        Table([2, 3], [[1, 2], [2, 1]]),
        AtMostOne([[0, 1], [3, 1]]),
    )


@pytest.mark.parametrize(
    "saved",
    [
        lambda record: json.dumps(record, indent=2, sort_keys=True).replace("\n", "\r\n"),
        lambda record: "\ufeff// a note\n" + json.dumps([record], indent=1),
        lambda record: json.dumps(record | {"puzzle": [[None, None], [1, None]], "cells": 4.0}),
        lambda record: json.dumps(record | {"puzzle": "00 10", "solution": None}),
    ],
)
def test_a_rules_file_may_be_saved_in_other_ways(saved, tmp_path):
    (path := tmp_path / "rules.json.gz").write_bytes(
        gzip.compress(saved(json.loads(SMALL)).encode())
    )
    assert [as_json(each) for each in read_instances(path)] == [as_json(*read_instances(SMALL))]


def test_written_problems_are_read_back():
    given = []
    for seed in range(60):
        problem = random_rules.problem(seed)
        solution = host.solve(np.zeros(problem.cells, int), problem=problem).solution
        puzzle = solution * (np.arange(problem.cells) < seed % 2)
        given.append(Instance(problem, puzzle, solution if solution.any() else None, f"é\n{seed}"))
    read = read_instances("\n".join(map(as_json, given)))
    for before, after in zip(given, read, strict=True):
        assert (before.problem.rules, before.name) == (after.problem.rules, after.name)
        np.testing.assert_equal(before[1:3], after[1:3])
    assert read_all(as_json(Instance(sudoku(9), np.zeros(81, int)))).problem.is_sudoku9


def test_a_puzzle_with_notes_on_its_rules_is_no_rules_file():
    for notes in ({"cells": 16, "values": 4}, {"cells": 16, "rules": ["rows", "columns", "boxes"]}):
        assert read_all(json.dumps([notes | {"puzzle": "1..4.4..2..3..1."}])).problem is sudoku(4)


def test_only_the_same_rules_are_joined():
    line = SMALL.replace("\n", "") + "\n"
    lines = line + line.replace("..1.", "2...") + line.replace('"equals": 5', '"equals": 4')
    assert [batch.lines.tolist() for batch in read_puzzles(lines)] == [[1, 2], [3]]
    with pytest.raises(InputError, match="one set of rules is needed here, but line 1 and line 3"):
        read_all(lines)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[1, 3]", "[1, 4]", "line 3: rule 2 (sum): a cell is from 0 to 3, got 4"),
        ('"equals"', '"equal"', 'rule 2 (sum): it has no key "equal". Did you mean equals?'),
        (', "equals": 5', "", 'rule 2 (sum): it needs the key "equals"'),
        ('"less"', '"lesser"', 'got {"lesser": [0, 1]}. Did you mean less?'),
        ('{"less": [0, 1]}', "[0, 1]", "line 4: rule 3 must be an object"),
        ('"less": [0, 1]', '"less": [0, 1], "less": [1, 2]', 'has the key "less" twice'),
        ('"less": [0, 1]', '"less": [0, true]', "expected a whole number, got True"),
        ("[2, 1]]", "[2, 0]]", "line 5: rule 4 (table): a value is from 1 to 3, got 0"),
        ('"puzzle"', '"puzzles"', 'a problem has no key "puzzles". Did you mean puzzle?'),
        ("..1.", "..4.", "the puzzle has '4' in cell 3"),
        ('"name": "small"', '"solution": "2313"', "rule 2 (sum): the solution breaks it"),
        ('"name": "small"', '"format_version": 2', "reads format_version 1, got 2"),
        ('"cells": 4', '"cells": 999999999', "from 1 to 100,000, got 999999999"),
        ('4, "values": 3', '99999, "values": 9', "cells times values may be 400,000, got 899,991"),
        ('"values": 3', '"values": 33', "1 to 32 values, got 33"),
        ('"values": 3, ', "", 'needs the key "values"'),
        ('"equals": 5', '"equals": ' + "9" * 5000, "line 1: Exceeds the limit"),
        ("[0, 1, 2]", "[" * 5000 + "]" * 5000, "nested 32 deep"),
        ("]}]}", "]}", "the file ends inside the record"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_in_a_rules_file_is_named(old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_instances(SMALL.replace(old, new))


def test_a_rules_file_names_the_problem_of_ordinary_puzzles(tmp_path):
    (path := tmp_path / "rules.json").write_text(SMALL)
    assert read_all("2...\n.3..\n", str(path)).problem.rules[2] == Less([0, 1])
    with pytest.raises(InputError, match="states its rules, so it takes no --problem"):
        read_all(path, "sudoku4")
    path.write_text(SMALL + SMALL.replace("[0, 1]}", "[1, 0]}"))
    with pytest.raises(InputError, match="line 7: these rules differ"):
        problems.problem_named(str(path))


def test_a_folder_gives_its_formulas_in_order(tmp_path):
    for name in ("b.cnf", "a.txt"):
        (tmp_path / name).write_text("c\n" * 200 + FORMULA)
    (tmp_path / "README").write_text("Some formulas.")
    first, second = read_instances(tmp_path)
    assert (first.name, second.name) == (str(tmp_path / "a.txt"), str(tmp_path / "b.cnf"))
    assert first.problem.rules == (
        AtLeastOne([(0, 2), (2, 1)]),
        AtLeastOne([(1, 2), (2, 2), (0, 1)]),
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-3", "-4", "line 3: a literal is a whole number from -3 to 3, got '-4'"),
        ("2 3\n", "x2 3\n", "line 4: a literal is a whole number from -3 to 3, got 'x2'"),
        ("3  2", "3 3", "line 2: 3 clauses are announced, but 2 follow"),
        ("3  2", "3 1", "line 5: 1 clauses are announced, but more follow"),
        ("-1 0", "-1", "the last clause does not end with 0"),
        ("%\n0", "%\n1 0", "'1 0' follows the closing %"),
        ("c made up", "c solution 112", "line 1: the board of `c solution` breaks a clause"),
        ("p cnf", "p wcnf", "expected `p cnf VARIABLES CLAUSES`, got 'p wcnf 3  2'"),
        ("3  2", "3 99999999", "at most 1,000,000 clauses"),
        ("3  2", "3000000 2", "1 to 100,000 variables"),
    ],
)
def test_a_fault_in_a_formula_is_named(old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_instances(FORMULA.replace(old, new))


def test_a_written_formula_has_a_model_for_each_solution_and_no_other():
    for seed in range(120):
        problem = random_rules.problem(seed)
        boards = random_rules.every_board(problem)
        clues = boards[seed % len(boards)] * (np.arange(problem.cells) < seed % 2)
        is_right = random_rules.are_solutions(problem, boards)
        is_right &= ((boards == clues) | (clues == 0)).all(-1)
        formula = read_all(as_cnf(Instance(problem, clues))).problem
        some = list(itertools.chain(np.flatnonzero(is_right)[:9], np.flatnonzero(~is_right)[:30]))
        given = 1 + (np.array([as_literals(boards[at], problem.values) for at in some]) > 0)
        given = np.pad(given, ((0, 0), (0, formula.cells - given.shape[1])))
        assert (host.solve(given, 1, problem=formula).count == is_right[some]).all(), problem.rules
