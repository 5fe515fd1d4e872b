"""The commands on work directories in object storage, with those on a disk as the oracle."""

import json
import random
import re
import signal
import tarfile
import time
from pathlib import Path

import pytest

import rmdc
from rmdc import storage
from rmdc.cli.main import main
from rmdc.evidence import checksums
from rmdc.storage import objects
from rmdc.training import sweep, weights, workdir
from tests.cli.test_gate import FILE as GATED
from tests.launch.sweeps import AWKWARD, CHECKOUT, launch, written
from tests.test_stored_runs import ARCHIVE
from tests.training import tasks
from tests.training.processes import Process, free_port, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", CHECKOUT)


def losses(run):
    return [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_bytes().splitlines()]


def test_a_run_resumes_extends_and_is_read(bucket, tmp_path, monkeypatch, capsys):
    local, run = tmp_path / "local", bucket / "run"
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="crash"):
        patch.setenv("TOY_CRASH_AT", "35")
        main(tasks.flags(run))
    assert main(["train", f"--config={run}/config.json", f"--workdir={run}/"]) == 0
    assert "Resuming after step 20" in capsys.readouterr().err
    assert main(tasks.flags(local)) == 0
    for place in (local, run):
        assert main(tasks.flags(place, steps=50)) == 0
    assert weights.read(run).sha256 == weights.read(local).sha256 and losses(run) == losses(local)
    assert main(["audit", str(run), f"{run}/earlier/40"]) == 0, capsys.readouterr()
    assert rmdc.evaluate(str(run))["metrics"] == rmdc.evaluate(local)["metrics"]
    assert main(["compare", str(run), str(local)]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["local"]

    table = ["eval", f"--workdir={run}", "--checkpoints", "--output=table.csv"]
    assert main(table) == main(table) == 0 and "table.csv.cells: 2" in capsys.readouterr().err
    storage.copy(run / "checkpoints/40", run / "checkpoints/50")
    assert main(table) == 0 and "table.csv.cells: 1" in capsys.readouterr().err
    assert main(["audit", str(run)]) == 1 and "is altered" in capsys.readouterr().out


def test_a_stored_sweep_reads_the_same_from_a_bucket(bucket, capsys):
    with tarfile.open(ARCHIVE) as archive:
        wanted = [each for each in archive if each.name.startswith(("sweep/", "commands"))]
        archive.extractall(".", wanted, filter="data")
    storage.copy(Path("sweep"), bucket / "sweep")
    flags = json.loads(Path("commands.json").read_text())["sweep"]

    def outputs(root):
        own = [*flags, f"--workdir={root}"]
        commands = [["launch", *own, "--status"], ["gate", "judge", *own, "--gate=backtracking"]]
        commands += [["compare", root], ["audit", root, "--noreplay"]]
        results = [(main(command), capsys.readouterr().out) for command in commands]
        # A verdict has a time of its own, and so a hash.
        return [
            (code, re.sub(r"Verdict at.*", "", text.replace(root, ""))) for code, text in results
        ]

    ours = outputs(str(bucket / "sweep"))
    assert [code for code, _ in ours] == [0, 1, 0, 0]
    assert ours == outputs(str(Path("sweep").absolute()))
    assert main(["report", str(bucket / "sweep")]) == 0
    assert "backtracking" in Path("report.html").read_text()


def test_weights_load_from_a_bucket(bucket, capsys):
    storage.copy(weights.located(None), bucket / weights.FILE_NAME)
    assert rmdc.load(str(bucket)).config == rmdc.load().config
    Path("puzzle.txt").write_text("1..4.4....4.4..1\n")
    main(["solve", "puzzle.txt", f"--weights={bucket / weights.FILE_NAME}"])
    assert "Exact search alone had 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["eval", "--workdir={}/absent"], "no weights at s3://"),
        (["audit", "{}/absent"], "is not a folder"),
        (["compare", "{}", "--output={}/table.csv"], "locally"),
        (["train", "--config={}/mine.py", "--workdir=run"], "a run's config.json"),
    ],
)
def test_what_is_refused(bucket, capsys, tmp_path, flags, message):
    assert main([flag.format(bucket) for flag in flags]) == 2
    assert message in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_a_wrong_key_or_bucket_is_an_error_and_no_empty_folder(served, monkeypatch, capsys):
    assert main(["audit", "s3://absent/run"]) == 2
    assert "s3://absent/run" in capsys.readouterr().err
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    objects.client.cache_clear()
    assert main(tasks.flags(served)) == 2
    assert "403" in (error := capsys.readouterr().err) and "wrong-secret" not in error


