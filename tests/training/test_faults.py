"""Real processes, killed and starved. RMDC_TEST_KILLS sets how many kills."""

import json
import os
import random
import signal
import time

import pytest

from rmdc.evidence import checksums
from rmdc.training import workdir
from tests.training import tasks
from tests.training.processes import Process

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("RMDC_TEST_KILLS", 5))
# Nearly all of this run's time goes on writing and pruning checkpoints.
BUSY = dict(steps=8 * KILLS, checkpoint_every=2, log_every=1)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def unbroken(logs):
    process = Process(logs / "log", *tasks.flags(logs / "run", **BUSY))
    assert process.wait() == 0, process.output
    return results(logs / "run")


def results(folder):
    assert not checksums.faults(folder)
    log = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    report = json.loads((folder / "report.json").read_text())
    return report["weights_sha256"], [(record["step"], record["loss"]) for record in log]


def test_kills_at_random_moments_lose_no_checkpoint(unbroken, logs, tmp_path):
    folder, chance, newest = workdir.at(tmp_path), random.Random(0), 0
    for kill in range(KILLS):
        process = Process(logs / "log", *tasks.flags(tmp_path, **BUSY))
        # Timed from a mark in the run's progress, so that the machine's speed matters little.
        if kill == KILLS - 1:
            process.wait_until(folder.weights.exists)
        elif kill % 4 == 0:
            time.sleep(chance.uniform(0, 1))
        else:
            goal = min(newest + 2, BUSY["steps"])
            process.wait_until(lambda goal=goal: max(folder.saved_steps(), default=0) >= goal)
            time.sleep(chance.uniform(0, 0.2))
        process.send(signal.SIGKILL)
        assert process.wait() in (0, -signal.SIGKILL), process.output
        saved = folder.saved_steps()
        assert max(saved, default=0) >= newest
        assert not any(checksums.faults(folder.checkpoint(step)) for step in saved)
        newest = max(saved, default=0)
    process = Process(logs / "log", *tasks.flags(tmp_path, **BUSY))
    assert process.wait() == 0, process.output
    assert results(tmp_path) == unbroken


def test_a_second_run_and_a_failed_write_are_clear_errors(unbroken, logs, tmp_path):
    folder, flags = workdir.at(tmp_path), tasks.flags(tmp_path, **BUSY)
    first = Process(logs / "first", *flags, environment={"TOY_PAUSE": "0.2"})
    first.wait_until(folder.saved_steps)
    first.send(signal.SIGSTOP)
    second = Process(logs / "second", *flags)
    assert second.wait() == 2 and "in use by another run" in second.output
    first.send(signal.SIGTERM)
    first.send(signal.SIGCONT)
    assert first.wait() == 143 and "The same command resumes" in first.output

    saved = folder.saved_steps()
    starved = Process(logs / "starved", *flags, largest_file=2000)
    assert starved.wait() == 2
    assert "File too large" in starved.output and "Traceback" not in starved.output
    assert folder.saved_steps() == saved

    assert Process(logs / "log", *flags).wait() == 0
    assert results(tmp_path) == unbroken
