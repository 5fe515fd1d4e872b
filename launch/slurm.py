"""Runs jobs on Slurm, as job arrays submitted through submitit."""

import contextlib
import os
import shutil
import signal
import subprocess
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rmdc.errors import InputError
from rmdc.launch import local
from rmdc.launch.jobs import BOOKKEEPING, STOPPED_CODES, Job, logs_of

DEFAULTS = {"job_name": "rmdc", "time": "60"}
TIME_LIMITS = 100  # How often a job that runs out of time is queued again.
_LARGEST_ARRAY = 1000  # Within Slurm's default MaxArraySize.
_NUMBERS = ("nodes", "ntasks_per_node", "array_parallelism", "signal_delay_s")
_OURS = ("array", "output", "error", "signal", "ntasks", "no_requeue", "wrap")


def options(settings: Iterable[str]) -> dict[str, Any]:
    """Reads "NAME=VALUE" or "NAME", where NAME is any long option of sbatch."""
    chosen: dict[str, Any] = dict(DEFAULTS)
    for setting in settings:
        name, has_value, value = setting.partition("=")
        name = name.removeprefix("--").replace("-", "_")
        if not (name.isidentifier() and value.isprintable()):
            raise InputError(f"--slurm takes NAME=VALUE on one line, got {setting!r}")
        if name in _OURS:
            raise InputError(f"--slurm={name} is the launcher's to set; see docs/guide/clusters.md")
        if name in _NUMBERS and not (value.isdecimal() and int(value)):
            raise InputError(f"--slurm={name} takes a positive integer, got {value!r}")
        chosen[name] = int(value) if name in _NUMBERS else value if has_value else True
    return chosen


def submit(jobs: Sequence[Job], chosen: Mapping[str, Any]) -> None:
    folder = logs_of(jobs[0].root) / BOOKKEEPING / "slurm"
    if not str(folder).isprintable() or {"%", "\\"} & set(str(folder)):
        raise InputError(f"Slurm would misread the %, \\ or line break in {str(folder)!r}")
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise InputError("sbatch and srun are not on the PATH; launch from a Slurm login node")

    import submitit
    from submitit.core.utils import FailedJobError, FailedSubmissionError

    executor = submitit.SlurmExecutor(folder, max_num_timeout=TIME_LIMITS)
    executor.update_parameters(
        stderr_to_stdout=True,
        srun_args=_srun_flags(chosen),
        **{name: value for name, value in chosen.items() if name in _NUMBERS},
        additional_parameters={
            "requeue": True,
            **{name: value for name, value in chosen.items() if name not in _NUMBERS},
        },
    )
    for first in range(0, len(jobs), _LARGEST_ARRAY):
        array = jobs[first : first + _LARGEST_ARRAY]
        for job in array:
            job.prepare()
        try:
            submitted = executor.map_array(_Task(), array)
        except (FailedJobError, FailedSubmissionError) as error:
            raise InputError(f"Slurm refused the jobs: {str(error).strip()}") from None
        for job, handle in zip(array, submitted, strict=True):
            job.note("slurm_id", handle.job_id)


def _srun_flags(chosen: Mapping[str, Any]) -> list[str]:
    flags = []
    if "cpus_per_task" in chosen:  # From Slurm 22.05 to 23.02, srun does not inherit it.
        flags.append(f"--cpus-per-task={chosen['cpus_per_task']}")
    if "gpus_per_task" in chosen and not {"gpu_bind", "tres_bind"} & set(chosen):
        flags.append("--gpu-bind=none")  # NCCL must see the GPUs of a node's other tasks.
    return flags


def active(jobs: Iterable[Job]) -> dict[str, str]:
    """The state of each job that Slurm has not finished with. squeue needs no accounting."""
    if not (any(job.noted("slurm_id") for job in jobs) and shutil.which("squeue")):
        return {}
    command = ["squeue", "--all", "--array", "--noheader", "--format=%i %T"]
    listing = subprocess.run(command, capture_output=True, text=True)
    if listing.returncode:  # Guessing could submit a job twice.
        raise InputError(f"cannot tell which jobs are queued: {listing.stderr.strip()}")
    return {line.split()[0]: line.split()[1] for line in listing.stdout.splitlines()}


class _Task:
    """One Slurm task. submitit calls `checkpoint` when time is nearly up, then requeues it."""

    _trainer: int | None = None

    def __call__(self, job: Job) -> None:
        import submitit

        here, flags = submitit.JobEnvironment(), []
        if here.num_tasks > 1:
            port = 10_000 + zlib.crc32(here.job_id.encode()) % 20_000  # Below the ephemeral ones.
            host = here.hostnames[0] if here.num_nodes > 1 else "127.0.0.1"
            flags = [f"--coordinator={host}:{port}", f"--processes={here.num_tasks}"]
            flags.append(f"--process={here.global_rank}")
        # Slurm may send its warning to the trainer too, which inherits that it is ignored.
        warning = signal.Signals[f"SIG{here.USR_SIG}"]
        handler = signal.signal(warning, signal.SIG_IGN)
        process = local.start(job, os.environ, flags)
        self._trainer = process.pid
        signal.signal(signal.SIGTERM, lambda *_: self._stop_trainer())
        signal.signal(warning, handler)
        code = process.wait()
        self._trainer = None
        if here.global_rank == 0:
            job.note("exit_code", code)
        if code not in (0, *STOPPED_CODES):
            raise RuntimeError(f"{job.name} ended with exit code {code}; see {job.log}")

    def checkpoint(self, job: Job) -> Any:
        from submitit.helpers import DelayedSubmission

        self._stop_trainer()
        if self._trainer:
            # This is a signal handler, and the Popen.wait that it interrupted holds a lock.
            with contextlib.suppress(ChildProcessError):
                os.waitpid(self._trainer, 0)
        return DelayedSubmission(_Task(), job)

    def _stop_trainer(self) -> None:
        if self._trainer:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._trainer, signal.SIGTERM)
