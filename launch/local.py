"""Runs jobs on this machine, each in its own process, so that no failure can stop the others."""

import os
import signal
import subprocess
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rmdc.errors import InputError
from rmdc.launch.jobs import Job

_POLL_SECONDS = 0.05
_GPUS = "CUDA_VISIBLE_DEVICES"
_PROBE = "import jax; print(jax.default_backend(), jax.local_device_count())"


def run(jobs: Sequence[Job], at_once: int, on_end: Callable[[Job], None]) -> int:
    """Gives the signal that cut the sweep short, after its runs have saved; or 0."""
    waiting, received = deque(jobs), 0
    running: dict[subprocess.Popen, Job] = {}
    free, taken = deque(_environments(at_once)), {}

    def note(number: int, _: Any) -> None:
        nonlocal received
        received = number

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        while (waiting or running) and not received:
            if waiting and free:
                job = waiting.popleft()
                job.prepare()
                taken[job.name] = free.popleft()
                running[start(job, taken[job.name])] = job
                continue
            time.sleep(_POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None]:
                job = running.pop(process)
                free.append(taken.pop(job.name))
                job.note("exit_code", process.returncode)
                on_end(job)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for process in running:
            process.terminate()
        for process in running:
            process.wait()
    return received


def _environments(at_once: int) -> list[dict[str, str]]:
    """Returns the variables of each run that may go at once. They deal out the GPUs, one each."""
    platform, count = _devices() if at_once > 1 else ("", 0)
    if platform == "tpu":
        raise InputError("one process holds all of a TPU VM's chips, so --jobs must be 1 here")
    if platform != "gpu":
        return [dict(os.environ)] * at_once
    names = os.environ[_GPUS].split(",") if _GPUS in os.environ else [*map(str, range(count))]
    dealt = [names[number % count] for number in range(at_once)]
    # Otherwise the first run on a GPU would take most of its memory.
    if_shared, users = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, Counter(dealt)
    return [{**(if_shared if users[gpu] > 1 else {}), **os.environ, _GPUS: gpu} for gpu in dealt]


def _devices() -> tuple[str, int]:
    """Another process asks JAX for the platform and its devices, so that this one holds none."""
    if os.environ.get("JAX_PLATFORMS") == "cpu":
        return "cpu", 1
    environment = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    probe = subprocess.run(
        [sys.executable, "-c", _PROBE], env=environment, capture_output=True, text=True
    )
    if probe.returncode:
        reason = probe.stderr.strip().rpartition("\n")[2]
        raise InputError(f"JAX cannot list the devices here: {reason}")
    platform, count = probe.stdout.split()[-2:]
    return platform, int(count)


def start(job: Job, environment: Mapping[str, str], flags: Sequence[str] = ()) -> subprocess.Popen:
    with job.log.open("ab") as log:
        return subprocess.Popen(
            [*job.command(), *flags],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
        )
