"""Starts a one-node Slurm of its own on loopback, and runs sweeps on it.

Opt in with RMDC_TEST_SLURM=1, as root, with Debian's slurm-wlm installed. It takes minutes.
"""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from rmdc.training import run, workdir
from tests.launch.sweeps import AWKWARD, CHECKOUT, launch, written
from tests.training import tasks
from tests.training.processes import free_port, wait_until

pytestmark = pytest.mark.skipif(not os.environ.get("RMDC_TEST_SLURM"), reason="RMDC_TEST_SLURM=1")

SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=low Nodes=ALL Default=YES PriorityTier=1
PartitionName=high Nodes=ALL PriorityTier=2
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def cluster():
    host = socket.gethostname().partition(".")[0]
    # Slurm binds to the address of the host's name.
    assert socket.gethostbyname(host) == "127.0.0.1", "the host's name must resolve to loopback"
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        ports = free_port(), free_port()
        (folder / "slurm.conf").write_text(SETTINGS.format(host=host, ports=ports, folder=folder))
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(64))
        folder.chmod(0o755)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PYTHONPATH", CHECKOUT)

        def start(*command):
            daemon = subprocess.Popen(command)
            stack.callback(daemon.wait)
            stack.callback(daemon.terminate)

        files = {
            "key-file": "key",
            "socket": "munge.socket",
            "pid-file": "pid",
            "seed-file": "seed",
        }
        start("munged", "--foreground", *(f"--{k}={folder / name}" for k, name in files.items()))
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: "idle" in slurm("sinfo", "--noheader"), pause=1)
        yield
        slurm("scancel", "--me")
        drain()


def drain():
    def is_empty():
        for job in slurm("squeue", "--noheader", "--array", "-t", "PD", "--format=%i").split():
            slurm("scontrol", "update", f"job={job}", "StartTime=now")  # Skips the requeue's delay.
        return not slurm("squeue", "--noheader")

    wait_until(is_empty, pause=2)


def test_a_sweep_with_a_failure_and_awkward_names(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = written(tmp_path, {"broken": {"task": "no.such:task"}, AWKWARD: {}})
    root = tmp_path / "it's $(touch pwned)"
    assert launch(capsys, config, root, "--on=slurm")[0] == 0
    drain()
    code, output = launch(capsys, config, root, "--status")
    assert code == 1 and "1 failed, 1 finished" in output, output
    assert "Starting 1 of 2" in launch(capsys, config, root, "--on=slurm")[1]
    drain()
    assert not (tmp_path / "pwned").exists()


@pytest.mark.parametrize("processes", [1, 2])
def test_a_job_survives_preemption_and_its_time_limit(tmp_path, capsys, monkeypatch, processes):
    fields = dict(steps=300, log_every=1, checkpoint_every=1000)
    config = written(tmp_path, {"a": {"task": "tests.training.tasks:steered", **fields}})
    flags = ["--on=slurm", f"--slurm=ntasks_per_node={processes}"]
    with monkeypatch.context() as patch:
        patch.setenv("TOY_PAUSE", "0.1")
        assert launch(capsys, config, tmp_path / "runs", *flags)[0] == 0
    assert "Starting 0" in launch(capsys, config, tmp_path / "runs", *flags)[1]
    job, folder = (
        slurm("squeue", "--noheader", "--format=%i"),
        workdir.at(tmp_path / "runs/a/seed-0"),
    )

    def has_moved_on():
        slurm("scontrol", "update", f"job={job}", "StartTime=now")
        logged = len(folder.metrics.read_text().splitlines()) if folder.metrics.exists() else 0
        return logged > max(folder.saved_steps(), default=0) + 3

    wait_until(has_moved_on, pause=1)
    slurm("sbatch", "--partition=high", "--exclusive", "--output=/dev/null", "--wrap=true")
    wait_until(lambda: len(folder.saved_steps()) == 1, pause=1)
    wait_until(has_moved_on, pause=1)
    slurm("scancel", "--signal=USR2", job)  # As Slurm warns of the time limit.
    wait_until(lambda: len(folder.saved_steps()) == 2, pause=1)
    drain()

    assert "1 finished" in launch(capsys, config, tmp_path / "runs", "--status")[1]
    assert (tmp_path / "runs/a/seed-0.log").read_text().count("Resuming after step") == 2
    report = json.loads(folder.report.read_text())
    assert report["hardware"]["devices"] == processes
    if processes == 1:
        unbroken = run.run(tasks.config(**fields), tmp_path / "unbroken")
        assert report["weights_sha256"] == unbroken["weights_sha256"]
