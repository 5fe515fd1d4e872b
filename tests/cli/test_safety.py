"""No command loses a file, an error or a signal."""

import contextlib
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from rmdc.cli import solve
from rmdc.cli.main import main
from rmdc.evidence import checksums
from rmdc.training import run as runs
from tests.data_gen.reading.samples import line, puzzle, solved
from tests.training import tasks

RMDC = [sys.executable, "-m", "rmdc"]
SOLVE = ["solve", "puzzles.txt", "--solver=exact"]
SCORE = ["score", "answers.csv", "--column=prediction"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    runs.run(tasks.config(steps=2, note="answers.csv"), folder := tmp_path_factory.mktemp("run"))
    return folder


@pytest.fixture
def folder(tmp_path, finished, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("puzzles.txt").write_text(line(puzzle(9)) + "\n")
    Path("answers.csv").write_text(f"puzzle,prediction\n{line(puzzle(9))},{line(solved())}\n")
    Path("graph.col").write_text("p edge 2 1\ne 1 2\n")
    Path("guarded_rules.py").write_text("from rmdc.kernels import SUDOKU as RULES\n")
    Path("reading_rules.py").write_text("from guarded_rules import *\nopen('graph.col').close()\n")
    shutil.copytree(finished, "run")
    shutil.copytree(finished, "unfinished", ignore=shutil.ignore_patterns("SHA256SUMS"))
    shutil.copy("run/weights.safetensors", "renamed.bin")
    Path("link").symlink_to("run")
    return tmp_path


def contents(folder):
    files = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in files}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([*SOLVE, "--output=run/report.json"], "sealed run"),
        ([*SOLVE, "--output=link/answers.csv"], "sealed run"),
        ([*SOLVE, "--output=unfinished/metrics.jsonl"], "belongs to the run"),
        ([*SOLVE, "--output=renamed.bin"], "holds weights"),
        ([*SOLVE, "--output=ledger.jsonl"], "ledger"),
        ([*SOLVE, "--output=./puzzles.txt"], "also an input"),
        ([*SOLVE, "--problem=guarded_rules:RULES", "--output=guarded_rules.py"], "also an input"),
        ([*SOLVE, "--problem=reading_rules:RULES", "--output=graph.col"], "also an input"),
        (
            ["eval", "--workdir=run", "--output=answers.csv"],
            "also an input",
        ),  # Its config names it.
        ([*SCORE, "--rows=./same.csv", "--output=same.csv"], "cannot both go"),
        ([*SCORE, "--problem=graph.col", "--colours=2", "--output=graph.col"], "also an input"),
        (["generate", "colouring", "--count=2", "--output=run/graphs"], "sealed run"),
        (["graph", "generate", "--output=run/SHA256SUMS"], "sealed run"),
        (["eval", "--data=puzzles.txt", "--regions=graph.col", "--output=graph.col"], "an input"),
        (tasks.flags("run/inner"), "sealed run"),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_an_output_replaces_nothing_that_matters(folder, command, message, capsys):
    before = contents(folder)
    assert main(command) == 2
    assert message in capsys.readouterr().err
    assert contents(folder) == before and not checksums.faults(Path("run"))


@pytest.mark.parametrize("held", ["run/config.json", "ledger.jsonl", "tensorboard/events.out.1"])
def test_a_new_run_takes_no_folder_that_holds_other_results(folder, held):
    Path("outer", held).parent.mkdir(parents=True)
    shutil.copy("run/config.json", Path("outer", held))
    assert main(tasks.flags("outer")) == 2
    assert not Path("outer/config.json").exists()


def test_an_earlier_output_is_replaced(folder):
    for _ in range(2):
        assert main([*SOLVE, "--output", "out.csv"]) == 0


def test_a_short_write_is_an_error_when_output_is_unbuffered(folder):
    Path("puzzles.txt").write_text((line(puzzle(9)) + "\n") * 100)
    command = " ".join(["ulimit -f 10; PYTHONUNBUFFERED=1", *RMDC, *SOLVE, "> out.csv"])
    done = subprocess.run(command, shell=True, stderr=subprocess.PIPE)
    assert done.returncode == 2 and b"File too large" in done.stderr


@pytest.mark.parametrize(
    ("tail", "code"), [("--output=out.csv >&-", 0), (">&-", 2), ("> /dev/full", 2)]
)
def test_a_closed_or_full_output_gives_no_traceback(folder, tail, code):
    done = subprocess.run(" ".join([*RMDC, *SOLVE, tail]), shell=True, stderr=subprocess.PIPE)
    assert done.returncode == code and b"Traceback" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_native_search_and_leaves_no_partial_file(folder, number):
    # No 12 colours fit a clique of 13, and each of the many proofs takes a million guesses.
    edges = [f"e {a} {b}\n" for a in range(1, 14) for b in range(1, a)]
    Path("graph.col").write_text(f"p edge 13 {len(edges)}\n" + "".join(edges))
    Path("answers.csv").write_text("puzzle,prediction\n" + f"{'.' * 13},{'1' * 13}\n" * 20_000)
    before = contents(folder)
    command = [*RMDC, *SCORE, "--problem=graph.col", "--colours=12", "--output=out.csv"]
    with subprocess.Popen(command) as process, contextlib.ExitStack() as stack:
        stack.callback(process.kill)
        while not list(folder.glob(".rmdc-*")) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(1)
        process.send_signal(number)
        assert process.wait(60) in (128 + number, -number)
    assert contents(folder) == before


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("RESOURCE_EXHAUSTED: 40 GB")])
def test_running_out_of_memory_is_a_message(error, monkeypatch, capsys):
    def run(*_):
        raise error

    monkeypatch.setattr(solve, "run", run)
    assert main(SOLVE) == 2 and "out of memory" in capsys.readouterr().err


def test_ctrl_c_skips_the_shutdown_that_a_running_compilation_would_crash():
    script = (
        "import atexit, sys; from rmdc.cli import main, solve; atexit.register(print, 'shutdown')\n"
        "def run(*_): print('kept', end=''); raise KeyboardInterrupt\n"
        "solve.run = run; sys.exit(main.main())"
    )
    done = subprocess.run([sys.executable, "-c", script, "solve"], capture_output=True)
    assert (done.returncode, done.stdout) == (130, b"kept")
