"""The verifier's candidate sets, a word of bits for each cell, beside the denoiser's marks."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, UInt32

from rmdc.boards.marks import EXCLUDED, Marks
from rmdc.kernels import ops
from rmdc.kernels.problem import Problem

Candidates = UInt32[Array, "*batch cell"]


def allowed(marks: Marks) -> Candidates:
    """Returns the candidates that the marks do not exclude."""
    return ((marks != EXCLUDED) * _bits(marks.shape[-1])).sum(-1, dtype=jnp.uint32)


def unpacked(candidates: Candidates, values: int) -> Bool[Array, "*batch cell value"]:
    """Returns a boolean for each bit of the candidates."""
    return candidates[..., None] & _bits(values) > 0


def choices(candidates: Candidates, values: int) -> Bool[Array, "*batch cell value"]:
    """Returns the candidates of the cells that still have several."""
    return unpacked(candidates, values) & (jax.lax.population_count(candidates) > 1)[..., None]


def branches(candidates: Candidates, guess: Array, values: int) -> tuple[Candidates, Candidates]:
    """Returns the candidates with `guess` (cell * values + value) chosen, and then excluded."""
    in_cell = jnp.arange(candidates.shape[-1]) == (guess // values)[..., None]
    bit = _bits(values)[guess % values][..., None]
    return jnp.where(in_cell, bit, candidates), jnp.where(in_cell, candidates & ~bit, candidates)


def propagated(candidates: Candidates, problem: Problem) -> Candidates:
    """Returns the fixpoint of naked and hidden singles, or zeros under a contradiction."""
    blank = jnp.zeros(candidates.shape, jnp.uint8)
    return ops.propagate(blank, allowed=candidates, problem=problem).candidates


def _bits(values: int) -> UInt32[Array, " value"]:
    return jnp.uint32(1) << jnp.arange(values, dtype=jnp.uint32)
