"""Runs a compiled function over any number of rows, a fixed number at a time."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree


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


def mean_loss(
    loss: Callable[[PyTree, PyTree], tuple[Float[Array, ""], PyTree]],
    params: PyTree,
    chunks: PyTree,
    in_turn: bool = True,
) -> tuple[Float[Array, ""], PyTree]:
    """Returns the mean of `loss(params, chunk)` over a leading axis, and its other results stacked.

    In turn, each chunk's gradient is taken straight after its loss, so that a CPU still has its
    activations in the cache. Only the mean then has a gradient, and only by `params`.
    """
    if not in_turn:
        losses, others = jax.vmap(loss, (None, 0))(params, chunks)
        return losses.mean(), others

    @jax.custom_vjp
    def mean(params: PyTree, chunks: PyTree) -> tuple[Array, PyTree]:
        losses, others = jax.lax.map(functools.partial(loss, params), chunks)
        return losses.mean(), others

    def forward(params: PyTree, chunks: PyTree) -> tuple[tuple[Array, PyTree], PyTree]:
        def add(total: PyTree, chunk: PyTree) -> tuple[PyTree, PyTree]:
            results, gradients = jax.value_and_grad(loss, has_aux=True)(params, chunk)
            return jax.tree.map(jnp.add, total, gradients), results

        total, (losses, others) = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, params), chunks)
        return (losses.mean(), others), jax.tree.map(lambda leaf: leaf / len(losses), total)

    def backward(gradients: PyTree, cotangents: tuple[Array, PyTree]) -> tuple[PyTree, None]:
        return jax.tree.map(lambda leaf: leaf * cotangents[0], gradients), None

    mean.defvjp(forward, backward)
    return mean(params, chunks)
