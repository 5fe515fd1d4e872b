"""Against a fake gcloud, whose one worker is a local folder with a fake Python."""

import json
import shutil
import sys

import pytest

from tests.launch.sweeps import AWKWARD, launch, program, written
from tests.training.processes import wait_until

TOOLS = ("bash", "flock", "mktemp", "mv", "nohup", "rm")
pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason="needs Linux's tools")

GCLOUD = """
import argparse, os, shutil, subprocess, sys
assert sys.argv[1:4] == ["compute", "tpus", "tpu-vm"]
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("verb", choices=["scp", "ssh"])
parser.add_argument("names", nargs="+")
for flag in ("zone", "project", "worker", "command"):
    parser.add_argument(f"--{flag}")
args = parser.parse_args(sys.argv[4:])
assert (args.zone, args.project, args.worker) == ("z", "p", "all")
os.chdir(os.environ["WORKER"])
if args.verb == "scp":
    shutil.copy(args.names[0], args.names[1].removeprefix("t:"))
else:
    assert args.names == ["t"]
    sys.exit(subprocess.run(["bash", "-c", args.command]).returncode)
"""
PYTHON = """
import json, os, sys, time
if "--dry_run" in sys.argv:
    sys.exit(os.path.exists("broken"))
flags = dict(arg.split("=", 1) for arg in sys.argv[4:])
with open("calls", "a") as calls:
    print(json.dumps([sys.argv[1:4], flags, json.load(open(flags["--config"]))]), file=calls)
for _ in range(3000):
    if not os.path.exists("go"):
        time.sleep(0.01)
sys.exit(3)
"""
FLAGS = ("--on=tpu", "--tpu=t", "--zone=z", "--project=p")


@pytest.fixture
def worker(tmp_path, monkeypatch):
    tools, home = tmp_path / "bin", tmp_path / "home"
    program(tools, "gcloud", f"#!{sys.executable}{GCLOUD}")
    program(tools, "python3", f"#!{sys.executable}{PYTHON}")
    for tool in TOOLS:
        (tools / tool).symlink_to(shutil.which(tool))
    home.mkdir()
    monkeypatch.setenv("PATH", str(tools))  # Alone, so that no real gcloud can be found.
    monkeypatch.setenv("WORKER", str(home))
    monkeypatch.setenv("HOME", str(home))
    return home


def test_the_workers_run_each_job_once_with_its_text_intact(worker, tmp_path, capsys):
    config = written(tmp_path, {"a": {}, AWKWARD: {"note": AWKWARD + "\\n\n"}})
    assert launch(capsys, config, "/mnt/my runs", *FLAGS)[0] == 0
    code, output = launch(capsys, config, "/mnt/my runs", *FLAGS)
    assert code == 2 and "tpu-vm ssh` ended with exit code 1" in output
    (worker / "go").touch()
    log = worker / "rmdc-launch.log"
    wait_until(lambda: log.exists() and log.read_text().count("exit code 3") == 2)
    _, (command, flags, stored) = map(json.loads, (worker / "calls").read_text().splitlines())
    assert command == ["-m", "rmdc", "train"] and flags["--coordinator"] == "auto"
    assert flags["--workdir"] == f"/mnt/my runs/{AWKWARD}/seed-0"
    assert stored["config"]["note"] == AWKWARD + "\\n\n"
    assert not (worker / "pwned").exists()


def test_nothing_starts_unless_the_workers_can_train(worker, tmp_path, capsys):
    config, flags = written(tmp_path, {"a": {}}), [*FLAGS, "--python=~/my env/python"]
    code, output = launch(capsys, config, "/mnt/runs", *flags)
    assert code == 2 and "exit code 127" in output
    program(worker / "my env", "python", f"#!{sys.executable}{PYTHON}")
    (worker / "broken").touch()
    assert launch(capsys, config, "/mnt/runs", *flags)[0] == 2
    assert not (worker / "rmdc-launch.log").exists()

    (worker / "broken").rename(worker / "go")
    assert launch(capsys, config, "/mnt/runs", *flags)[0] == 0
    log = worker / "rmdc-launch.log"
    wait_until(lambda: log.exists() and "exit code 3" in log.read_text())


def test_a_dry_run_calls_nothing(worker, tmp_path, capsys):
    code, output = launch(capsys, written(tmp_path, {"a": {}}), "/mnt/runs", *FLAGS, "--dry_run")
    assert code == 0 and "gcloud compute tpus tpu-vm ssh t --zone=z" in output
    assert "--workdir=/mnt/runs/a/seed-0" in output
    assert not any(worker.iterdir())
