"""Runs jobs in turn on all the workers of a Cloud TPU VM.

Not run on a TPU: the commands follow the reference of gcloud 528, and are tested against a fake.
"""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rmdc.errors import InputError
from rmdc.launch.jobs import Job

SCRIPT = "rmdc-launch.sh"  # In each worker's home folder, as are its log and its lock.
LOG = "rmdc-launch.log"
_LOCK = "rmdc-launch.lock"
# It outlives the connection, and a second launch is refused while the first holds the TPU.
_START = (
    f"exec 9>{_LOCK}; flock -n 9 || {{ echo 'an earlier launch is still running' >&2; exit 1; }}; "
    f"mv {SCRIPT}.new {SCRIPT} || exit 1; nohup bash {SCRIPT} >>{LOG} 2>&1 </dev/null &"
)


class Tpu(NamedTuple):
    name: str
    zone: str
    project: str | None
    python: str  # On the workers, with rmdc installed.


def script(jobs: Sequence[Job], tpu: Tpu) -> str:
    """`rmdc train` itself skips a run that has finished, and one that fails stops no other."""
    lines = ["config=$(mktemp --suffix=.json)"]
    for job in jobs:
        train = [tpu.python, "-m", "rmdc", "train", f"--workdir={job.workdir.root}"]
        lines += [
            f'printf %s {shlex.quote(job.frozen_config.decode())} >"$config"',
            f'{shlex.join(train)} --config="$config" --coordinator=auto',
            f"printf '%s ended with exit code %s\\n' {shlex.quote(job.name)} $?",
        ]
    return "\n".join([*lines, 'rm "$config"', ""])


def commands(tpu: Tpu, script_path: Path) -> list[list[str]]:
    if tpu.name.startswith("-") or {":", "/"} & set(tpu.name):
        raise InputError(f"--tpu takes the name of a TPU VM, got {tpu.name!r}")
    gcloud = ["gcloud", "compute", "tpus", "tpu-vm"]
    where = [f"--zone={tpu.zone}", *([f"--project={tpu.project}"] if tpu.project else [])]
    return [
        [*gcloud, "scp", str(script_path), f"{tpu.name}:{SCRIPT}.new", *where, "--worker=all"],
        [*gcloud, "ssh", tpu.name, *where, "--worker=all", f"--command={_START}"],
    ]


def start(jobs: Sequence[Job], tpu: Tpu) -> None:
    if not shutil.which("gcloud"):
        raise InputError("gcloud is not on the PATH; install the Google Cloud CLI")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, SCRIPT)
        path.write_text(script(jobs, tpu), encoding="utf-8")
        for command in commands(tpu, path):
            if code := subprocess.run(command).returncode:
                raise InputError(f"`{shlex.join(command[:5])}` ended with exit code {code}")
