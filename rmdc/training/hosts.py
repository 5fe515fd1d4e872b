"""Several processes as one run. The first does all that touches the work directory."""

import contextvars
import itertools
import json
import os
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state
from jax.experimental import multihost_utils
from jax.experimental.compilation_cache import compilation_cache
from jaxtyping import PyTree

from rmdc.errors import InputError
from rmdc.evidence.hashes import json_sha256

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_EXIT_SECONDS = 60  # How long a process that failed alone waits before it takes the others down.
_WEEK_IN_MS = 7 * 24 * 3600 * 1000  # No collective may wait as long as an evaluation can take.
_messages = itertools.count()
_others_wait = contextvars.ContextVar("others_wait", default=False)


def connect(coordinator: str, processes: int | None, process: int | None) -> None:
    """Joins a run's processes, before JAX computes anything. With "auto", JAX finds them."""
    gpus = gpus_of_slurm_task(os.environ, processes)
    if coordinator == "auto":
        jax.distributed.initialize(local_device_ids=gpus, shutdown_timeout_seconds=_EXIT_SECONDS)
        return
    is_local = coordinator.rpartition(":")[0] in _LOOPBACK
    jax.distributed.initialize(
        coordinator_address=coordinator,
        num_processes=processes,
        process_id=process,
        local_device_ids=gpus,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if is_local else None,  # By default, every address.
        shutdown_timeout_seconds=_EXIT_SECONDS,
    )


def gpus_of_slurm_task(environment: Mapping[str, str], processes: int | None) -> list[int] | None:
    """Returns this task's equal share of its node's GPUs, or None to leave the choice to JAX.

    JAX gives each task the one GPU with its rank on the node. That idles the rest of the node, and
    does not exist for a task that Slurm has bound to GPUs of its own.

    Args:
      environment: The process's variables.
      processes: How many processes train, if that was given. Only then are they Slurm's tasks.
    """
    names = ("SLURM_NTASKS", "SLURM_STEP_NUM_NODES", "SLURM_LOCALID")
    if "JAX_LOCAL_DEVICE_IDS" in environment or not all(name in environment for name in names):
        return None
    tasks, nodes, rank = (int(environment[name]) for name in names)
    if processes not in (None, tasks):
        return None
    on_node = -(-tasks // nodes)
    if not (listed := environment.get("CUDA_VISIBLE_DEVICES")):
        return [rank] if on_node > 1 else None
    visible = len(listed.split(","))
    asked = environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # It is [TYPE:]COUNT.
    if visible < on_node or asked == str(visible):
        return list(range(visible))
    each = visible // on_node
    return list(range(rank * each, (rank + 1) * each))


def compile_together() -> None:
    """Turns off the cache of compiled code where one process's hit would hang the others.

    XLA shares the tuning of GPU code among the processes, and each waits for every other's part.
    One that finds the code in its cache never sends that. Even a shared folder can gain an entry
    between two processes' look-ups.
    """
    if jax.process_count() > 1 and jax.default_backend() == "gpu":
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()  # JAX reads the setting only once.


def is_primary() -> bool:
    """Returns whether this is the first process."""
    return jax.process_index() == 0


def is_alone() -> bool:
    """Returns whether no other process runs this code: there is none, or it is `on_primary`."""
    return jax.process_count() == 1 or _others_wait.get()


def on_primary(action: Callable[..., Any], *args: Any) -> Any:
    """Runs `action` on the first process. All get its result, as JSON holds it, or its failure."""
    if is_alone():
        return action(*args)
    client: Any = global_state.client
    key = f"rmdc/{next(_messages)}"
    if not is_primary():
        message = json.loads(client.blocking_key_value_get(key, _WEEK_IN_MS))
        if "error" in message:
            raise InputError(f"process 0 stopped: {message['error']}")
        return message["result"]
    before = _others_wait.set(True)
    try:
        result = action(*args)
    except BaseException as error:
        client.key_value_set(key, json.dumps({"error": str(error) or type(error).__name__}))
        raise
    finally:
        _others_wait.reset(before)
    client.key_value_set(key, json.dumps({"result": result}))
    return result


def broadcast(arrays: PyTree) -> PyTree:
    """Returns the first process's NumPy arrays. The others pass any of the same shapes."""
    if jax.process_count() == 1:
        return arrays
    received = multihost_utils.broadcast_one_to_all(arrays, is_primary())
    return jax.tree.map(lambda new, old: np.asarray(new, old.dtype), received, arrays)


def require_same(what: str, value: Any) -> None:
    """Refuses a JSON value that differs between the processes. The error calls it `what`."""
    if jax.process_count() > 1:
        digest = np.frombuffer(bytes.fromhex(json_sha256(value)), np.uint8)
        differs = (multihost_utils.process_allgather(digest) != digest).any(-1)
        if differs.any():
            raise InputError(f"process {differs.argmax()} has another {what} than this one")