def test_a_sweep_is_registered_launched_and_judged(served, tmp_path, capsys):
    config = written(tmp_path, {AWKWARD: {}, "broken": {"task": "no.such:task"}})
    code, output = launch(capsys, config, served / "first", "--jobs=2")
    assert code == 1 and "1 finished, 1 failed" in output and "cannot import the task" in output
    assert (
        "Would start: broken/seed-0\n" in launch(capsys, config, served / "first", "--dry_run")[1]
    )

    Path("gated.py").write_text(GATED)
    flags = ["--config=gated.py", f"--workdir={served}/gated"]
    assert main(["gate", "register", *flags]) == 0
    for arm, configs in sweep.load("gated.py").items():
        for config in configs:
            rmdc.train(config, sweep.folder(served / "gated", arm, config.seed))
    assert main(["gate", "judge", *flags]) in (0, 1), capsys.readouterr()
    assert main(["audit", f"{served}/gated"]) == 0


def test_ten_kills_lose_no_finished_checkpoint(served, tmp_path):
    fields = dict(steps=60, checkpoint_every=1, log_every=1)
    flags, run = tasks.flags(served, **fields), workdir.at(served)
    draws, saved, cut_short = random.Random(0), 0, 0

    def newest():
        return max(run.saved_steps(), default=0)

    for _ in range(10):
        process = Process(tmp_path / "log", *flags, environment={"TOY_LEASE_SECONDS": "3"})
        # The kill comes soon after a second checkpoint's upload has begun.
        process.wait_until(lambda saved=saved: run.checkpoint(saved + 2).exists())
        time.sleep(draws.uniform(0, 0.1))
        finished = newest()
        process.send(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
        assert not saved or f"Resuming after step {saved}." in process.output, process.output
        saved = newest()
        assert saved >= finished > 0
        assert not any(checksums.faults(run.checkpoint(step)) for step in run.saved_steps())
        begun = {name.partition("/")[0] for name in storage.under(run.checkpoints)}
        cut_short += len(begun) > len(run.saved_steps())
    print(f"{cut_short} of the kills left a part of a checkpoint")
    assert main(flags) == main(tasks.flags(tmp_path / "unbroken", **fields)) == 0
    assert weights.read(served).sha256 == weights.read(tmp_path / "unbroken").sha256
    assert losses(served) == losses(tmp_path / "unbroken") and main(["audit", str(served)]) == 0


def test_a_second_writer_is_refused_and_a_paused_one_is_replaced(served, tmp_path):
    flags, run = tasks.flags(served, checkpoint_every=10), workdir.at(served)
    lease = {"TOY_LEASE_SECONDS": "3"}
    first = Process(tmp_path / "first", *flags, environment=lease | {"TOY_PAUSE": "0.5"})
    wait_until(run.is_in_use, pause=0.1)
    second = Process(tmp_path / "second", *flags, environment=lease)
    assert second.wait() == 2 and "in use by another run" in second.output

    wait_until(run.saved_steps, pause=0.1)
    first.send(signal.SIGSTOP)
    try:
        assert Process(tmp_path / "second", *flags, environment=lease).wait() == 0
    finally:
        first.send(signal.SIGCONT)
    assert first.wait() == 2 and "taken over" in first.output, first.output
    assert main(["audit", str(served)]) == 0


def test_two_processes_train_into_a_bucket(served, tmp_path):
    flags = [*tasks.flags(served), f"--coordinator=127.0.0.1:{free_port()}", "--processes=2"]
    pair = [Process(tmp_path / number, *flags, f"--process={number}") for number in "01"]
    assert [process.wait() for process in pair] == [0, 0], pair[0].output
    assert not checksums.faults(served)
