"""The equivariant denoiser's recurrence, fused in C++ for CPUs, with its gradient.

`rmdc.nets.equivariant` is the definition. This computes the same thing a board at a time, in
cache, and spends nothing on candidates that are already settled.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8, Int32

from rmdc.kernels import devices, library
from rmdc.kernels.links import Links, links_of

TARGET = "rmdc_recur"
WIDTHS = (16, 32, 64)
MAX_ONE_HOT = 2**16  # Up to this many entries, the module sums by a one-hot product.
HEADS, _PADDED_HEADS = 3, 8

State = Float[Array, "board cell value width"]
Heads = Float[Array, "board step head cell value"]


class _Options(NamedTuple):
    steps: int
    reported: int
    groups: int
    by_kind: bool
    flops: int  # The kernel ignores them. They are there for whoever counts a program's.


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
    groups: Int32[Array, "*board group member"] | Links,
    marks: Int8[Array, "board cell value"],
    state: State,
    steps: int,
    reported: int,
) -> tuple[State, Heads]:
    """Applies the block `steps` times, and gives the heads of the last `reported` of them."""
    if not is_built():
        raise RuntimeError("the fused recurrence needs rmdc to be installed with a C++ compiler")
    links, by_kind = links_of(groups, marks.shape[-1]), len(params["rivals"]) > len(params["gate"])
    work = steps * flops(groups, state.shape, by_kind)
    options = _Options(steps, reported, links.count, by_kind, work)
    table = links.table.reshape(-1, *links.shape[-2:])
    return _unroll(_flatten(params), table, marks, state, options)


def shapes(width: int, by_kind: bool = False) -> dict[str, tuple[int, ...]]:
    """Returns the shape of each parameter, in the order of `Params` in csrc/denoiser/job.h."""
    hidden = 2 * width
    return {
        "message": (width, width),
        "message_bias": (width,),
        "chosen": (width,),
        "group_in": (width, hidden),
        "group_bias": (2 + by_kind, hidden),
        "group_out": (hidden, hidden),
        "rivals": ((1 + by_kind) * width, hidden),
        "own": (width, hidden),
        "own_bias": (hidden,),
        "back": (hidden, width),
        "back_bias": (width,),
        "gate": (width,),
        "scale": (width,),
        "heads": (width, HEADS),
        "heads_bias": (HEADS,),
    }


def flops(groups: Array | Links, state_shape: tuple[int, ...], by_kind: bool = False) -> int:
    """Returns the FLOPs of one application as the module defines it, with every candidate open."""
    (count, members), (boards, cells, values, width) = groups.shape[-2:], state_shape
    answering = groups.count if isinstance(groups, Links) else count * values
    products = (
        cells * values * ((7 + 2 * by_kind) * width + HEADS) + (cells + answering) * 6 * width
    )
    if not (by_kind or isinstance(groups, Links)) and count * members * cells <= MAX_ONE_HOT:
        products += count * (2 + members) * cells * values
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


def _call(
    name: str,
    shapes: list[tuple[int, ...]],
    options: _Options,
    flat: Array,
    table: Array,
    *rows: Array,
) -> list[Array]:
    """`shapes` are those of one board's results."""

    def on_device(shared: tuple[Array, ...], own: tuple[Array, ...]) -> list[Array]:
        results = [jax.ShapeDtypeStruct((len(own[-1]), *shape), jnp.float32) for shape in shapes]
        return list(
            jax.ffi.ffi_call(name, results, vmap_method="sequential")(
                *shared,
                *own,
                steps=np.int32(options.steps),
                groups=np.int32(options.groups),
                by_kind=np.int32(options.by_kind),
                flops=np.int64(options.flops),
                threads=np.int32(library.threads()),
                portable=np.int32(library.portable()),
            )
        )

    if len(table) == 1:
        return devices.by_row(on_device, (flat, table), rows)
    return devices.by_row(on_device, (flat,), (table, *rows))


@functools.partial(jax.custom_vjp, nondiff_argnums=(4,))
def _unroll(
    flat: Array, table: Array, marks: Array, state: State, options: _Options
) -> tuple[State, Heads]:
    shapes = [state.shape[1:], (options.reported, HEADS, *marks.shape[1:])]
    state, heads = _call(TARGET, shapes, options, flat, table, marks, state)
    return state, heads


def _forward(
    flat: Array, table: Array, marks: Array, state: State, options: _Options
) -> tuple[tuple[State, Heads], tuple[Array, ...]]:
    return _unroll(flat, table, marks, state, options), (flat, table, marks, state)


def _backward(
    options: _Options, inputs: tuple[Array, ...], cotangents: tuple[State, Heads]
) -> tuple[Array, None, None, State]:
    flat, _, _, state = inputs
    shapes = [flat.shape, state.shape[1:]]
    by_board, d_state = _call("rmdc_recur_backward", shapes, options, *inputs, *cotangents)
    return by_board.sum(0), None, None, d_state


_unroll.defvjp(_forward, _backward)
