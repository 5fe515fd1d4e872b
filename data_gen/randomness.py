"""Random numbers from a counter hash, in plain uint32 arithmetic.

`jax.random` changes its streams with flags and versions; a data set must not. Every function here
takes a batch of seeds, `uint32[..., 2]`, and treats each on its own.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Int32, UInt32

Seeds = UInt32[Array, "*batch 2"]

_GOLDEN = np.uint32(0x9E3779B9)
_MOST_RANKED = 256  # Up to here, comparing all pairs beats XLA's sort on a CPU.


def mix(word: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Applies MurmurHash3's bijection of 32-bit words, in which every bit affects every other."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)


def fold_in(seeds: Seeds, data: ArrayLike) -> Seeds:
    """Returns new seeds, one for each value of `data`, which broadcasts over the batch."""
    left, right = seeds[..., 0], seeds[..., 1]
    left = left ^ mix(jnp.asarray(data, jnp.uint32) + _GOLDEN)
    right = right + mix(left + _GOLDEN)
    left = left + mix(right + _GOLDEN)
    right = right + mix(left + _GOLDEN)
    # Without the barrier, XLA recomputes a chain of these for every word drawn from the last.
    return jax.lax.optimization_barrier(jnp.stack([left, right], axis=-1))


def bits(seeds: Seeds, size: int) -> UInt32[Array, "*batch size"]:
    """Returns `size` uniform words for each seed, no two of them equal."""
    counters = jnp.arange(size, dtype=jnp.uint32) * _GOLDEN
    return mix(mix(seeds[..., :1] + counters) ^ seeds[..., 1:])


def permutation(seeds: Seeds, size: int) -> Int32[Array, "*batch size"]:
    """Returns a uniform permutation of `range(size)` for each seed: the ranks of random words."""
    words = bits(seeds, size)
    if size > _MOST_RANKED:
        return jnp.argsort(jnp.argsort(words)).astype(jnp.int32)

    def count(ranks: Array, word: Array) -> tuple[Array, None]:
        return ranks + (word[..., None] < words), None

    zeros = jnp.zeros(words.shape, jnp.int32)
    return jax.lax.scan(count, zeros, jnp.moveaxis(words, -1, 0), unroll=9)[0]
