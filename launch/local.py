"""Runs jobs on this machine, each in its own process, so that no failure can stop the others."""

import os
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from rmdc.launch.jobs import Job

_POLL_SECONDS = 0.05


def run(jobs: Sequence[Job], at_once: int, on_end: Callable[[Job], None]) -> int:
    """Gives the signal that cut the sweep short, after its runs have saved; or 0."""
    waiting, received = deque(jobs), 0
    running: dict[subprocess.Popen, Job] = {}
    environment = dict(os.environ)
    if at_once > 1:  # Or the first run would take most of a GPU's memory.
        environment.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

    def note(number: int, _: Any) -> None:
        nonlocal received
        received = number

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        while (waiting or running) and not received:
            if waiting and len(running) < at_once:
                job = waiting.popleft()
                job.prepare()
                running[start(job, environment)] = job
                continue
            time.sleep(_POLL_SECONDS)
            for process in [process for process in running if process.poll() is not None]:
                job = running.pop(process)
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


def start(job: Job, environment: dict[str, str], flags: Sequence[str] = ()) -> subprocess.Popen:
    with job.log.open("ab") as log:
        return subprocess.Popen(
            [*job.command(), *flags],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
        )
