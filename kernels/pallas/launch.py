"""Runs one kernel body on a GPU, on a TPU or in the interpreter: all that differs between them.

Arrays are `int32[row, lane]`. The body sees a block of lanes and treats each on its own.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu
from jax.experimental.pallas import tpu as pltpu
from jaxtyping import Array, Int32

Table = Int32[Array, "row lane"]
Body = Callable[..., None]

WIDTH = 128  # A GPU's warpgroup, and the lanes of a TPU's vector.
_TPU_SUBLANES = 8


class Rows(NamedTuple):
    """A block's part of a table."""

    ref: Any
    lanes: Any = ...

    def read(self, count: int, first: Array | int = 0) -> list[Array]:
        return [self.ref[first + row, self.lanes] for row in range(count)]

    def write(self, words: Sequence[Array], first: Array | int = 0) -> None:
        for row, word in enumerate(words):
            self.ref[first + row, self.lanes] = word

    def copy(self, source: "Rows", first: int, end: Array | int) -> None:
        pl.loop(first, end)(lambda row: self.write(source.read(1, row), row))


def launch(
    body: Body, tables: Sequence[Table], out_rows: Sequence[int], shared: Sequence[Array] = ()
) -> list[Table]:
    """Calls `body` with a reference to each `shared` vector, then the `Rows` of each table, then
    those of each output. All lanes read the same scalars of a vector. Spare lanes hold 0."""
    if tables[0].shape[1] == 0:
        return [jnp.zeros((rows, 0), jnp.int32) for rows in out_rows]
    return jax.lax.platform_dependent(
        tuple(shared),
        tuple(tables),
        cuda=functools.partial(_on_gpu, body, out_rows),
        tpu=functools.partial(_in_tiles, body, out_rows, _TPU_SUBLANES, False),
        default=functools.partial(_in_tiles, body, out_rows, 1, True),
    )


def _on_gpu(
    body: Body, out_rows: Sequence[int], shared: Sequence[Array], tables: Sequence[Table]
) -> list[Table]:
    """A thread for each lane. It reads and writes global memory, next to its neighbours."""
    padded = [_padded(table, WIDTH) for table in tables]
    lanes = padded[0].shape[1]

    def kernel(*refs: Any) -> None:
        block = pl.ds(jax.lax.axis_index("block") * WIDTH, WIDTH)
        body(*refs[: len(shared)], *(Rows(ref, block) for ref in refs[len(shared) :]))

    results = plgpu.kernel(
        kernel,
        out_type=[jax.ShapeDtypeStruct((rows, lanes), jnp.int32) for rows in out_rows],
        grid=(lanes // WIDTH,),
        grid_names=("block",),
        compiler_params=plgpu.CompilerParams(
            lowering_semantics=plgpu.LoweringSemantics.Lane,
            # By default each store has a barrier before and after it. Here a word is only ever
            # touched by its own lane's thread, and reductions over lanes keep their barriers.
            unsafe_no_auto_barriers=True,
        ),
    )(*shared, *padded)
    return [result[:, : tables[0].shape[1]] for result in results]


def _in_tiles(
    body: Body,
    out_rows: Sequence[int],
    sublanes: int,
    interpret: bool,
    shared: Sequence[Array],
    tables: Sequence[Table],
) -> list[Table]:
    """Each word is a `sublanes` x WIDTH tile: on a TPU, one vector register."""
    tiled = [_padded(table, sublanes * WIDTH).reshape(len(table), -1, WIDTH) for table in tables]
    height, scalars = tiled[0].shape[1], pl.BlockSpec(memory_space=pltpu.SMEM)

    def spec(rows: int) -> pl.BlockSpec:
        return pl.BlockSpec((rows, sublanes, WIDTH), lambda block: (0, block, 0))

    results = pl.pallas_call(
        lambda *refs: body(*refs[: len(shared)], *map(Rows, refs[len(shared) :])),
        out_shape=[jax.ShapeDtypeStruct((rows, height, WIDTH), jnp.int32) for rows in out_rows],
        grid=(height // sublanes,),
        in_specs=[*(scalars for _ in shared), *(spec(len(table)) for table in tables)],
        out_specs=[spec(rows) for rows in out_rows],
        interpret=interpret,
    )(*shared, *tiled)
    return [result.reshape(len(result), -1)[:, : tables[0].shape[1]] for result in results]


def _padded(table: Table, block: int) -> Table:
    return jnp.pad(table, ((0, 0), (0, -table.shape[1] % block)))
