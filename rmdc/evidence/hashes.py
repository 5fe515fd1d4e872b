"""Hashes of values, which no file format or library version can change."""

import hashlib
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike


def arrays_sha256(arrays: Mapping[str, ArrayLike]) -> str:
    """Covers each array's name, type, shape and little-endian bytes, in the order of the names."""
    digest = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name])
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}\n".encode())
        digest.update(array.astype(array.dtype.newbyteorder("<")).tobytes())
    return digest.hexdigest()
