"""The runs of a sweep, and how far each has come. Importing this needs no JAX."""

import contextlib
import dataclasses
import signal
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import documents, protection
from rmdc.settings import DEFAULTS_VERSION, VERSION_FIELD
from rmdc.storage import Location, locks
from rmdc.training import config as configs
from rmdc.training import sweep as sweeps
from rmdc.training import workdir as workdirs

FORMAT_VERSION = 1
BOOKKEEPING = ".launch"  # Under the sweep's folder, and outside every run's seal.
LOGS = "rmdc-logs"  # In the current folder, for sweeps in object storage.
STARTABLE = ("missing", "stopped", "failed")
# On SIGINT or SIGTERM, with or without the time to save.
STOPPED_CODES = (128 + signal.SIGINT, 128 + signal.SIGTERM, -signal.SIGINT, -signal.SIGTERM)


class Status(NamedTuple):
    state: str  # One of STARTABLE, or queued, running, finished or refused.
    detail: str = ""


@dataclasses.dataclass(frozen=True)
class Job:
    root: Location
    arm: str
    config: Mapping[str, Any]
    defaults_version: int = DEFAULTS_VERSION

    @property
    def name(self) -> str:
        return sweeps.run_name(self.arm, self.config["seed"])

    @property
    def workdir(self) -> workdirs.Workdir:
        return workdirs.Workdir(self.root / self.name)

    @property
    def log(self) -> Path:
        return logs_of(self.root) / f"{self.name}.log"

    @property
    def frozen_config(self) -> bytes:
        document = {"config": self.config, VERSION_FIELD: self.defaults_version}
        return documents.to_json({"format_version": FORMAT_VERSION, **document})

    def prepare(self) -> None:
        """Freezes the config, so that editing its file cannot change a job that is waiting."""
        for path in (self.log, self._file("config")):
            path.parent.mkdir(parents=True, exist_ok=True)
        storage.write(self._file("config"), self.frozen_config)
        for earlier in ("exit_code", "slurm_id"):
            storage.remove(self._file(earlier))

    def command(self) -> list[str]:
        flags = [f"--config={self._file('config')}", f"--workdir={self.workdir.root}"]
        return [sys.executable, "-m", "rmdc", "train", *flags]

    def note(self, fact: str, value: int | str) -> None:
        document = {"format_version": FORMAT_VERSION, fact: value}
        storage.write(self._file(fact), documents.to_json(document))

    def noted(self, fact: str) -> Any:
        path = self._file(fact)
        return documents.read_versioned(path, FORMAT_VERSION)[fact] if path.exists() else None

    def status(self, in_slurm: Mapping[str, str] | None = None) -> Status:
        """`in_slurm` has the state of each job that Slurm has not finished with."""
        workdir, slurm_id = self.workdir, self.noted("slurm_id")
        extension = workdir.extension(self.config["steps"])
        is_extending = workdir.seal.exists() and extension.config.exists()
        step = max((extension if is_extending else workdir).saved_steps(), default=0)
        progress = f"saved step {step:,} of {self.config['steps']:,}"
        if (is_extending or not workdir.seal.exists()) and workdir.is_in_use():
            return Status("running", progress)
        try:
            is_finished = workdirs.is_finished(workdir, self.config)
            workdirs.require_compatible(workdir, self.config)
        except InputError as error:
            return Status("refused", " ".join(str(error).split()))
        if is_finished:
            return Status("finished")
        if in_slurm and slurm_id in in_slurm:
            return Status("queued", f"Slurm job {slurm_id} is {in_slurm[slurm_id].lower()}")
        if (code := self.noted("exit_code")) not in (None, 0, *STOPPED_CODES):
            return Status("failed", f"exit code {code}: {self._last_words()}")
        return Status("stopped", progress) if workdir.config.exists() else Status("missing")

    def _file(self, fact: str) -> Location:
        return self.root / BOOKKEEPING / "jobs" / f"{self.name}.{fact}.json"

    def _last_words(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines() if self.log.exists() else []
        return f"{lines[-1][:200] if lines else 'no output'} (see {self.log})"


def logs_of(root: Location) -> Path:
    """Returns the folder for a sweep's logs. They are written line by line, so it is on a disk."""
    if isinstance(root, Path):
        return root
    return Path(LOGS, str(root).partition("://")[2]).absolute()


def of(sweep: sweeps.Sweep, root: Location) -> list[Job]:
    """Seed by seed, so that a sweep cut short still has every arm on the same seeds."""
    by_seed = zip(*sweep.values(), strict=True)
    return [
        Job(root, arm, **configs.as_document(config))
        for group in by_seed
        for arm, config in zip(sweep, group, strict=True)
    ]


@contextlib.contextmanager
def locked(root: Location) -> Iterator[None]:
    """Two launches at once would both start what is missing."""
    if workdirs.Workdir(root).config.exists():
        raise InputError(f"{root} is a single run's folder; give the sweep another --workdir")
    protection.require_unsealed(root)
    refusal = f"another launch is at work in {root}; --status shows its runs"
    with locks.held(root / BOOKKEEPING / "lock", refusal):
        yield
