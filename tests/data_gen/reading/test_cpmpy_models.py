import csv
import dataclasses
import itertools
import json
import operator
import random
import re

import pytest

import rmdc
from rmdc.cli.main import main
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import from_cpmpy, read_all
from rmdc.data_gen.reading.stated import as_json
from rmdc.errors import InputError
from rmdc.kernels import host
from tests.kernels import random_rules

cp = pytest.importorskip("cpmpy")

OPERATORS = ("eq", "ne", "lt", "le", "gt", "ge")
QUEENS = """
import cpmpy as cp
q = cp.intvar(0, 5, shape=6, name="q")
model = cp.Model([cp.AllDifferent([q[i] + sign * i for i in range(6)]) for sign in (0, 1, -1)])
"""


def constraints(rng, x, y, z, a, b):
    k, compare = rng.randint(-2, 5), getattr(operator, rng.choice(OPERATORS))
    return [
        cp.AllDifferent(x, y, z),
        cp.AllDifferent(x + 1, y, -z, a),
        cp.AllDifferent(x, x * x, k),
        cp.AllDifferentExcept0(x, y, z),
        compare(x, y),
        compare(x, k),
        compare(x + y + z, k),
        compare(2 * x - 3 * y + a, z - k),
        compare(a + ~b + (x == k), rng.randint(0, 3)),
        compare(cp.Count([x, y, z], k), a),
        compare(x * y, z),
        compare(abs(x - y), k),
        compare(6 // x + y, k),
        compare(cp.max([x, y]), z),
        cp.Element([x, y, 2], z) == k,
        cp.Table([x, z], [[rng.randint(-2, 4), rng.randint(-2, 4)] for _ in range(20)]),
        cp.NegativeTable([x, y, a], [[1, 1, 0]]),
        a | ~b | (x > k),
        (a & (y == k)).implies(~b),
        ~(a | (x < y)),
        a == (x != z),
        cp.Xor([a, b]) & (z != k),
        cp.BoolVal(k > -2),
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_rules_allow_what_cpmpy_does():
    for seed in range(138):
        rng = random.Random(seed)
        lows = [rng.randint(-2, 2) for _ in "xyz"] if seed % 2 else [seed % 3] * 3
        ints = [cp.intvar(low, low + rng.randint(0, 2)) for low in lows]
        variables = [*ints, cp.boolvar(), cp.boolvar()]
        options = constraints(rng, *variables)
        constraint = options[seed % len(options)]
        problem = from_cpmpy(cp.Model(constraint, [each >= each.lb for each in variables]))
        wanted = []
        for values in itertools.product(*(range(v.lb, v.ub + 1) for v in variables)):
            for variable, value in zip(variables, values, strict=True):
                variable._value = value
            if cp.expressions.utils.argval(constraint):
                wanted.append(values)
        boards = random_rules.every_board(problem)
        groups = dataclasses.replace(problem, rules=(), variables=None)
        is_right = host.check(boards, problem=groups)
        found = (problem.variables.of(board) for board in boards[is_right])
        assert sorted(tuple(f[v.name] for v in variables) for f in found) == wanted, constraint
        assert (host.check(boards, problem=problem) == is_right).all()
        assert read_all(as_json(Instance(problem, boards[0]))).problem.rules == problem.rules


def test_the_answer_is_left_in_the_variables():
    s, e, n, d, m, o, r, y = letters = cp.intvar(0, 9, shape=8, name=list("sendmory"))
    left = 1000 * (s + m) + 100 * (e + o) + 10 * (n + r) + d + e
    model = cp.Model(cp.AllDifferent(letters), s > 0, m > 0)
    model += left == 10000 * m + 1000 * o + 100 * n + 10 * e + y
    answer = rmdc.solve(model, "exact")
    assert letters.value().tolist() == [9, 5, 6, 7, 1, 0, 8, 2]
    assert (answer.status, answer.variables["s"]) == ("unique", 9)
    model += s < 9
    assert rmdc.solve(model, "exact").variables is None and s.value() is None


def test_a_large_global_constraint_is_taken_through_its_decomposition():
    x = cp.intvar(1, 12, shape=12, name="x")
    assert rmdc.solve(cp.Model(cp.IncreasingStrict(x)), "exact").solution == "123456789ABC"


def test_what_is_not_supported_is_refused_by_name():
    x = cp.intvar(0, 9, shape=10, name="x")
    for model, message in [
        (cp.Model(cp.Circuit(x)), "Circuit is not supported over so many variables"),
        (cp.Model(cp.NValue(x) == 3), "NValue is not supported"),
        (cp.Model(x[0] > 1, maximize=x[0] + x[1]), "does not optimise, and the model has maximize"),
        (cp.Model(cp.intvar(0, 99, name="wide") > 1), "wide goes from 0 to 99"),
        (cp.Model(cp.DirectConstraint("AddAutomaton", (x,))), "DirectConstraint AddAutomaton"),
        (cp.Model(), "no variables"),
    ]:
        with pytest.raises(InputError, match=re.escape(message)):
            from_cpmpy(model)


def test_cpmpy_has_the_last_word_on_an_answer():
    x = cp.intvar(1, 2, shape=2)
    other = from_cpmpy(cp.Model(x[0] > x[1])).variables
    problem = dataclasses.replace(from_cpmpy(cp.Model(x[0] < x[1])), variables=other)
    with pytest.raises(RuntimeError, match="breaks the rules"):
        rmdc.solve(problem, "exact")


def test_a_model_on_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "six_queens.py").write_text(QUEENS)

    def solve(*args):
        assert main(["solve", "--solver=exact", *args]) == 0
        return capsys.readouterr().out

    rows = list(csv.DictReader(solve("six_queens:model", "--samples=9").splitlines()))
    found = sorted(list(json.loads(row["variables"]).values()) for row in rows)
    assert found == [[row * step % 7 - 1 for row in range(1, 7)] for step in (2, 3, 4, 5)]
    [row] = json.loads(solve("2.....", "--problem=six_queens:model", "--format=json"))
    assert (row["solution"], row["variables"]["q[1]"]) == ("246135", 3)
    assert "\nq[5] = " in solve("--problem=six_queens:model", "--format=grid")

    wrong = dict.fromkeys(row["variables"], 0)
    records = [{"prediction": each} for each in (row["variables"], wrong, {"q[0]": 1})]
    for text, correct in (
        ("\n".join(map(json.dumps, records)), (1, 3)),
        (solve("six_queens:model", "--samples=9"), (4, 4)),
        (solve("six_queens:model", "--format=json"), (1, 1)),
    ):
        (tmp_path / "given").write_text(text)
        assert main(["score", "given", "--problem=six_queens:model", "--format=json"]) == 0
        accuracy = json.loads(capsys.readouterr().out)["rows"][0]
        assert (accuracy["count"], accuracy["of"]) == correct
