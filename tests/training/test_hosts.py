"""Real processes that meet on loopback."""

import json
import shutil

import jax
import numpy as np
import pytest

from rmdc.evidence import checksums
from rmdc.training import hosts, weights, workdir
from tests.training import tasks
from tests.training.processes import Process, free_port

pytestmark = pytest.mark.slow

TOLERANCE = 1e-5  # Sums over devices round differently.
FIELDS = dict(steps=30, log_every=1, checkpoint_every=15)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def alone(logs):
    process = Process(logs / "log", *tasks.flags(logs / "run", "awkward", **FIELDS))
    assert process.wait() == 0, process.output
    return logs / "run"


def pair(logs, flags, second=(), environment=()):
    peers = [f"--coordinator=127.0.0.1:{free_port()}", "--processes=2"]
    return [
        Process(logs / "0", *flags, *peers, "--process=0"),
        Process(logs / "1", *flags, *peers, "--process=1", *second, environment=environment),
    ]


def assert_same_run(folder, other):
    def losses(run):
        lines = (run / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line)["loss"] for line in lines]

    assert not checksums.faults(folder)
    np.testing.assert_allclose(losses(folder), losses(other), rtol=TOLERANCE)
    ours, theirs = (weights.read(run).params["linear"]["weight"] for run in (folder, other))
    np.testing.assert_allclose(ours, theirs, atol=TOLERANCE)


def test_two_processes_stop_together_resume_and_match_one(alone, logs, tmp_path):
    flags = tasks.flags(tmp_path, "awkward", **FIELDS)
    stopped = pair(logs, flags, environment={"TOY_SIGTERM_AT": "3", "TOY_PAUSE": "0.2"})
    assert [process.wait() for process in stopped] == [143, 143], stopped[0].output
    assert 3 <= workdir.at(tmp_path).saved_steps()[-1] < FIELDS["steps"]
    # A resumed run makes batch 1 too, before its first step.
    stopped = pair(logs, flags, environment={"TOY_SIGTERM_AT": "1", "TOY_PAUSE": "0.2"})
    assert [process.wait() for process in stopped] == [143, 143], stopped[0].output

    first, second = pair(logs, flags)
    assert (first.wait(), second.wait()) == (0, 0), first.output + second.output
    assert "accuracy" in first.output and "accuracy" not in second.output
    assert json.loads((tmp_path / "report.json").read_text())["hardware"]["devices"] == 2
    assert_same_run(tmp_path, alone)

    (tmp_path / "SHA256SUMS").unlink()
    shutil.rmtree(tmp_path / "checkpoints/30")
    on_four = Process(logs / "log", *flags, devices=4)
    assert on_four.wait() == 0 and "Resuming after step 15" in on_four.output, on_four.output
    assert_same_run(tmp_path, alone)


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [([], ["--config.seed=1"], "another config than"), (["--config.seed=1"], [], "seed: 0 there")],
)
def test_a_refusal_stops_both(alone, logs, ours, theirs, message):
    for process in pair(logs, [*tasks.flags(alone, "awkward", **FIELDS), *ours], theirs):
        assert process.wait() == 2 and message in process.output, process.output


def test_a_batch_must_divide_among_the_devices(logs, tmp_path):
    process = Process(logs / "log", *tasks.flags(tmp_path), devices=3)
    assert process.wait() == 2 and "8 does not divide among 3" in process.output


def test_a_bucket_that_the_devices_cannot_share_is_refused_before_any_step(logs, tmp_path):
    fields = ["data.corpus=curriculum", "data.buckets=16,32", "train.nodes=256"]
    flags = ["--config=programs", f"--workdir={tmp_path}", *(f"--config.{each}" for each in fields)]
    process = Process(logs / "log", "train", *flags, devices=16)
    assert process.wait() == 2 and "train.nodes is a multiple of 512" in process.output
    assert not (tmp_path / "metrics.jsonl").exists()


@pytest.mark.parametrize(
    ("tasks_per_node", "more", "expected"),
    [
        (4, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, [3]),
        (4, {"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}, [6, 7]),
        (1, {"CUDA_VISIBLE_DEVICES": "4,5,6"}, [0, 1, 2]),
        (4, {"CUDA_VISIBLE_DEVICES": "0", "SLURM_GPUS_PER_TASK": "1"}, [0]),
        (2, {"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_GPUS_PER_TASK": "h100:2"}, [0, 1]),
        (2, {"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_GPUS_PER_TASK": "1"}, [1]),
        (2, {"CUDA_VISIBLE_DEVICES": "0,1", "JAX_LOCAL_DEVICE_IDS": "0"}, None),
        (2, {}, [1]),
    ],
)
def test_the_gpus_of_a_nodes_last_task(tasks_per_node, more, expected):
    count = 2 * tasks_per_node
    slurm = dict(SLURM_NTASKS=count, SLURM_STEP_NUM_NODES=2, SLURM_LOCALID=tasks_per_node - 1)
    environment = {name: str(value) for name, value in slurm.items()} | more
    assert hosts.gpus_of_slurm_task(environment, count) == expected
    assert hosts.gpus_of_slurm_task(environment, None) == expected
    assert hosts.gpus_of_slurm_task(environment, count + 1) is None


@pytest.mark.parametrize(("platform", "is_cached"), [("gpu", False), ("tpu", True)])
def test_processes_on_gpus_use_no_cache_of_compiled_code(monkeypatch, platform, is_cached):
    changes = {}
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    monkeypatch.setattr(jax.config, "update", changes.__setitem__)
    hosts.compile_together()
    assert changes.get("jax_enable_compilation_cache", True) == is_cached
