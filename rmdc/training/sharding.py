"""Data parallelism: parameters on every device, and each batch split between them."""

import functools

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from rmdc.errors import InputError
from rmdc.training import hosts


def replicated() -> NamedSharding:
    """Returns the sharding that gives every device a whole copy."""
    return NamedSharding(mesh(), PartitionSpec())


def split(tree: PyTree) -> PyTree:
    """Returns a sharding for each array of `tree`, along its first axis if it has one."""
    for leaf in jax.tree.leaves(tree):
        if np.ndim(leaf):
            require_divisible(len(leaf))
    return jax.tree.map(lambda leaf: _by_row() if np.ndim(leaf) else replicated(), tree)


def require_divisible(rows: int, advice: str = "") -> None:
    """Refuses a batch that the devices cannot share equally. `advice` ends the message."""
    if rows % (devices := jax.device_count()):
        raise InputError(f"a batch of {rows} does not divide among {devices} devices{advice}")


def own_rows(batch_size: int) -> range:
    """Returns the rows of a batch that this process's devices hold.

    In an evaluator, which the first process runs alone, they are all the rows. So a function under
    `jit` takes them as a static argument, and does not ask for them itself.
    """
    if hosts.is_alone():
        return range(batch_size)
    require_divisible(batch_size)
    first = [device.process_index for device in mesh().devices].index(jax.process_index())
    each = batch_size // jax.device_count()
    return range(first * each, (first + jax.local_device_count()) * each)


def from_own_rows(rows: PyTree) -> PyTree:
    """Returns the whole batch, of which each process made only its `own_rows`."""
    if hosts.is_alone():
        return rows
    return jax.tree.map(lambda leaf: jax.make_array_from_process_local_data(_by_row(), leaf), rows)


def placed(tree: PyTree, shardings: PyTree) -> PyTree:
    """Puts arrays on the devices. Every process must pass the same ones."""
    if jax.process_count() == 1:
        return jax.device_put(tree, shardings)

    def place(leaf: jax.Array, sharding: NamedSharding) -> jax.Array:
        if _spans_processes(leaf):
            return jax.device_put(leaf, sharding)
        # device_put would send it to every other process, to check that they agree.
        # What was made on a device is sliced there, or each step would wait for its batch.
        whole = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
        return jax.make_array_from_callback(whole.shape, sharding, whole.__getitem__)

    return jax.tree.map(place, tree, shardings)


def gathered(tree: PyTree) -> PyTree:
    """Returns whole NumPy arrays, with a random key as its bits. Every process must call it."""

    def gather(leaf: jax.Array) -> np.ndarray:
        leaf = jax.random.key_data(leaf) if is_key(leaf) else leaf
        if _spans_processes(leaf) and not leaf.is_fully_replicated:
            return multihost_utils.process_allgather(leaf, tiled=True)
        return np.asarray(leaf)

    return jax.tree.map(gather, tree)


def is_key(leaf: object) -> bool:
    """Returns whether a leaf is a typed random key."""
    return isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _spans_processes(leaf: object) -> bool:
    return isinstance(leaf, jax.Array) and not leaf.is_fully_addressable


def _by_row() -> NamedSharding:
    return NamedSharding(mesh(), PartitionSpec("data"))


@functools.cache
def mesh() -> Mesh:
    """Returns all the devices along one axis, in the order of their processes."""
    devices = sorted(jax.devices(), key=lambda device: device.process_index)
    return Mesh(np.array(devices), ("data",))
