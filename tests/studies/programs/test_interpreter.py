import copy
import dataclasses
import random

import pytest

from rmdc.data_gen.programs import curriculum
from rmdc.data_gen.programs.graph import DATA, Edge
from rmdc.errors import InputError
from rmdc.studies.programs import interpreter
from tests.data_gen.programs.samples import FIBONACCI, PYTHON, graph, graphs

LIBRARY = graphs(PYTHON)
SIGNS = ["+", "-", "*", "//", "%", "&", "|", "^", ">>", "<", "<=", "==", "!=", "and", "or"]


def original(source):
    names = {}
    exec(source, names)
    return names


def value(body, *args, language="python", **options):
    source = f"def f(x)\n{body}\nend" if language == "ruby" else f"def f(x):\n {body}"
    return interpreter.run(graph(source, language), args or [0], **options).value


def expression(rng, depth):
    """Mostly without brackets, so that precedence matters."""
    if not depth:
        return rng.choice(["x", "x", "3", "5", "-x", "~x", "-2 ** 2", "14"])
    a, b, c = (expression(rng, rng.randrange(depth)) for _ in range(3))
    plain = f"{a} {rng.choice(SIGNS)} {b} {rng.choice(SIGNS[:9])} {c}"
    return rng.choice([plain, plain, plain, f"({plain})", f"(not {a})", f"{a} if {b} else {c}"])


@pytest.mark.parametrize(
    "function", [g for g in LIBRARY[1:] if "." not in g.name], ids=lambda g: g.name
)
def test_functions_agree_with_python(function):
    rng, real = random.Random(0), original(PYTHON)[function.name]
    for _ in range(20):
        args = [[rng.randint(-9, 20) for _ in range(rng.randrange(7))], rng.randint(0, 12)]
        found = interpreter.run(function, copy.deepcopy(args), library=LIBRARY).value
        assert repr(found) == repr(real(*args))


def test_random_expressions_agree_with_python():
    rng, compared = random.Random(0), 0
    for _ in range(600):
        source, x = f"def f(x): return {expression(rng, 3)}", rng.randint(1, 30)
        try:
            expected = original(source)["f"](x)
        except (SyntaxError, ArithmeticError, ValueError):
            continue
        assert repr(interpreter.run(graph(source), [x]).value) == repr(expected), source
        compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x < 2 ? x : f(x - 1) + f(x - 2)", 55),
        ("a, b = 0, 1; x.times { a, b = b, a + b }; a", 55),
        ("return 1 if 0; 2", 1),
        (
            "[-7 / 2, -7 % 3, 7.0 / 2, 010, true == 1, [1][5], nil.to_s]",
            [-4, 2, 3.5, 8, False, None, ""],
        ),
        ("a = [1]; b = a; b += [2]; a << 3; [a, b]", [[1, 3], [1, 2]]),
        ("(1..x).select { |i| i.even? }.map do |i| next 0 if i == 4; i end", [2, 0, 6, 8, 10]),
        ("(1...x).each { |i| return i if i > 3 }; 0", 4),
        ("(1..x).each { |i| break i * 2 if i == 3 }", 6),
        (
            "h = {}; h[x] ||= 1; h[x] += 1; i = 0; i += 1 until i == 3; [h[x], h[0], i]",
            [2, None, 3],
        ),
        ("[[1, 2], [3, 4]].map { |a, b| a * b }.inject { |s, v| s + v }", 14),
        ("a = [0, 0]; i = 0; a[i] = (i += 1); a", [1, 0]),
        ("unless x > 3 then 1 else \"#{x}\\n\" + 'a\\'\\n' end", "10\na'\\n"),
        ("if x < 0 then 1 elsif x < 5 then 2 end", None),
    ],
)
def test_ruby_has_its_own_rules(body, expected):
    assert repr(value(body, 10, language="ruby")) == repr(expected)


def test_curriculum_programs_run_to_their_end():
    for index in range(100):
        program = curriculum.generate(1, index)
        count = sum(edge.kind == DATA and edge.target == 1 for edge in program.edges)
        assert type(interpreter.run(program, [3, -1, 4][:count]).value) is int


def test_the_step_limit_is_exact():
    function = graph(FIBONACCI)
    result = interpreter.run(function, [10])
    assert result.value == 55 and interpreter.run(function, [10], result.steps) == result
    with pytest.raises(InputError, match="limit"):
        interpreter.run(function, [10], result.steps - 1)


def test_recursion_goes_as_deep_as_pythons():
    assert value("return x and x + f(x - 1)", 990) == 990 * 991 // 2


def test_a_method_does_not_hide_a_built_in():
    library = graphs("class A:\n def len(self): return len(self)")
    assert interpreter.run(library[0], ["abc"], library=library).value == 3


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while True: pass", "limit of 30,000 steps"),
        ("return f(x)", "too deeply"),
        ("return [f(x) for _ in 'a']", "too deeply"),
        ("return 9 ** 9 ** 9", "bits"),
        ("return 1 << 10 ** 12", "bits"),
        ("return round(5, -10 ** 9)", "bits"),
        ("while True: x = x * x + 2", "bits"),
        ("return 'a' * 10 ** 12", "characters"),
        ("return ('a' * 9999).replace('', 'b' * 9999)", "characters"),
        ("return ('a' * 9999).join('b' * 9999)", "characters"),
        ("return '%999999999d' % 1", "outside the subset"),
        ("return f'{x:999999999}'", "outside the subset"),
        ("return [0] * 10 ** 12", "limit"),
        ("return sum(range(10 ** 12))", "limit"),
        ("return list(zip(range(10 ** 12)))", "limit"),
        ("return list(filter({}.get, range(10 ** 12)))", "limit"),
        ("x = [0]; x.extend(map(abs, x))", "limit"),
        ("for _ in range(60): x = x, x\n return hash", "not built in"),
        ("for _ in range(60): x = x, x\n return {x}", "limit"),
        ("x = []; x.append(x); return x", "holds itself"),
        ("return open('a')", "not built in"),
        ("return eval('1')", "not built in"),
        ("return x.__class__", "outside the subset"),
        ("return '{0.real}'.format(x)", "outside the subset"),
        ("import os", "does not have"),
        ("yield x", "does not have"),
        ("return 1 / x", "ZeroDivisionError"),
        ("raise KeyError(x)", "raised KeyError"),
        ("break", "outside a loop"),
        ("return f()", "needs a value for x"),
        ("return f(1, x=2)", r"takes \(x\)"),
    ],
)
def test_what_stops_a_program(body, message):
    with pytest.raises(InputError, match=message):
        value(body, steps=30_000)


def test_an_empty_block_costs_steps():
    with pytest.raises(InputError, match="limit"):
        value("(10 ** 12).times {}", language="ruby", steps=100)


def test_graphs_that_are_no_programs_are_refused():
    function = graph(FIBONACCI)
    for change, message in [
        (dict(edges=function.edges[:-1]), "law 3"),
        (dict(edges=(*function.edges, Edge(5, 1, DATA, 1))), "not a tree"),
        (dict(operations=(), literals=()), "only motifs"),
        (dict(literals=(None,) * len(function)), "needs a literal"),
        (dict(operations=("function", "if", *function.operations[2:])), "Condition, not a Message"),
        (dict(operations=("function", "list", *function.operations[2:])), "cannot be input 0"),
    ]:
        with pytest.raises(InputError, match=message):
            interpreter.run(dataclasses.replace(function, **change), [1])
