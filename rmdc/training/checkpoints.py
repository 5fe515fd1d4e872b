"""Orbax checkpoints of the whole training state."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import jax
import orbax.checkpoint as ocp
from jaxtyping import PyTree

from rmdc.errors import InputError

KEPT = 2


class Checkpoints:
    def __init__(self, manager: ocp.CheckpointManager) -> None:
        self._manager = manager

    def save(self, step: int, state: PyTree) -> None:
        self._manager.save(step, args=ocp.args.StandardSave(state), force=True)

    def restore(self, like: PyTree) -> tuple[int, PyTree]:
        """The newest checkpoint, sharded as `like` is; or step 0 and `like` if there is none."""
        step = self._manager.latest_step()
        if step is None:
            return 0, like
        shapes = jax.tree.map(ocp.utils.to_shape_dtype_struct, like)
        try:
            return step, self._manager.restore(step, args=ocp.args.StandardRestore(shapes))
        except Exception as error:  # Orbax and TensorStore raise many kinds, even the plain one.
            folder = Path(self._manager.directory) / str(step)
            reason = str(error).partition("\n")[0][:200]
            raise InputError(
                f"cannot restore {folder}: {reason}\nMove it away to resume from the one before."
            ) from None


@contextlib.contextmanager
def opened(folder: Path) -> Iterator[Checkpoints]:
    options = ocp.CheckpointManagerOptions(
        max_to_keep=KEPT,
        enable_async_checkpointing=False,
        cleanup_tmp_directories=True,
    )
    with ocp.CheckpointManager(folder, options=options) as manager:
        yield Checkpoints(manager)
