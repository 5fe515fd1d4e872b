"""A run's folder: one config, and one process at a time. Importing this needs no JAX."""

import contextlib
import dataclasses
import datetime
import os
from collections.abc import Iterator, Mapping
from typing import Any

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import checksums, documents, fields, outcomes, protection, runs
from rmdc.storage import Location, locks

FORMAT_VERSION = 1  # Of config.json, and of the checkpoints and metrics beside it.


@dataclasses.dataclass(frozen=True)
class Workdir:
    """The paths in a run's folder. `rmdc.evidence.runs.Run` reads a finished one."""

    root: Location

    @property
    def config(self) -> Location:
        return self.root / runs.CONFIG

    @property
    def checkpoints(self) -> Location:
        return self.root / runs.CHECKPOINTS

    @property
    def metrics(self) -> Location:
        return self.root / runs.METRICS

    @property
    def tensorboard(self) -> Location:
        return self.root / "tensorboard"

    @property
    def weights(self) -> Location:
        return self.root / runs.WEIGHTS

    @property
    def outcomes(self) -> Location:
        return self.root / outcomes.FILE_NAME

    @property
    def report(self) -> Location:
        return self.root / runs.REPORT

    @property
    def seal(self) -> Location:
        return self.root / checksums.FILE_NAME

    @property
    def lock(self) -> Location:
        return self.root / ".lock"

    def checkpoint(self, step: int) -> Location:
        return self.checkpoints / str(step)

    def extension(self, steps: int | str) -> "Workdir":
        """Returns the hidden folder in which a finished run is trained on to more steps."""
        return Workdir(self.root / ".extended" / str(steps))

    @property
    def earlier(self) -> Location:
        """The folder that keeps the run's results from before it was extended, by their steps."""
        return self.root / "earlier"

    def saved_steps(self) -> list[int]:
        """Returns the steps that have a checkpoint, in rising order."""
        found = (path for path in self.checkpoints.glob("[1-9]*") if path.name.isdecimal())
        return sorted(int(path.name) for path in found if storage.is_in_view(path, self.seal.name))

    def has_results(self) -> bool:
        """Returns whether there is anything to protect: a record, a checkpoint or a result."""
        files = (self.metrics, self.weights, self.outcomes, self.report, self.seal)
        has_files = any(path.is_file() and path.stat().st_size for path in files)
        return has_files or any(self.checkpoints.glob("[!.]*"))

    def is_in_use(self) -> bool:
        """Returns whether a process holds the folder's lock."""
        return locks.is_held(self.lock)

    def about(self) -> dict[str, Any]:
        """Returns the content of config.json."""
        about = documents.read_versioned(self.config, FORMAT_VERSION)
        if not isinstance(about.get("config"), dict) or "started" not in about:
            raise InputError(f"{self.config} is not the config.json of a run")
        return about


def at(path: str | Location) -> Workdir:
    """Returns the work directory at a user's path or URL, which need not exist yet."""
    if not isinstance(path, str | os.PathLike | Location) or path == "":
        raise InputError(f"a work directory is a path, got {path!r:.80}")
    return Workdir(storage.at(path).resolve())


@contextlib.contextmanager
def locked(workdir: Workdir) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it within the block."""
    protection.require_unsealed(workdir.root.parent)
    with locks.held(workdir.lock, f"{workdir.root} is in use by another run"):
        yield


def require_compatible(workdir: Workdir, config: Mapping[str, Any]) -> None:
    """Refuses a used folder, unless its config is this one or has only fewer steps."""
    if not workdir.config.exists():
        if workdir.has_results() or any(workdir.tensorboard.glob("*")):
            raise InputError(f"{workdir.root} has results but no config.json; use another folder")
        if workdir.root.is_dir():
            protection.require_no_runs(workdir.root)
        return
    stored = workdir.about()["config"]
    changed = fields.differences(stored, config)
    if stored.get("steps", 0) < config["steps"]:
        del changed["steps"]
    if changed and workdir.has_results():
        lines = [f"  {field}: {old} there, {new} now" for field, (old, new) in changed.items()]
        if (earlier := workdir.earlier / str(config["steps"])).exists():
            lines.append(f"Its result at {config['steps']} steps is kept in {earlier}.")
        raise InputError(
            f"{workdir.root} holds a run with another config. Use another --workdir, or restore:\n"
            + "\n".join(lines)
        )


def begun(workdir: Workdir) -> dict[str, Any] | None:
    """Returns the config.json of the run in the folder, if that run has any results."""
    return workdir.about() if workdir.config.exists() and workdir.has_results() else None


def is_finished(workdir: Workdir, config: Mapping[str, Any]) -> bool:
    """Returns whether this very run is there, sealed. A broken seal is always an error."""
    if not workdir.seal.exists():
        return False
    if faults := checksums.faults(workdir.root):
        raise InputError("\n".join([*faults, "Restore the run, or use another --workdir."]))
    return not fields.differences(workdir.about()["config"], config)


def described(
    workdir: Workdir, document: Mapping[str, Any], data: Mapping[str, Any], saved: int
) -> dict[str, Any]:
    """Returns the config.json for a start after step `saved`, whose checkpoint must agree."""
    now = datetime.datetime.now(datetime.UTC).isoformat(timespec="microseconds")
    fresh = {"format_version": FORMAT_VERSION, "started": now, **document, "data": data}
    config = document["config"]
    if not workdir.has_results():
        return fresh
    source = Workdir(workdir.checkpoint(saved)) if saved else workdir
    require_compatible(source, config)
    before = source.about()
    if before.get("data") != data:
        raise InputError(
            f"the training data has changed since {workdir.root} began, so it cannot resume. "
            "Restore the data, or use another --workdir."
        )
    about = before | {"config": config}
    if saved and before["config"]["steps"] != config["steps"]:
        # The learning rate has followed another schedule than an unbroken run's would have.
        extension = {"at_step": saved, "from_steps": before["config"]["steps"]}
        about["extended"] = [*before.get("extended", []), extension]
    return about


def require_files(folder: Location, files: Mapping[str, bytes]) -> None:
    """Refuses a run whose copies of its task's files are not those that the task gives now."""
    for name, content in files.items():
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing, and the run's weights depend on it")
        if (folder / name).read_bytes() != content:
            raise InputError(f"{folder / name} is not the one that the run's config gives")


def write_files(folder: Location, files: Mapping[str, bytes]) -> None:
    """Writes each file whole or not at all."""
    for name, content in files.items():
        storage.write(folder / name, content)


def reopen(workdir: Workdir, about: Mapping[str, Any]) -> None:
    """Removes what an evaluation that was cut short has left, and writes config.json."""
    for path in (workdir.report, workdir.outcomes, workdir.weights):
        storage.remove(path)
    storage.write(workdir.config, documents.to_json(about))
