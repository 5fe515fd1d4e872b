"""What `rmdc audit` checks of this study."""

import math
from collections.abc import Iterator

import jax
import numpy as np

from rmdc.data_gen import text
from rmdc.diffusion.masked import MaskedDiffusion
from rmdc.invariants import cases
from rmdc.nets.sequence import SequenceTransformer


def text_as_tokens() -> Iterator[str]:
    """Text comes back from tokens."""
    pangram = "pack my box with five dozen liquor jugs"
    if (again := text.decode(text.encode(pangram))) != pangram:
        yield f"{pangram!r} became {again!r}"


def bits_per_character() -> Iterator[str]:
    """A uniform guess among 27 characters costs log2(27) bits."""
    model, key = MaskedDiffusion(SequenceTransformer(27, width=4, layers=0)), jax.random.key(0)
    windows = np.ones((2, 8), np.int32)
    uniform = jax.tree.map(np.zeros_like, model.init(key, windows))
    yield from cases.differences(model.bound(uniform, key, windows) / math.log(2), math.log2(27))


CHECKS = (text_as_tokens, bits_per_character)
