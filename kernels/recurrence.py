"""The equivariant denoiser's recurrence, fused in C++ for CPUs, with its gradient.

`rmdc.nets.equivariant` is the definition. This computes the same thing a board at a time, in
cache, and spends nothing on candidates that are already settled.
"""

import functools
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8, Int32

from rmdc.kernels import library

TARGET = "rmdc_recur"
WIDTHS = (16, 32, 64)
MAX_ONE_HOT = 2**16  # Up to this many entries, the module sums by a one-hot product.
HEADS, _PADDED_HEADS = 3, 8

State = Float[Array, "board cell value width"]
Heads = Float[Array, "board step head cell value"]


@functools.cache
def is_built() -> bool:
    """Returns whether the library was compiled. The first call registers it with XLA."""
    compiled = library.load("denoiser")
    if compiled is None:
        return False
    for name in (TARGET, "rmdc_recur_backward"):
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(compiled[name]), platform="cpu")
    return True


def unroll(
    params: Mapping[str, Array],
    groups: Int32[Array, "*board group member"],
    marks: Int8[Array, "board cell value"],
    state: State,
    steps: int,
    reported: int,
) -> tuple[State, Heads]:
    """Applies the block `steps` times, and gives the heads of the last `reported` of them."""
    if not is_built():
        raise RuntimeError("the fused recurrence needs rmdc to be installed with a C++ compiler")
    table = groups.reshape(-1, *groups.shape[-2:])
    return _unroll(_flatten(params), table, marks, state, steps, reported)


def shapes(width: int) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each parameter, in the order of `Params` in csrc/denoiser/job.h."""
    hidden = 2 * width
    return {
        "message": (width, width),
        "message_bias": (width,),
        "chosen": (width,),
        "group_in": (width, hidden),
        "group_bias": (2, hidden),
        "group_out": (hidden, hidden),
        "rivals": (width, hidden),
        "own": (width, hidden),
        "own_bias": (hidden,),
        "back": (hidden, width),
        "back_bias": (width,),
        "gate": (width,),
        "scale": (width,),
        "heads": (width, HEADS),
        "heads_bias": (HEADS,),
    }


def flops(groups_shape: tuple[int, ...], state_shape: tuple[int, ...]) -> int:
    """Returns the FLOPs of one application as the module defines it, with every candidate open."""
    (groups, members), (boards, cells, values, width) = groups_shape[-2:], state_shape
    products = cells * values * (7 * width + HEADS) + (cells + groups * values) * 6 * width
    if groups * members * cells <= MAX_ONE_HOT:
        products += groups * (2 + members) * cells * values
    return 2 * boards * width * products


def _flatten(params: Mapping[str, Array]) -> Float[Array, " parameter"]:
    padding = (0, _PADDED_HEADS - HEADS)
    laid_out = {
        **params,
        "chosen": jnp.square(params["chosen"]),
        "heads": jnp.pad(params["heads"], ((0, 0), padding)),
        "heads_bias": jnp.pad(params["heads_bias"], padding),
    }
    return jnp.concatenate([laid_out[name].ravel() for name in shapes(len(params["gate"]))])


def _call(name: str, shapes: list[tuple[int, ...]], steps: int, *args: Array) -> list[Array]:
    results = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes]
    return list(
        jax.ffi.ffi_call(name, results, vmap_method="sequential")(
            *args,
            steps=np.int32(steps),
            threads=np.int32(library.threads()),
            portable=library.portable(),
        )
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _unroll(
    flat: Array, table: Array, marks: Array, state: State, steps: int, reported: int
) -> tuple[State, Heads]:
    boards, cells, values = marks.shape
    shapes = [state.shape, (boards, reported, HEADS, cells, values)]
    state, heads = _call(TARGET, shapes, steps, flat, table, marks, state)
    return state, heads


def _forward(
    flat: Array, table: Array, marks: Array, state: State, steps: int, reported: int
) -> tuple[tuple[State, Heads], tuple[Array, ...]]:
    return _unroll(flat, table, marks, state, steps, reported), (flat, table, marks, state)


def _backward(
    steps: int, reported: int, inputs: tuple[Array, ...], cotangents: tuple[State, Heads]
) -> tuple[Array, None, None, State]:
    flat, _, _, state = inputs
    shapes = [(len(state), flat.size), state.shape]
    by_board, d_state = _call("rmdc_recur_backward", shapes, steps, *inputs, *cotangents)
    return by_board.sum(0), None, None, d_state


_unroll.defvjp(_forward, _backward)
