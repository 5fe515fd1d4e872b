"""A run's folder: one config, one process at a time, and files that appear whole."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from rmdc.errors import InputError
from rmdc.evidence import documents
from rmdc.training import config as configs
from rmdc.training import weights

FORMAT_VERSION = 1  # Of config.json, and of the checkpoints and metrics beside it.


@dataclasses.dataclass(frozen=True)
class Workdir:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "config.json"

    @property
    def checkpoints(self) -> Path:
        return self.root / "checkpoints"

    @property
    def metrics(self) -> Path:
        return self.root / "metrics.jsonl"

    @property
    def weights(self) -> Path:
        return self.root / weights.FILE_NAME

    @property
    def report(self) -> Path:
        return self.root / "report.json"

    def log(self, record: Mapping[str, Any]) -> None:
        with self.metrics.open("a") as stream:
            stream.write(json.dumps(record) + "\n")
            stream.flush()
            os.fsync(stream.fileno())

    def rewind_log(self, step: int) -> list[dict[str, Any]]:
        """Drops the records after `step`, which a resumed run writes again, and gives the rest."""
        text = self.metrics.read_bytes() if self.metrics.exists() else b""
        kept = []
        for number, line in enumerate(text.split(b"\n")[:-1], 1):  # A kill can cut the last one.
            try:
                if json.loads(line)["step"] <= step:
                    kept.append(line + b"\n")
            except (ValueError, KeyError, TypeError):
                raise InputError(f"{self.metrics}, line {number}: no record: {line!r}") from None
        documents.write_atomically(self.metrics, b"".join(kept))
        return [json.loads(line) for line in kept]


@contextlib.contextmanager
def claimed(path: str | Path, config: Mapping[str, Any]) -> Iterator[Workdir]:
    """Locks a new folder, or one that holds the same config with no more steps than this one."""
    workdir = Workdir(Path(path).expanduser().resolve())
    workdir.root.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(workdir.root / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path} is in use by another run") from None
    try:
        _require_same_run(workdir, config)
        document = {"format_version": FORMAT_VERSION, "config": config}
        documents.write_atomically(workdir.config, documents.to_json(document))
        yield workdir
    finally:
        lock.release()


def _require_same_run(workdir: Workdir, config: Mapping[str, Any]) -> None:
    outputs = (workdir.checkpoints, workdir.metrics, workdir.weights, workdir.report)
    found = [path for path in outputs if path.exists()]
    if not workdir.config.exists():
        if found:
            raise InputError(f"{found[0]} exists without a config.json; choose another --workdir")
        return
    stored = documents.read_versioned(workdir.config, FORMAT_VERSION).get("config", {})
    changed = configs.differences(stored, config)
    if stored.get("steps", 0) < config["steps"]:
        del changed["steps"]
    # A run that was refused before its first step left nothing to protect.
    if changed and found:
        lines = [f"  {field}: {old!r} there, {new!r} now" for field, (old, new) in changed.items()]
        raise InputError(
            f"{workdir.root} holds a run with another config; choose another --workdir, or restore:\n"
            + "\n".join(lines)
        )
