"""The one training loop. Running it again in the same work directory resumes it."""

import logging
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.training import checkpoints, optimiser
from rmdc.training.step import compile_update, initial_state
from rmdc.training.task import Metrics, Params, Task
from rmdc.training.workdir import Workdir

Record = dict[str, Any]  # A line of metrics.jsonl: the step, the seconds so far, and mean metrics.


class DivergedError(InputError):
    """The loss or the parameters stopped being finite."""


def train(
    task: Task, config: ConfigDict, workdir: Workdir, on_record: Callable[[Record], None]
) -> tuple[Params, float]:
    """Gives the final parameters, and the seconds that the steps behind them took."""
    transform = optimiser.build(config.optimiser, config.steps)
    state = initial_state(task, transform, config.seed)
    update = compile_update(task, transform, config.seed, state, task.batch(1))
    with checkpoints.opened(workdir.checkpoints) as store:
        saved, state = store.restore(state)
        if saved:
            logging.getLogger(__name__).info("Resuming after step %d.", saved)
        earlier = workdir.rewind_log(saved)
        seconds = earlier[-1]["seconds"] if earlier else 0.0
        started = time.perf_counter() - seconds
        pending: list[Metrics] = []
        for step in range(saved + 1, config.steps + 1):
            state, metrics = update(state, task.batch(step), step)
            pending.append(metrics)  # Left on the device, so that the next step need not wait.
            saves = step % config.checkpoint_every == 0 or step == config.steps
            if saves or step % config.log_every == 0:
                means = _finite_means(pending, state.params, step, saved)
                seconds, pending = round(time.perf_counter() - started, 3), []
                record = {"step": step, "seconds": seconds, **means}
                workdir.log(record)
                on_record(record)
            if saves:
                store.save(step, state)
                saved = step
    return jax.device_get(state.params), seconds


def _finite_means(pending: list[Metrics], params: Params, step: int, saved: int) -> Record:
    series = jax.tree.map(lambda *values: np.array(values), *jax.device_get(pending))
    is_finite = np.isfinite(series["loss"]) & np.isfinite(series["gradient_norm"])
    is_finite[-1] &= all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(params))
    if not is_finite.all():
        first = step - len(pending) + 1 + is_finite.argmin()
        kept = f"the checkpoint of step {saved} is kept" if saved else "there is no checkpoint yet"
        raise DivergedError(
            f"the loss or its update is not finite at step {first}, so the run stopped; {kept}. "
            "Try a lower optimiser.learning_rate in a new work directory."
        )
    return {name: float(values.mean()) for name, values in series.items()}
