import json
import sys

import pytest

from rmdc.launch import jobs, local
from rmdc.training import workdir
from tests.launch.sweeps import AWKWARD, CHECKOUT, launch, written

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", CHECKOUT)


def test_a_failure_stops_no_other_run_and_a_relaunch_does_what_is_missing(tmp_path, capsys):
    root = tmp_path / "runs"
    config = written(tmp_path, {"broken": {"task": "no.such:task"}, AWKWARD: {"note": AWKWARD}})
    code, output = launch(capsys, config, root, "--dry_run")
    assert code == 0 and f"Would start: broken/seed-0, {AWKWARD}/seed-0" in output
    assert not root.exists()

    code, output = launch(capsys, config, root)
    assert code == 1 and "1 failed, 1 finished" in output
    assert "exit code 2: rmdc: cannot import the task" in output
    run = root / AWKWARD / "seed-0"
    assert json.loads((run / "report.json").read_text())["config"]["note"] == AWKWARD
    assert not (tmp_path / "pwned").exists()

    assert "Would start: broken/seed-0\n" in launch(capsys, config, root, "--dry_run")[1]
    config = written(tmp_path, {AWKWARD: {"note": AWKWARD}})
    code, output = launch(capsys, config, root)
    assert code == 0 and "Starting 0 of 1" in output
    assert "saved step 40 of 50" in launch(capsys, config, root, "--status", "--config.steps=50")[1]

    code, output = launch(capsys, config, root, "--config.eval.size=9")
    assert code == 1 and "Starting 0" in output and "eval.size: 200 there, 9 now" in output
    (run / "metrics.jsonl").write_text("")
    code, output = launch(capsys, config, root)
    assert code == 1 and "Starting 0" in output and "metrics.jsonl is altered" in output


def test_what_is_running_is_not_started_again(tmp_path, capsys):
    config, root = written(tmp_path, {"a": {}}), tmp_path / "runs"
    with workdir.locked(workdir.at(root / "a/seed-0")):
        code, output = launch(capsys, config, root)
        assert code == 0 and "Starting 0" in output and "1 running" in output
    with jobs.locked(root):
        code, output = launch(capsys, config, root)
        assert code == 2 and "another launch" in output


def test_runs_overlap_and_sigterm_reaches_them_all(tmp_path, capsys, monkeypatch):
    script = """
import os, pathlib, signal, sys, time
def save(*_):
    pathlib.Path(f"saved-{sys.argv[1]}").touch()
    sys.exit(143)
signal.signal(signal.SIGTERM, save)
pathlib.Path(f"ready-{sys.argv[1]}").touch()
if sys.argv[1] == "1":
    while not os.path.exists("ready-0"):
        time.sleep(0.01)
    os.kill(os.getppid(), signal.SIGTERM)
time.sleep(100)
"""
    monkeypatch.setattr(
        jobs.Job, "command", lambda job: [sys.executable, "-c", script, str(job.config["seed"])]
    )
    config = written(tmp_path, {"a": {}}, seeds=(0, 1, 2))
    assert launch(capsys, config, tmp_path / "runs", "--jobs=2")[0] == 143
    assert sorted(path.name for path in tmp_path.glob("saved-*")) == ["saved-0", "saved-1"]


@pytest.mark.parametrize(
    ("at_once", "expected"),
    [(1, ["5,7 None"]), (2, ["5 None", "7 None"]), (3, ["5 false", "7 None", "5 false"])],
)
def test_each_run_gets_a_gpu(tmp_path, capsys, monkeypatch, at_once, expected):
    names = ["CUDA_VISIBLE_DEVICES", "XLA_PYTHON_CLIENT_PREALLOCATE"]
    script = f"import os; print(*map(os.environ.get, {names}))"
    monkeypatch.setattr(jobs.Job, "command", lambda _: [sys.executable, "-c", script])
    monkeypatch.setattr(local, "_PROBE", "print('gpu 2')")
    monkeypatch.setenv("JAX_PLATFORMS", "")
    monkeypatch.setenv(names[0], "5,7")
    monkeypatch.delenv(names[1], raising=False)
    config = written(tmp_path, {"a": {}}, seeds=tuple(range(at_once + 1)))
    launch(capsys, config, tmp_path / "runs", f"--jobs={at_once}")
    *first, last = (log.read_text().strip() for log in sorted(tmp_path.glob("runs/a/*.log")))
    assert first == expected and last in expected

    monkeypatch.setattr(local, "_PROBE", "print('tpu 4')")
    assert "must be 1" in launch(capsys, config, tmp_path / "runs", "--jobs=2")[1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--slurm=time=5"], "goes with --on=slurm"),
        (["--on=tpu"], "needs --tpu and --zone"),
        (["--on=slurm", "--slurm=comment=a\nb"], "on one line"),
        (["--on=slurm", "--slurm=nodes=two"], "positive integer"),
        (["--on=slurm", "--slurm=array=1-3"], "launcher's to set"),
    ],
)
def test_bad_usage_starts_nothing(tmp_path, capsys, flags, message):
    code, output = launch(capsys, written(tmp_path, {"a": {}}), tmp_path / "runs", *flags)
    assert code == 2 and message in output
    assert not (tmp_path / "runs").exists()
