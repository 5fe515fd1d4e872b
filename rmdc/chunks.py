"""Runs a compiled function over any number of rows, a fixed number at a time."""

from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import PyTree


def mapped(function: Callable[[PyTree, int], PyTree], rows: PyTree, size: int) -> PyTree:
    """Applies `function` to chunks of rows that all have one shape, so that it compiles once.

    >>> mapped(lambda chunk, start: chunk + start, np.arange(5), size=2)
    array([0, 1, 4, 5, 8])

    Args:
      function: Takes a chunk and the number of its first row, and returns arrays with a row for
        each of the chunk's.
      rows: Arrays with the same first axis, which has at least one row.
      size: The rows in a chunk. The last chunk is filled up with copies of the last row.

    Returns:
      The results for the given rows, as NumPy arrays.
    """
    rows = jax.tree.map(np.asarray, rows)
    count = len(jax.tree.leaves(rows)[0])

    def result(start: int) -> PyTree:
        places = np.minimum(start + np.arange(size), count - 1)
        return jax.device_get(function(jax.tree.map(lambda leaf: leaf[places], rows), start))

    results = [result(start) for start in range(0, count, size)]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)
