"""The one training loop. Running it again in the same work directory resumes it."""

import dataclasses
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PyTree
from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence import fields
from rmdc.evidence.hashes import arrays_sha256
from rmdc.training import checkpoints, hosts, optimiser, overlap, sharding, stopping, weights
from rmdc.training import config as configs
from rmdc.training import step as steps
from rmdc.training import workdir as workdirs
from rmdc.training.metrics import Log, Record
from rmdc.training.settings import RunSettings, declared_for
from rmdc.training.step import Stepper, TrainState
from rmdc.training.task import Metrics, Params, Task
from rmdc.training.workdir import Workdir

PROFILED_STEPS = 5
_log = logging.getLogger(__name__)


class DivergedError(InputError):
    """The loss or the parameters stopped being finite."""


class Trained(NamedTuple):
    """The final weights, and what the steps behind them cost."""

    weights: weights.Weights
    seconds: float
    flops: int


def train(
    task: Task,
    config: ConfigDict,
    workdir: Workdir,
    on_record: Callable[[Record], None],
    profile: Path | None = None,
) -> Trained:
    """Runs the steps that the work directory's newest checkpoint has not had."""
    saved = hosts.on_primary(checkpoints.newest_intact, workdir)
    task, settings, start = prepared(task, config, saved)
    validation = task.validation or task.evaluators.get("validation")
    document, files, log = configs.as_document(config), task.files(), Log(workdir)

    first_batch = task.batch(1)
    data = {"train_sha256": task.train_sha256(), "first_batch_sha256": _exact_sha256(first_batch)}
    hosts.require_same("training set", data)
    transform = optimiser.build(settings.optimiser, settings.steps)
    stepper = steps.build(task, transform, settings.seed, first_batch)
    state, seen = stepper.initial, None

    def prepare() -> float:
        """No result is touched until all is checked."""
        nonlocal state, seen
        seen = _seen(task, start)
        about = workdirs.described(workdir, document, data, saved)
        if saved:
            workdirs.require_files(workdir.root, files)
            state = checkpoints.restore(workdir.checkpoint(saved), state)
            if settings.start_from:
                seen = _united(seen, weights.read(workdir.checkpoint(saved)).seen)
            _log.info("Resuming after step %d.", saved)
        workdirs.reopen(workdir, about | ({"start_sha256": start.sha256} if start else {}))
        workdirs.write_files(workdir.root, files)
        return log.rewind(saved)

    def weights_of(state: TrainState) -> weights.Weights:
        params = sharding.gathered(optimiser.evaluated(state.params, state.optimiser))
        return weights.Weights(params, seen=seen, **document)

    def save(step: int, whole: TrainState) -> None:
        content = {weights.FILE_NAME: weights.to_bytes(weights_of(whole)), **files}
        log.flush()
        checkpoints.save(workdir, step, whole, content, settings.checkpoints_kept)

    def validate(params: Params) -> Record:
        metrics = validation(params).metrics if validation else {}
        return {f"validation.{name}": _finite(each.value) for name, each in metrics.items()}

    seconds, last = hosts.on_primary(prepare), settings.steps
    state = stepper.place(hosts.broadcast(state))
    if saved < last:  # Compiled before the clock starts, or a warm cache would flatter an arm.
        jax.block_until_ready(stepper.update(state, first_batch, 1))
        if profile:
            _profile(task, stepper, state, profile)
    started = time.perf_counter() - seconds
    pending: list[Metrics] = []
    with stopping.requests() as stop:
        for step in range(saved + 1, last + 1):
            state, metrics = stepper.update(state, task.batch(step), step)
            pending.append(metrics)  # Left on the device, so that the next step need not wait.
            signal_number = stop.poll()
            saves = signal_number or step % settings.checkpoint_every == 0 or step == last
            validates = settings.eval_every and (step % settings.eval_every == 0 or step == last)
            if saves or validates or step % settings.log_every == 0:
                try:
                    means = _finite_means(pending, state.params, step, saved)
                except DivergedError:
                    log.flush()  # Its last records show how it came to that.
                    raise
                seconds, pending = round(time.perf_counter() - started, 3), []
                record = {"step": step, "seconds": seconds, **means}
                if validates and not signal_number:
                    with stop.abandoned_on_signal():
                        record |= hosts.on_primary(validate, weights_of(state).params)
                    started = time.perf_counter() - seconds  # Validation is not training time.
                hosts.on_primary(log.append, record)
                if hosts.is_primary():
                    on_record(record)
            if saves:
                hosts.on_primary(save, step, sharding.gathered(state))
                saved = step
            if signal_number:
                raise stopping.Stopped(signal_number, step)
    cost = last and last * steps.flops_of(task, state, first_batch)
    return Trained(weights_of(state), seconds, cost)


def prepared(
    task: Task, config: ConfigDict, saved: int
) -> tuple[Task, RunSettings, weights.Weights | None]:
    """Returns the task as it starts after step `saved`, its settings, and any weights it takes."""
    settings = declared_for(config.task).read(config)
    if settings.eval_every and not (task.validation or "validation" in task.evaluators):
        raise InputError(f"eval_every needs validation data, and the task {config.task} has none")
    if saved or not settings.start_from:
        return task, settings, None
    start = weights.read(settings.start_from)
    start = dataclasses.replace(start, seen=overlap.seen_by(settings.start_from, start))
    return _starting_from(start, task, config), settings, start


def _starting_from(start: weights.Weights, task: Task, config: ConfigDict) -> Task:
    def init(key: Any) -> tuple[Params, PyTree]:
        params, carry = task.init(key)
        theirs, ours = start.config.get("model", {}), configs.plain(config).get("model", {})
        changes = fields.described(fields.differences({"model": theirs}, {"model": ours}))
        # A config that changes the model may add parameters, such as a head, which start afresh.
        fresh, stored = weights.flattened(params), weights.flattened(start.params)
        whole = weights.nested(fresh | stored) if changes else start.params
        if misfit := weights.misfit(whole, params):
            raise InputError(f"{config.start_from} is another model: {changes or misfit}")
        if changes:
            _log.warning("%s fits, but was trained with %s.", config.start_from, changes)
        if new := ", ".join(sorted(fresh.keys() - stored.keys())):
            _log.warning("It lacks %s, which start from their initial values.", new)
        return whole, carry

    return dataclasses.replace(task, init=init)


def _seen(task: Task, start: weights.Weights | None) -> np.ndarray | None:
    own = task.seen()
    return _united(own, start.seen if start else own)


def _united(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    return None if first is None or second is None else np.union1d(first, second)


def _profile(task: Task, stepper: Stepper, state: TrainState, folder: Path) -> None:
    """The updates are thrown away, so that the run is the same with and without a profile."""
    folder.mkdir(parents=True, exist_ok=True)  # JAX would fail only after the steps.
    with jax.profiler.trace(folder):
        for step in range(1, PROFILED_STEPS + 1):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                state, _ = jax.block_until_ready(stepper.update(state, task.batch(step), step))
    _log.info("Profiled %d steps. Open them with `xprof %s`.", PROFILED_STEPS, folder)


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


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
    return {name: _finite(series[name].mean()) for name in dict.fromkeys(["loss", *series])}
