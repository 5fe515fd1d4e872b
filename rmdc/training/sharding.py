"""Data parallelism: parameters on every device, and each batch split between them."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from rmdc.errors import InputError


def replicated() -> NamedSharding:
    return NamedSharding(_mesh(), PartitionSpec())


def split(tree: PyTree) -> PyTree:
    """A sharding for each array of `tree`, along its first axis if it has one."""
    by_row, devices = NamedSharding(_mesh(), PartitionSpec("data")), jax.device_count()
    for leaf in jax.tree.leaves(tree):
        if leaf.ndim and len(leaf) % devices:
            raise InputError(f"a batch of {len(leaf)} does not divide among {devices} devices")
    return jax.tree.map(lambda leaf: by_row if leaf.ndim else replicated(), tree)


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("data",))
