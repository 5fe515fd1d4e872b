import dataclasses
import io
import json
from pathlib import Path

import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.data_gen.programs import corpus, files
from rmdc.studies.programs import arrays, solver
from tests.data_gen.programs.samples import FIBONACCI, PYTHON, graph


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    Path("src/fib.py").write_text(f"open('ran', 'w')\n{FIBONACCI}")
    Path("src/many.py").write_text(PYTHON)
    Path("src/broken.py").write_text("def f(:")
    Path("src/twice.rb").write_text("class A\n  def twice(x) = x * 2\nend\n")


@pytest.fixture
def rmdc(capsys, monkeypatch):
    def call(*args, code=0, stdin=""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        assert main(["graph", *args]) == code
        return capsys.readouterr()

    return call


def test_from_a_folder_to_a_value(rmdc):
    err = rmdc("extract", "src", "--output=c.jsonl", "--skipped=s.jsonl", "--max_nodes=40").err
    assert "syntax error: 1\n  broken.py:1" in err and "bubble_sort (" in err
    assert not Path("ran").exists()
    skipped = [json.loads(line) for line in Path("s.jsonl").read_text().splitlines()]
    kept = len(Path("c.jsonl").read_text().splitlines())
    assert kept + len(skipped) == PYTHON.count("def ") + 3
    assert rmdc("check", "c.jsonl").out == f"lawful: {kept} of {kept}\n"
    assert json.loads(rmdc("stats", "c.jsonl").out)["sha256"] == corpus.load("c.jsonl", 128).sha256
    assert rmdc("run", "c.jsonl", "--name=fib", "10").out == "55\n"
    assert rmdc("run", "c.jsonl", "--name=twice", '"ab"').out == '"abab"\n'
    assert rmdc("run", "c.jsonl", "--name=many.py:7", "[12, 18]", "0").out == "6\n"
    assert rmdc("run", "src/fib.py", "-3").out == "-3\n"
    assert len(rmdc("extract", "src", "--language=ruby").out.splitlines()) == 1


@pytest.mark.parametrize(
    ("expression", "printed"),
    [
        ("{1: (2, 3), None: range(2), 'a': 1.5}", '{"1": [2, 3], "null": [0, 1], "a": 1.5}'),
        ("{(10, 'a'), (2, 1), (2, 'b'), 3}", '[3, [2, 1], [2, "b"], [10, "a"]]'),
    ],
)
def test_a_result_is_strict_json(rmdc, expression, printed):
    Path("f.py").write_text(f"def f():\n    return {expression}")
    assert rmdc("run", "f.py").out == f"{printed}\n"


@pytest.mark.parametrize(
    ("expression", "named"),
    [
        ("[1e308 * 10]", "the number inf"),
        ("{1e308 * 10 - 1e308 * 10: 1}", "the number nan"),
        ("[{1: 2, '1': 3}]", 'two keys that are both written "1"'),
        ("{None: 2, 'null': 3}", 'both written "null"'),
        ("{(1, 2): 3}", "a sequence as a key, (1, 2)"),
        ("(-1) ** 0.5", "the complex number"),
        ("[f]", "holds a function"),
        ("zip([1], [2])", "a lazy sequence"),
    ],
)
def test_a_result_that_json_cannot_hold_is_named(rmdc, expression, named):
    Path("f.py").write_text(f"def f():\n    return {expression}")
    out, err = rmdc("run", "f.py", code=2)
    assert named in err and not out


def test_a_corpus_of_too_few_files_is_called_uneven(rmdc):
    err = rmdc("extract", "src/many.py").err
    assert "The test split has 0% of the graphs in place of 15%" in err


def test_generate_show_and_check(rmdc):
    generated = rmdc("generate", "--count=3", "--max_nodes=12").out
    assert rmdc("check", "-", stdin=generated).out == "lawful: 3 of 3\n"
    bill = rmdc("show", "src/fib.py", "--format=bill").out
    assert "fib (fib.py:2) breaks law 3" in rmdc("check", "-", stdin=f"\ufeff{bill}", code=1).out
    rmdc("show", "-", "--name=program_0_1", "--output=a.svg", stdin=generated)
    assert "<svg" in Path("a.svg").read_text()


def test_route_overrules_samples_that_do_not_fit_the_literals(rmdc, monkeypatch):
    true = dataclasses.replace(graph(FIBONACCI), operations=(), literals=())
    motifs = np.array([true.motifs])
    wrong = arrays.from_arrays(motifs[0], solver.solve(motifs, np.zeros((1, 24, 24, 2)))[0])
    monkeypatch.setattr("rmdc.studies.programs.router.route", lambda *_: [true, wrong, wrong])
    bill = rmdc("show", "src/fib.py", "--format=bill").out
    routed = rmdc("route", "-", "--workdir=run", stdin=bill)
    assert "1 of 3 samples" in routed.err
    assert rmdc("run", "-", "10", stdin=routed.out).out == "55\n"
    typed = rmdc("route", *json.loads(bill)["motifs"], "--workdir=run").out
    assert files.parse(typed, "output")[0].edges == wrong.edges


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", "takes one of extract"),
        ("extract", "takes DIR"),
        ("extract nowhere", "cannot read nowhere"),
        ("extract src/broken.py --output=new", "no method"),
        ("extract src --output=src/fib.py", "also an input"),
        ("extract src --output=new --skipped=./new", "a file each"),
        ("extract src --steps=3", "does not apply"),
        ("extract src --ouput=a", "Did you mean --output?"),
        ("generate --max_nodes=3", "5 to 128"),
        ("stats ruby", "no corpus 'ruby'"),
        ("stats src/fib.py", "not valid JSON"),
        ("run nowhere.py", "No such file"),
        ("run src/many.py", "choose one with --name: gcd (many.py:2)"),
        ("run src/many.py --name=nothing", "0 graphs named 'nothing'"),
        ("run src/fib.py ten", "not JSON"),
        ("run src/fib.py NaN", "the number nan"),
        ("run src/fib.py [1e999]", "the number inf"),
        ('run src/fib.py {"a":1,"a":2}', "two keys"),
        ("run src/fib.py 40 --steps=1000 --output=new", "limit of 1,000 steps"),
        ("route Boundary Message", "needs --workdir"),
        ("route Boundary,Mesage --workdir=run", "'Mesage' is not a motif"),
        ("route Boundary Message --workdir=run", "run"),
    ],
)
def test_bad_input_changes_nothing(rmdc, args, message):
    out, err = rmdc(*args.split(), code=2)
    assert message in err and not out
    assert [path.name for path in Path().iterdir()] == ["src"]
    assert Path("src/fib.py").read_text().endswith(FIBONACCI)
