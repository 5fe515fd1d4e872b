"""Says which platform the code that is being traced is meant for.

Back ends, precisions and batch sizes are chosen from this, and never from JAX's default back end,
so that they follow `jax.default_device` and a program can be traced for a device that is absent.
"""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax


class Target(NamedTuple):
    """A device that programs are traced for, and never run on."""

    platform: str  # "gpu" or "tpu".
    runs_pallas: bool


_TARGET = jax.make_user_context(None)  # Unlike a global, it is part of the key of `jit`'s cache.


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


@contextlib.contextmanager
def on_host() -> Iterator[None]:
    """Makes this process's CPU the default device, unless `JAX_PLATFORMS` leaves it out."""
    named = jax.config.values["jax_platforms"]
    if platform() == "cpu" or (named and "cpu" not in named.split(",")):
        yield
        return
    with _TARGET(None), jax.default_device(jax.local_devices(backend="cpu")[0]):
        yield
