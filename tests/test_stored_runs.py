"""What the first release stored still opens, resumes, evaluates and passes its audit.

`stored/version-1.tar.xz` was made by commit 288850b, and must never be made again. It holds a tiny
finished run and an unfinished one for every task, a sweep with its ledger, and a file of program
graphs. `commands.json` has the flags that made them. The one edit is that the absolute path in each
checkpoint's `commit_success.txt` was made relative, under a new seal.
"""

import json
import re
import tarfile
from pathlib import Path

import jax
import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.training import sweep, weights

pytestmark = pytest.mark.slow

ARCHIVE = Path(__file__).parent / "stored" / "version-1.tar.xz"
RUNS = (
    *("sudoku", "transformer", "ablations", "search", "addition", "text"),
    *("graph_families", "molecules", "programs", "rail", "ruler", "ruler_teach"),
)
TOLERANCE = 1e-3  # Another instruction set rounds differently.


@pytest.fixture
def commands(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("commands.json").read_text())


def document(path):
    return json.loads(Path(path).read_text())


def losses(folder):
    return [json.loads(line)["loss"] for line in Path(folder, "metrics.jsonl").open()]


def flat(folder):
    leaves = jax.tree.leaves(weights.read(folder).params)
    return np.concatenate([np.zeros(0), *map(np.ravel, leaves)])


def test_the_archive_has_all_eleven_tasks(commands):
    assert set(commands["runs"]) == set(RUNS)
    assert len({document(f"{name}/finished/config.json")["config"]["task"] for name in RUNS}) == 11


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_resumes_evaluates_and_replays(name, commands, capsys):
    finished, unfinished = Path(name, "finished"), Path(name, "unfinished")
    train, report = ["train", *commands["runs"][name]], document(finished / "report.json")

    # Relative positions cannot tell a blank window's positions apart, so rounding chooses the most
    # confident. Text's samples by confidence therefore replay only on the CPU that drew them.
    replay = "--noreplay" if name == "text" else f"--tolerance={TOLERANCE}"
    assert main(["audit", str(finished), replay]) == 0, capsys.readouterr()
    assert main([*train, f"--workdir={finished}"]) == 0
    assert document(finished / "report.json") == report

    assert main(["eval", f"--workdir={finished}", "--output=again.json"]) == 0
    again = document("again.json")
    assert again["weights_sha256"] == report["weights_sha256"]
    for evaluator, metrics in report["metrics"].items():
        assert again["data_sha256"][evaluator] == report["data_sha256"][evaluator]
        assert metrics.keys() & again["metrics"][evaluator].keys()
    for metric, stored in report["metrics"]["test"].items() if name == "text" else ():
        if not re.match(r"chose|(fixed_k|entropy_budget).*_at_2", metric):
            assert again["metrics"]["test"][metric] == pytest.approx(stored, rel=TOLERANCE)

    halfway = flat(unfinished / "checkpoints/2") if report["config"]["steps"] else np.zeros(0)
    assert main([*train, f"--workdir={unfinished}"]) == 0
    assert document(unfinished / "report.json")["data_sha256"] == report["data_sha256"]
    assert losses(unfinished) == pytest.approx(losses(finished), rel=TOLERANCE)
    # The last two updates need the optimiser's state and the carry as they were.
    error, moved = (np.linalg.norm(other - flat(finished)) for other in (flat(unfinished), halfway))
    assert error <= 0.05 * moved
    assert main(["audit", str(unfinished), "--noreplay"]) == 0, capsys.readouterr()


def test_a_stored_ledger_keeps_its_verdict_and_takes_another(commands, capsys):
    before = Path("sweep/ledger.jsonl").read_bytes()
    assert main(["gate", "show", "--workdir=sweep"]) == 0
    shown = capsys.readouterr().out
    assert "learning: AMBIGUOUS" in shown
    assert "0.25 [0, 0.7099]" in shown
    assert "backtracking: REGISTERED" in shown

    assert main(["launch", *commands["sweep"], "--status"]) == 0
    assert "9 finished" in capsys.readouterr().out
    assert main(["gate", "judge", *commands["sweep"], "--gate=backtracking"]) == 1
    judged = capsys.readouterr().out
    assert "backtracking: AMBIGUOUS" in judged
    assert re.findall(r"method (\S+):", judged) == ["paired-t-gaffke", "pooled-t-gaffke"]
    assert Path("sweep/ledger.jsonl").read_bytes().startswith(before)

    assert main(["audit", "sweep", "--noreplay"]) == 0
    assert main(["compare", "sweep"]) == 0
    assert main(["report", "sweep"]) == 0


def test_a_stored_sweep_is_finished_with_the_defaults_that_it_began_with(commands):
    spec = commands["sweep"][0].removeprefix("--config=")
    continued = sweep.continued(sweep.load(spec), Path("sweep"))
    assert {config.defaults_version for arm in continued.values() for config in arm} == {1}


def test_stored_program_graphs_open(commands, capsys):
    assert main(["graph", "check", "graphs.jsonl"]) == 0
    assert "lawful: 3 of 3" in capsys.readouterr().out


def test_a_stored_registry_opens_by_its_hashes(commands):
    flags = commands["runs"]["rail"]
    hashes = document("rail/finished/report.json")["hashes"]["test"]
    pinned = [
        "--config.registry.path=rail/finished/registry.json",
        f"--config.registry.file_sha256={hashes['registry_file_sha256']}",
        f"--config.registry.payload_sha256={hashes['registry_payload_sha256']}",
    ]
    assert main(["train", *flags, *pinned, "--config.steps=0", "--workdir=pinned"]) == 0
    assert (
        Path("pinned/registry.json").read_bytes()
        == Path("rail/finished/registry.json").read_bytes()
    )
