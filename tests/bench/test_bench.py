import json

import numpy as np
import pytest

from rmdc.bench import generator, peers, verifier
from rmdc.cli.main import main
from rmdc.kernels import library
from tests.kernels import cases

pytestmark = pytest.mark.skipif(library.load("verifier") is None, reason="not built")
QUICK = ["bench", "--count=16", "--lines=50", "--repeats=1", "--seconds=0", "--skip=xla,pallas"]


@pytest.mark.slow
def test_bench_prints_tables_and_writes_a_document(tmp_path, capsys):
    file, output = tmp_path / "mixed.txt", tmp_path / "bench.json"
    file.write_bytes(peers.as_lines(cases.boards("sudoku")[10:]))  # None, one and many solutions.
    sections = "--sections=verifier,generator,command"
    assert main([*QUICK, sections, str(file), f"--output={output}"]) == 0
    document, printed = json.loads(output.read_text()), capsys.readouterr().out
    assert document["format_version"] == 1
    assert document["hardware"]["native_instructions"] in ("avx2", "portable")
    assert {race["section"] for race in document["races"]} == {"verifier", "generator", "command"}
    assert document["races"][1]["timings"][0]["items"] == 27
    assert all(race["name"] in printed for race in document["races"])
    assert "xla" not in printed


def test_a_wrong_answer_exits_1_and_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(peers, "has_qqwing", lambda: True)
    monkeypatch.setattr(peers, "qqwing", lambda boards: lambda: np.zeros(len(boards)))
    assert main([*QUICK, "--sections=verifier", f"--output={tmp_path / 'bench.json'}"]) == 1
    assert "qqwing gave a wrong answer" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_generator_is_held_to_minimal_puzzles():
    puzzles = verifier.generated(16, 0)
    assert generator.are_minimal(puzzles)
    assert not generator.are_minimal(cases.full_boards("sudoku"))
    assert not generator.are_minimal(puzzles * (np.arange(81) > 8))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sections=solver"], "'solver'"),
        (["--skip=everything"], "'everything'"),
        (["--repeats=0"], "repeats"),
        (["--tdoku=missing.so"], "missing.so"),
        (["--sections=generator", "puzzles.txt"], "leaves out"),
    ],
)
def test_bad_usage_is_named(flags, message, capsys):
    assert main([*QUICK, *flags]) == 2
    assert message in capsys.readouterr().err
