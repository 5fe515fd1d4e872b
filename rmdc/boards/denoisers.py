"""Puts either network behind the one interface that objectives and decoders use."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from rmdc.boards.marks import IMPOSSIBLE, OPEN, Beliefs, Denoise, Marks, obeying
from rmdc.boards.recurrence import Groups
from rmdc.errors import InputError
from rmdc.kernels import recurrence as fused

if TYPE_CHECKING:
    import flax.linen as nn

Params = dict[str, Any]
# The equivariant heads read a state of unit size, and sure beliefs need larger logits than that.
HEAD_GAIN = 3.0
# Few candidates are in conflict, so an untrained network starts by saying so.
CONFLICT_OFFSET = 4.0
# Ablations that hold one parameter constant, and so can still use the fused kernel.
_HELD = {"rivals": ("rivals", 0.0), "group_mlp": ("group_out", 0.0), "gate": ("gate", 1.0)}
INGREDIENTS = (*_HELD, "squares", "logs")


@dataclasses.dataclass(frozen=True)
class Denoiser:
    """A config's `model` section, for boards of `cells` x `values`."""

    cells: int
    values: int
    name: str
    width: int
    heads: int = 4  # The transformer's attention heads.
    dtype: str = "auto"  # Of matrix products: float32 on a CPU, bfloat16 on accelerators.
    implementation: str = "auto"  # "flax", or "native" for the fused kernel.
    without: str = ""  # An ingredient that the equivariant block leaves out.

    def __post_init__(self) -> None:
        for field, choices in {
            "name": ("equivariant", "transformer"),
            "dtype": ("auto", "float32", "bfloat16"),
            "implementation": ("auto", "flax", "native"),
        }.items():
            if (value := getattr(self, field)) not in choices:
                raise InputError(f"model.{field} is one of {', '.join(choices)}, got {value!r}")
        if self.without and (self.name != "equivariant" or self.without not in INGREDIENTS):
            raise InputError(
                f"model.without is one of the equivariant model's {', '.join(INGREDIENTS)}; "
                f"got {self.without!r}"
            )
        if self.width < 1 or (self.name == "transformer" and self.width % max(self.heads, 1)):
            raise InputError(f"model.width={self.width} must be a positive multiple of its heads")
        if self.implementation == "native" and not self._can_fuse:
            raise InputError(
                "model.implementation=native needs the compiled kernel, a CPU, float32 and the "
                f"equivariant model at a width in {fused.WIDTHS}"
            )

    @property
    def is_fused(self) -> bool:
        if self.implementation == "auto":
            return self._can_fuse and jax.device_count() == 1
        return self.implementation == "native"

    def initial_state(self, boards: int) -> Float[Array, "board cell ... width"]:
        per_cell = (self.values,) if self.name == "equivariant" else ()
        return jnp.zeros((boards, self.cells, *per_cell, self.width))

    def init(self, key: PRNGKeyArray) -> Params:
        marks = jnp.zeros((self.cells, self.values), jnp.int8)

        def once(net: Any) -> Any:
            return net.step(self.initial_state(1)[0], net.embed(marks, jnp.zeros((1, 1), int)))

        return jax.jit(functools.partial(self._module.init, method=once))(key)["params"]

    def bind(self, params: Mapping[str, Any]) -> Denoise:
        unroll = fused.unroll if self.is_fused else self._unroll_module
        if self.without in _HELD:
            name, value = _HELD[self.without]
            params = {**params, name: jnp.full_like(params[name], value)}

        def denoise(
            groups: Groups, marks: Marks, state: Array, steps: int, reported: int
        ) -> tuple[Array, Beliefs]:
            state, heads = unroll(params, groups, marks, state, steps, reported)
            return state, self._beliefs(marks[:, None], heads)

        return denoise

    @property
    def _dtype(self) -> str:
        if self.dtype != "auto":
            return self.dtype
        return "float32" if jax.default_backend() == "cpu" else "bfloat16"

    @property
    def _can_fuse(self) -> bool:
        is_covered = self.name == "equivariant" and self.width in fused.WIDTHS
        is_covered &= self.without in ("", *_HELD)
        is_plain_cpu = jax.default_backend() == "cpu" and self._dtype == "float32"
        return is_covered and is_plain_cpu and fused.is_built()

    @property
    def _module(self) -> "nn.Module":
        # Importing Flax takes longer than the fused kernel needs to solve a puzzle.
        from rmdc.nets.equivariant import Equivariant
        from rmdc.nets.transformer import Transformer

        if self.name == "equivariant":
            return Equivariant(self.width, jnp.dtype(self._dtype), self.without)
        return Transformer(self.cells, self.values, self.width, self.heads, jnp.dtype(self._dtype))

    def _unroll_module(
        self,
        params: Mapping[str, Any],
        groups: Groups,
        marks: Marks,
        state: Array,
        steps: int,
        reported: int,
    ) -> tuple[Array, Array]:
        apply = functools.partial(self._module.apply, {"params": params})

        def one_board(groups: Groups, marks: Marks, state: Array) -> tuple[Array, Array]:
            given = apply(marks, groups, method="embed")
            # Recomputing the block in the backward pass is faster than storing its insides.
            block = jax.checkpoint(lambda state, _: apply(state, given, method="step"))
            state, heads = jax.lax.scan(block, state, length=steps)
            return state, heads[steps - reported :]

        return jax.vmap(one_board, (0 if groups.ndim == 3 else None, 0, 0))(groups, marks, state)

    def _beliefs(self, marks: Marks, heads: Float[Array, "board step head cell value"]) -> Beliefs:
        if self.name == "transformer":
            logits = obeying(marks, heads[:, :, 0])
            return Beliefs(logits, jnp.full_like(logits, IMPOSSIBLE), jnp.zeros_like(logits))
        conflicts = jnp.where(
            marks == OPEN, HEAD_GAIN * heads[:, :, 1] - CONFLICT_OFFSET, IMPOSSIBLE
        )
        return Beliefs(obeying(marks, HEAD_GAIN * heads[:, :, 0]), conflicts, heads[:, :, 2])
