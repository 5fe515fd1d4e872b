"""What `rmdc audit` checks of this study."""

import math
from collections.abc import Iterator

import jax
import jax.numpy as jnp

from rmdc.data_gen import text
from rmdc.diffusion import tokens
from rmdc.invariants import cases


def text_as_tokens() -> Iterator[str]:
    """Text comes back from tokens."""
    pangram = "pack my box with five dozen liquor jugs"
    if (again := text.decode(text.encode(pangram))) != pangram:
        yield f"{pangram!r} became {again!r}"


def bits_per_character() -> Iterator[str]:
    """A uniform guess among 27 characters costs log2(27) bits."""
    text, uniform = jnp.ones((2, 8), jnp.int32), jnp.zeros((2, 8, 27))
    bound = jax.jit(lambda key: tokens.likelihood_bound(key, lambda _: uniform, 0 * text, text, 4))
    yield from cases.differences(bound(jax.random.key(0)) / math.log(2), math.log2(27))


CHECKS = (text_as_tokens, bits_per_character)
