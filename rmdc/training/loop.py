"""The one training loop. Running it again in the same work directory resumes it."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jaxtyping import PyTree
from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence.hashes import arrays_sha256
from rmdc.training import checkpoints, hosts, optimiser, sharding, stopping, weights
from rmdc.training import config as configs
from rmdc.training import step as steps
from rmdc.training import workdir as workdirs
from rmdc.training.metrics import Log, Record
from rmdc.training.settings import declared_for
from rmdc.training.step import TrainState
from rmdc.training.task import Metrics, Params, Task
from rmdc.training.workdir import Workdir


class DivergedError(InputError):
    """The loss or the parameters stopped being finite."""


def train(
    task: Task, config: ConfigDict, workdir: Workdir, on_record: Callable[[Record], None]
) -> tuple[Params, float]:
    """Gives the final parameters, and the seconds that the steps behind them took."""
    stored, log = configs.as_document(config), Log(workdir)
    transform = optimiser.build(declared_for(config.task).read(config).optimiser, config.steps)
    first_batch = task.batch(1)
    data = {"train_sha256": task.train_sha256(), "first_batch_sha256": _exact_sha256(first_batch)}
    hosts.require_same("training set", data)
    stepper = steps.build(task, transform, config.seed, first_batch)
    files = task.files()
    saved, state = _resumed(workdir, stored, data, files, stepper.initial)
    state, seconds = stepper.place(state), hosts.on_primary(log.rewind, saved)

    def save(step: int, whole: TrainState) -> None:
        content = weights.to_bytes(weights.Weights(whole.params, **stored))
        kept = config.get("checkpoints_kept", checkpoints.KEPT)
        checkpoints.save(workdir, step, whole, {weights.FILE_NAME: content, **files}, kept)

    last, checkpoint_every, log_every = config.steps, config.checkpoint_every, config.log_every
    if saved < last:  # Compiled before the clock starts, or a warm cache would flatter an arm.
        jax.block_until_ready(stepper.update(state, first_batch, 1))
    started = time.perf_counter() - seconds
    pending: list[Metrics] = []
    with stopping.requests() as stop_signal:
        for step in range(saved + 1, last + 1):
            state, metrics = stepper.update(state, task.batch(step), step)
            pending.append(metrics)  # Left on the device, so that the next step need not wait.
            signal_number = stop_signal()
            saves = signal_number or step % checkpoint_every == 0 or step == last
            if saves or step % log_every == 0:
                means = _finite_means(pending, state.params, step, saved)
                seconds, pending = round(time.perf_counter() - started, 3), []
                record = {"step": step, "seconds": seconds, **means}
                hosts.on_primary(log.append, record)
                if hosts.is_primary():
                    on_record(record)
            if saves:
                hosts.on_primary(save, step, sharding.gathered(state))
                saved = step
            if signal_number:
                raise stopping.Stopped(signal_number, step)
    return sharding.gathered(state.params), seconds


def _resumed(
    workdir: Workdir,
    config: Mapping[str, Any],
    data: Mapping[str, Any],
    files: Mapping[str, bytes],
    state: TrainState,
) -> tuple[int, TrainState]:
    """The newest checkpoint, or step 0 and `state`. No result is touched until all is checked."""

    def prepare() -> int:
        nonlocal state
        saved = checkpoints.newest_intact(workdir)
        about = workdirs.described(workdir, config, data, saved)
        if saved:
            workdirs.require_files(workdir.root, files)
            state = checkpoints.restore(workdir.checkpoint(saved), state)
            logging.getLogger(__name__).info("Resuming after step %d.", saved)
        workdirs.reopen(workdir, about)
        workdirs.write_files(workdir.root, files)
        return saved

    saved = hosts.on_primary(prepare)
    return saved, hosts.broadcast(state)


def _exact_sha256(batch: PyTree) -> str:
    """Of the arrays that hold no floats, whose last bits may differ on other hardware."""
    leaves = enumerate(jax.tree.leaves(sharding.gathered(batch)))
    return arrays_sha256({str(i): leaf for i, leaf in leaves if leaf.dtype.kind in "biu"})


def _finite_means(pending: list[Metrics], params: Params, step: int, saved: int) -> Record:
    series = jax.tree.map(lambda *values: np.array([*map(np.asarray, values)], float), *pending)
    is_finite = np.isfinite(series["loss"]) & np.isfinite(series["gradient_norm"])
    is_finite[-1] &= all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params))
    if not is_finite.all():
        first = step - len(pending) + 1 + is_finite.argmin()
        kept = f"the checkpoint of step {saved} is kept" if saved else "there is no checkpoint yet"
        raise DivergedError(
            f"the loss or its update is not finite at step {first}, so the run stopped; {kept}. "
            "Try a lower optimiser.learning_rate in a new work directory."
        )
    means = {name: float(series[name].mean()) for name in dict.fromkeys(["loss", *series])}
    return {name: mean if math.isfinite(mean) else None for name, mean in means.items()}
