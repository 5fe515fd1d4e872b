"""Several processes as one run. The first does all that touches the work directory."""

import itertools
import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax._src.distributed import global_state
from jax.experimental import multihost_utils
from jaxtyping import PyTree

from rmdc.errors import InputError
from rmdc.evidence.hashes import json_sha256

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_EXIT_SECONDS = 60  # How long a process that failed alone waits before it takes the others down.
_WEEK_IN_MS = 7 * 24 * 3600 * 1000  # No collective may wait as long as an evaluation can take.
_messages = itertools.count()


def connect(coordinator: str, processes: int | None, process: int | None) -> None:
    """Joins a run's processes, before JAX computes anything. With "auto", JAX finds them."""
    if coordinator == "auto":
        jax.distributed.initialize(shutdown_timeout_seconds=_EXIT_SECONDS)
        return
    is_local = coordinator.rpartition(":")[0] in _LOOPBACK
    jax.distributed.initialize(
        coordinator_address=coordinator,
        num_processes=processes,
        process_id=process,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator if is_local else None,  # By default, every address.
        shutdown_timeout_seconds=_EXIT_SECONDS,
    )


def is_primary() -> bool:
    """Returns whether this is the first process."""
    return jax.process_index() == 0


def on_primary(action: Callable[..., Any], *args: Any) -> Any:
    """Runs `action` on the first process. All get its result, as JSON holds it, or its failure."""
    if jax.process_count() == 1:
        return action(*args)
    client: Any = global_state.client
    key = f"rmdc/{next(_messages)}"
    if not is_primary():
        message = json.loads(client.blocking_key_value_get(key, _WEEK_IN_MS))
        if "error" in message:
            raise InputError(f"process 0 stopped: {message['error']}")
        return message["result"]
    try:
        result = action(*args)
    except BaseException as error:
        client.key_value_set(key, json.dumps({"error": str(error) or type(error).__name__}))
        raise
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
