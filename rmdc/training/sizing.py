"""What a run will need, found by compiling its step without running it."""

from typing import NamedTuple

import jax
from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.storage import Location
from rmdc.training import config as configs
from rmdc.training import loop, optimiser, run, step, weights
from rmdc.training import task as tasks
from rmdc.training import workdir as workdirs


class Memory(NamedTuple):
    """The compiler's estimate of the bytes that one step takes on each device."""

    inputs: int  # The parameters, the optimiser's state, and its share of the carry and the batch.
    outputs: int
    temporaries: int


class Size(NamedTuple):
    """What a run costs. The FLOPs are those that its report will give."""

    parameters: int
    step_flops: int
    training_flops: int
    memory: Memory  # Of the largest batch, if their shapes vary.
    devices: int
    device_kind: str
    saved_step: int  # That of the work directory's newest checkpoint, or 0.


def pretend_devices(count: int) -> None:
    """Makes JAX see that many CPU devices and no other. Call it before JAX computes anything."""
    try:
        jax.config.update("jax_num_cpu_devices", count)
    except RuntimeError:
        raise InputError("JAX has chosen its devices already; use a new process") from None
    jax.config.update("jax_platforms", "cpu")


def of(config: ConfigDict, path: str | Location | None = None) -> Size:
    """Checks a config and its data as training would, and sizes its step on JAX's devices.

    Args:
      config: The run's config.
      path: Its work directory, which must then be able to take the run. It is only read.
    """
    config, begun, saved = configs.overridden(config, {}), None, 0
    if path is not None:
        workdirs.require_compatible(workdir := workdirs.at(path), configs.plain(config))
        begun, saved = workdirs.begun(workdir), max(workdir.saved_steps(), default=0)
    config = run.checked(config, begun, path)
    task, settings, _ = loop.prepared(tasks.build(config), config, saved)
    batch = task.batch(1)
    for check in (task.train_sha256, task.seen, task.files):  # Each may refuse its input.
        check()
    transform = optimiser.build(settings.optimiser, settings.steps)
    stepper = step.build(task, transform, settings.seed, batch)
    memories = [_memory(stepper.compiled(each)) for each in task.other_batches() or [batch]]
    step_flops = step.flops_of(task, stepper.shapes, batch)
    return Size(
        parameters=weights.Weights(stepper.initial.params, {}).count,
        step_flops=step_flops,
        training_flops=settings.steps * step_flops,
        memory=max(memories, key=sum),
        devices=jax.device_count(),
        device_kind=jax.devices()[0].device_kind,
        saved_step=saved,
    )


def _memory(compiled: jax.stages.Compiled) -> Memory:
    if (found := compiled.memory_analysis()) is None:
        raise InputError(f"JAX's {jax.default_backend()} back end gives no estimate of memory")
    return Memory(
        inputs=found.argument_size_in_bytes,
        outputs=found.output_size_in_bytes - found.alias_size_in_bytes,
        temporaries=found.temp_size_in_bytes,
    )
