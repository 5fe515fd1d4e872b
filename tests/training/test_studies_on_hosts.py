"""Real studies train to the same loss on one device, on two processes and on 16 devices.

`RMDC_TEST_HOSTS=1` runs every study. Without it, one runs on two processes.
"""

import json
import os
import tarfile

import numpy as np
import pytest

from tests.test_stored_runs import ARCHIVE, RUNS, document, losses
from tests.training.processes import Process, free_port

pytestmark = pytest.mark.slow
opt_in = pytest.mark.skipif(not os.environ.get("RMDC_TEST_HOSTS"), reason="set RMDC_TEST_HOSTS=1")

TOLERANCE = 1e-4  # Of each step's loss. Sums over devices round differently.
NEWER = {"rules": ["--config=rules:smoke", "--config.steps=4", "--config.log_every=1"]}
BATCHES_OF_16 = {
    **dict.fromkeys(["sudoku", "transformer", "ruler", "ruler_teach", "rules"], "train.pool=16"),
    **dict.fromkeys(["addition", "text", "graph_families", "molecules"], "train.batch_size=16"),
    "ablations": "train.batch_size=64",
    "programs": "train.nodes=160",
    "rail": "data.batch_size=16",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The stored runs' archive has the flags and the input files of a tiny run of each task."""
    folder = tmp_path_factory.mktemp("studies")
    with tarfile.open(ARCHIVE) as archive:
        inputs = [each for each in archive if "/" not in each.name and each.isfile()]
        archive.extractall(folder, inputs, filter="data")
    return folder


def trained(folder, name, processes=1, devices=1):
    workdir = folder / f"{name}-{processes}x{devices}"
    if not (workdir / "SHA256SUMS").exists():
        flags = (json.loads((folder / "commands.json").read_text())["runs"] | NEWER)[name]
        flags = [*flags, f"--config.{BATCHES_OF_16[name]}"] if name in BATCHES_OF_16 else flags
        peers = [f"--coordinator=127.0.0.1:{free_port()}", f"--processes={processes}"]
        started = [
            Process(
                folder / f"log-{number}",
                *("train", *flags, f"--workdir={workdir}"),
                *([*peers, f"--process={number}"] if processes > 1 else []),
                devices=devices,
            )
            for number in range(processes)
        ]
        assert {each.wait() for each in started} == {0}, [each.output for each in started]
    return workdir


def cases():
    for name in (*RUNS, *NEWER):
        # Its evaluator draws training batches, while the second process waits.
        yield pytest.param(name, 2, 1, marks=() if name == "ablations" else opt_in)
        yield pytest.param(name, 1, 16, marks=opt_in)


@pytest.mark.parametrize(("name", "processes", "devices"), [*cases()])
def test_a_study_trains_evaluates_and_replays(name, processes, devices, folder, monkeypatch):
    monkeypatch.chdir(folder)
    alone, together = trained(folder, name), trained(folder, name, processes, devices)
    ours, theirs = (document(run / "report.json") for run in (together, alone))
    assert ours["hardware"]["devices"] == processes * devices
    assert ours["data_sha256"] == theirs["data_sha256"]
    assert ours.get("flops") == theirs.get("flops")
    np.testing.assert_allclose(losses(together), losses(alone), rtol=TOLERANCE)
    audit = Process(folder / "log-0", "audit", together, devices=devices)
    assert audit.wait() == 0, audit.output
