"""Checkpoints: a sealed folder for each step, which appears whole or not at all.

Each holds the whole state as unsharded arrays, so it restores onto any devices. It also holds the
run's `config.json` and log as they stood, so a resumed run rests on nothing outside the seal.
"""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import checksums
from rmdc.storage import Location
from rmdc.training import migrations, weights
from rmdc.training.step import TrainState
from rmdc.training.workdir import Workdir, write_files

_ORBAX_ITEM = "default"  # The name that Orbax's CheckpointManager looks for.


def save(
    workdir: Workdir, step: int, state: TrainState, files: Mapping[str, bytes], kept: int
) -> None:
    """Writes a step's checkpoint, and removes all but the newest `kept`.

    `files` are the weights, and whatever the task keeps beside them.
    """
    try:
        with storage.new_folder(workdir.checkpoint(step), checksums.FILE_NAME) as scratch:
            for file in (workdir.config, workdir.metrics):
                (scratch / file.name).write_bytes(file.read_bytes())
            write_files(scratch, files)
            with _checkpointer() as orbax:
                orbax.save(scratch / _ORBAX_ITEM, args=ocp.args.StandardSave(_stored(state)))
            for marker in scratch.rglob("commit_success.txt"):
                # Orbax puts the absolute path there, and never reads it.
                marker.write_text("Committed.\n")
            checksums.seal(scratch)
    except Exception as error:  # Orbax and TensorStore raise many kinds, even the plain one.
        raise InputError(
            f"cannot write {workdir.checkpoint(step)}: {_reason(error)}\n"
            "Earlier checkpoints are kept, and the same command resumes from the newest."
        ) from None
    for old in workdir.saved_steps()[:-kept]:
        storage.discard(workdir.checkpoint(old), checksums.FILE_NAME)


def newest_intact(workdir: Workdir) -> int:
    """Returns the step to resume from, or 0. All are checked, as the run's seal covers all."""
    storage.require_renames(workdir.root)
    storage.tidy(workdir.checkpoints, "[1-9]*", checksums.FILE_NAME)
    steps = workdir.saved_steps()
    faults = {step: checksums.faults(workdir.checkpoint(step)) for step in steps}
    intact = max((step for step in steps if not faults[step]), default=0)
    for step in reversed(steps):
        if faults[step]:
            outcome = f"resume after step {intact}" if intact else "start again"
            raise InputError(f"{faults[step][0]}\nRemove {workdir.checkpoint(step)} to {outcome}.")
    return intact


def restore(folder: Location, like: TrainState) -> TrainState:
    """Reads a checkpoint's state as NumPy arrays, with the shapes and types of those in `like`."""
    expected = _stored(like)
    try:
        with storage.on_disk(folder / _ORBAX_ITEM) as item, _checkpointer() as orbax:
            found = orbax.restore(item, args=ocp.args.StandardRestore())
        if weights.read(folder).stored_sha256:
            params = migrations.parameters(weights.flattened(found["params"]))
            found["params"] = weights.nested(params)
            found["optimiser"] = migrations.optimiser_state(found["optimiser"])
        found = jax.tree.map_with_path(_like, found, expected)
    except Exception as error:
        if isinstance(error, OSError) and storage.is_url(error.filename):
            raise
        raise InputError(
            f"cannot restore {folder}; has the task's code changed? {_reason(error)}"
        ) from None

    def filled(part: str) -> Any:
        return jax.tree.map_with_path(
            lambda path, leaf: found[part][_name(path)] if leaf.size else leaf, getattr(like, part)
        )

    return TrainState(found["params"], filled("optimiser"), filled("carry"))


def _stored(state: TrainState) -> Mapping[str, Any]:
    """Plain dictionaries, without the empty arrays and containers that Orbax refuses."""
    parts = {
        part: {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree) if leaf.size}
        for part, tree in state._asdict().items()
    }
    return {part: arrays for part, arrays in parts.items() if arrays} | {"params": state.params}


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".") or "array"


def _like(path: Any, found: Any, expected: np.ndarray) -> np.ndarray:
    if np.shape(found) != expected.shape:
        raise ValueError(f"{_name(path)} was {np.shape(found)} and is now {expected.shape}")
    return np.asarray(found, expected.dtype)


@contextlib.contextmanager
def _checkpointer() -> Iterator[ocp.Checkpointer]:
    """For the first process alone. It raises its failures, so it need not log their tracebacks."""
    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    log = logging.getLogger("absl")
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
            yield checkpointer
    finally:
        log.setLevel(level)


def _reason(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    line = str(error).partition("\n")[0].partition(" [")[0]
    return line if len(line) < 200 else line.rpartition(": ")[2][:200]  # The cause comes last.
