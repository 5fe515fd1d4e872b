"""Says which platform the code that is being traced is meant for, and which devices share it.

Back ends, precisions and batch sizes are chosen from this, and never from JAX's default back end,
so that they follow `jax.default_device` and a program can be traced for a device that is absent.
"""

import contextlib
import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh, PartitionSpec
from jaxtyping import PyTree


class Target(NamedTuple):
    """A device that programs are traced for, and never run on."""

    platform: str  # "gpu" or "tpu".
    runs_pallas: bool


_TARGET = jax.make_user_context(None)  # Unlike a global, it is part of the key of `jit`'s cache.
_MESH = jax.make_user_context(None)


def tracing_for(target: Target) -> contextlib.AbstractContextManager:
    """Returns a context in which every choice is made as it would be on `target`."""
    return _TARGET(target)


def target() -> Target | None:
    """Returns the absent device that is being traced for, if there is one."""
    return _TARGET.value


def default() -> Any:
    """Returns the device on which JAX puts new arrays."""
    chosen = jax.default_device.value
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]


def platform() -> str:
    """Returns "cpu", "gpu" or "tpu"."""
    return (target() or default()).platform


def import_kernels() -> None:
    """Imports Pallas on an accelerator. Call it before tracing anything that is slow to compile.

    In newer JAX that import adds to the key of `jit`'s cache. If it first happened while a function
    was traced, the function would be compiled again at its second call.
    """
    if platform() != "cpu":
        importlib.import_module("rmdc.kernels.pallas.agreement")


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Makes this process's CPU the default device, unless `JAX_PLATFORMS` leaves it out."""
    named = jax.config.values["jax_platforms"]
    if platform() == "cpu" or (named and "cpu" not in named.split(",")):
        yield
        return
    with _TARGET(None), jax.default_device(jax.local_devices(backend="cpu")[0]):
        yield


def sharing(mesh: Mesh) -> contextlib.AbstractContextManager:
    """Returns a context in which `by_row` divides its work among the devices of a mesh."""
    return _MESH(mesh if mesh.size > 1 else None)


def may_run_kernels() -> bool:
    """Returns whether a kernel would run on one device at a time: there is one, or `sharing`."""
    return jax.device_count() == 1 or _MESH.value is not None


def by_row(function: Callable[[PyTree, PyTree], PyTree], shared: PyTree, rows: PyTree) -> PyTree:
    """Returns `function(shared, rows)`. Within `sharing`, each device computes its own rows.

    XLA cannot see into a kernel, so it would gather the whole batch and run it on every device.

    Args:
      function: It treats each row on its own, and its results have the rows as their first axis.
      shared: What every device gets whole.
      rows: Arrays with the same first axis. If the devices cannot share it equally, it stays whole.
    """
    if (mesh := _MESH.value) is None:
        return function(shared, rows)
    whole, divides = PartitionSpec(), len(jax.tree.leaves(rows)[0]) % mesh.size == 0
    split = PartitionSpec(mesh.axis_names) if divides else whole
    with _MESH(None):
        return jax.shard_map(
            function, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=False
        )(shared, rows)
