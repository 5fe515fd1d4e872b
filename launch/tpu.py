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
    """Returns what each worker runs. With the argument `check`, it trains nothing.

    The check is a dry run of each task's first job, which needs Python, rmdc, the task, its data
    and the work directory. `rmdc train` skips a finished run, and one that fails stops no other.
    """
    home, rest = ('"$HOME"/', tpu.python[2:]) if tpu.python[:2] == "~/" else ("", tpu.python)

    def train(job: Job, flags: str) -> list[str]:
        command = shlex.join([rest, "-m", "rmdc", "train", f"--workdir={job.workdir.root}"])
        return [
            f'printf %s {shlex.quote(job.frozen_config.decode())} >"$config"',
            f'{home}{command} --config="$config" {flags}',
        ]

    lines = ["config=$(mktemp --suffix=.json)", """trap 'rm "$config"' EXIT"""]
    lines.append('if [ "$1" = check ]; then')
    for job in {job.config["task"]: job for job in reversed(jobs)}.values():
        lines += train(job, "--dry_run --devices=1 || exit")
    lines += ["exit", "fi"]
    for job in jobs:
        lines += train(job, "--coordinator=auto")
        lines.append(f"printf '%s ended with exit code %s\\n' {shlex.quote(job.name)} $?")
    return "\n".join([*lines, ""])


def commands(tpu: Tpu, script_path: Path) -> list[list[str]]:
    if tpu.name.startswith("-") or {":", "/"} & set(tpu.name):
        raise InputError(f"--tpu takes the name of a TPU VM, got {tpu.name!r}")
    gcloud = ["gcloud", "compute", "tpus", "tpu-vm"]
    where = [f"--zone={tpu.zone}", *([f"--project={tpu.project}"] if tpu.project else [])]
    return [
        [*gcloud, "scp", str(script_path), f"{tpu.name}:{SCRIPT}.new", *where, "--worker=all"],
        # Apart from the start, so that no worker begins unless all of them can.
        [*gcloud, "ssh", tpu.name, *where, "--worker=all", f"--command=bash {SCRIPT}.new check"],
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
