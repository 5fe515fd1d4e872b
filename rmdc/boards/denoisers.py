"""Puts any board network behind the one interface that objectives and decoders use.

A *board network* is a Flax module that works on one board, with three methods:

- `initial_state()` returns arrays: the state before the first application. It has no parameters.
- `embed(marks, groups)` returns what every application is given. `marks` is `int8[cell, value]`,
  with 0 for an open candidate, 1 for a chosen one and 2 for an excluded one. `groups` is
  `int32[group, member]`, padded with -1. Under rules other than all-different it is a
  `rmdc.kernels.links.Links`, and the board includes hidden cells and filler.
- `step(state, given)` applies the network once. It returns the new state, and heads of shape
  `[head, cell, value]`. The first head is the values' logits. A second, if there is one, is the
  logit that a candidate is in conflict, and a third is its merit as a guess.

If it has the fields `cells`, `values` or `dtype`, they are filled in. Its other fields are settings
of the config's `model` section.
"""

import abc
import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from rmdc.boards import shapes
from rmdc.boards.marks import IMPOSSIBLE, OPEN, Beliefs, Denoise, Groups, Marks, obeying
from rmdc.boards.settings import ModelSettings, automatic_dtype
from rmdc.errors import InputError
from rmdc.kernels import devices
from rmdc.kernels import recurrence as fused
from rmdc.kernels.problem import Problem, all_different
from rmdc.settings import setting

if TYPE_CHECKING:
    import flax.linen as nn

Params = dict[str, Any]
Heads = Float[Array, "board step head cell value"]

# Few candidates are in conflict, so an untrained network starts by saying so.
CONFLICT_OFFSET = 4.0
# Ablations that hold one parameter constant, and so can still use the fused kernel.
_HELD = {"rivals": ("rivals", 0.0), "group_mlp": ("group_out", 0.0), "gate": ("gate", 1.0)}
_MOST_UNROLLED = 8
_NO_RULES = all_different(1, 1, [])
INGREDIENTS = (*_HELD, "squares", "logs")


@dataclasses.dataclass(frozen=True)
class Denoiser(abc.ABC):
    """A network for batches of boards of `cells` x `values`."""

    cells: int
    values: int

    gain: ClassVar[float] = 1.0  # The logits and the conflicts are the heads times this.

    @abc.abstractmethod
    def init(self, key: PRNGKeyArray) -> Params:
        """Returns untrained parameters."""

    @abc.abstractmethod
    def initial_state(self, boards: int) -> PyTree:
        """Returns the state of that many boards before the first application."""

    @abc.abstractmethod
    def unroll(
        self,
        params: Mapping[str, Any],
        groups: Groups,
        marks: Marks,
        state: PyTree,
        steps: int,
        reported: int,
    ) -> tuple[PyTree, Heads]:
        """Applies the network `steps` times, and returns the heads of the last `reported`."""

    @property
    def head_count(self) -> int:
        """1 for logits alone, 2 with a conflict head, and 3 with a merit head too."""
        return 3

    @property
    def cpu_batch_size(self) -> int:
        """How many boards are best decoded side by side on a CPU."""
        return 4

    def shapes(self) -> Params:
        """Returns the shapes that the parameters must have."""
        return jax.eval_shape(self.init, jax.random.key(0))

    def bind(self, params: Mapping[str, Any]) -> Denoise:
        """Returns the network as a function, whose beliefs obey the marks."""

        def denoise(
            groups: Groups, marks: Marks, state: PyTree, steps: int, reported: int
        ) -> tuple[PyTree, Beliefs]:
            state, heads = self.unroll(params, groups, marks, state, steps, reported)
            marks, count = marks[:, None], heads.shape[2]
            alarms = self.gain * heads[:, :, 1] - CONFLICT_OFFSET if count > 1 else IMPOSSIBLE
            logits = obeying(marks, self.gain * heads[:, :, 0])
            conflicts = jnp.broadcast_to(jnp.where(marks == OPEN, alarms, IMPOSSIBLE), logits.shape)
            merit = heads[:, :, 2] if count > 2 else jnp.zeros_like(logits)
            return state, Beliefs(logits, conflicts, merit)

        return denoise


@dataclasses.dataclass(frozen=True)
class FlaxDenoiser(Denoiser):
    """Any board network. `problem` shows the form of one board's groups."""

    module: "nn.Module"
    problem: Problem = _NO_RULES
    recompute: bool = True

    def init(self, key: PRNGKeyArray) -> Params:
        return jax.jit(self._initialised)(key)[1].get("params", {})

    def initial_state(self, boards: int) -> PyTree:
        one = self.module.initial_state()
        return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (boards, *jnp.shape(leaf))), one)

    def unroll(
        self,
        params: Mapping[str, Any],
        groups: Groups,
        marks: Marks,
        state: PyTree,
        steps: int,
        reported: int,
    ) -> tuple[PyTree, Heads]:
        # By default an accelerator rounds the operands of a float32 product to fewer bits.
        is_full = devices.platform() != "cpu" and getattr(self.module, "dtype", None) == jnp.float32
        precision = "highest" if is_full else jax.default_matmul_precision.value

        def apply(*args: Any, method: str) -> Any:
            with jax.default_matmul_precision(precision):
                return self.module.apply({"params": params}, *args, method=method)

        def step(given: Any, state: PyTree, _: None) -> tuple[PyTree, Array]:
            new, heads = apply(state, given, method="step")
            # A state that is carried for thousands of steps keeps its type, whatever `dtype` is.
            return jax.tree.map(lambda a, b: a.astype(b.dtype), new, state), jnp.float32(heads)

        def one_board(groups: Groups, marks: Marks, state: PyTree) -> tuple[PyTree, Array]:
            given = apply(marks, groups, method="embed")
            block: Any = functools.partial(step, given)
            block = jax.checkpoint(block) if self.recompute else block
            # A loop would copy all that it stores for the gradient.
            unroll = 1 if self.recompute else _MOST_UNROLLED
            state, heads = jax.lax.scan(block, state, length=steps, unroll=unroll)
            return state, heads[steps - reported :]

        return jax.vmap(one_board, (0 if groups.ndim == 3 else None, 0, 0))(groups, marks, state)

    @functools.cached_property
    def head_count(self) -> int:
        (_, heads), _ = jax.eval_shape(self._initialised, jax.random.key(0))
        return heads.shape[0]

    def _initialised(self, key: PRNGKeyArray) -> Any:
        marks = jnp.zeros((self.cells, self.values), jnp.int8)
        groups = shapes.blank_groups(self.problem)

        def once(net: Any) -> Any:
            return net.step(net.initial_state(), net.embed(marks, groups))

        return self.module.init_with_output(key, method=once)


@dataclasses.dataclass(frozen=True)
class EquivariantDenoiser(Denoiser):
    """`rmdc.nets.equivariant`, through the fused kernel where it can. That needs no Flax."""

    width: int = 16
    dtype: Any = jnp.float32
    implementation: str = "auto"
    without: str = setting("", "An ingredient to leave out.", choices=("", *INGREDIENTS))
    by_kind: bool = setting(
        False, "Whether it weighs groups that allow one member apart from those that need one."
    )
    recompute: bool = True

    # The heads read a state of unit size, and sure beliefs need larger logits than that.
    gain: ClassVar[float] = 3.0

    def __post_init__(self) -> None:
        if self.implementation == "native" and not self._can_fuse:
            raise InputError(
                "model.implementation=native needs the compiled kernel, a CPU, float32 and a "
                f"width in {fused.WIDTHS}"
            )

    @property
    def is_fused(self) -> bool:
        """Whether the fused kernel runs the network."""
        if self.implementation == "auto":
            return self._can_fuse and jax.device_count() == 1
        return self.implementation == "native"

    @property
    def cpu_batch_size(self) -> int:
        return 16 if self.is_fused else 4

    def init(self, key: PRNGKeyArray) -> Params:
        return self._in_flax.init(key)

    def initial_state(self, boards: int) -> Float[Array, "board cell value width"]:
        return jnp.zeros((boards, self.cells, self.values, self.width))

    def shapes(self) -> Params:
        known = fused.shapes(self.width, self.by_kind)
        return {name: jax.ShapeDtypeStruct(shape, jnp.float32) for name, shape in known.items()}

    def unroll(
        self,
        params: Mapping[str, Any],
        groups: Groups,
        marks: Marks,
        state: Array,
        steps: int,
        reported: int,
    ) -> tuple[Array, Heads]:
        if self.without in _HELD:
            name, value = _HELD[self.without]
            params = {**params, name: jnp.full_like(params[name], value)}
        unroll = fused.unroll if self.is_fused else self._in_flax.unroll
        return unroll(params, groups, marks, state, steps, reported)

    @property
    def _can_fuse(self) -> bool:
        is_covered = self.width in fused.WIDTHS and self.without in ("", *_HELD)
        is_plain_cpu = devices.platform() == "cpu" and self.dtype == jnp.float32
        return is_covered and is_plain_cpu and fused.is_built()

    @property
    def _in_flax(self) -> FlaxDenoiser:
        from rmdc.nets.equivariant import Equivariant

        module = Equivariant(
            self.cells, self.values, self.width, self.dtype, self.without, self.by_kind
        )
        return FlaxDenoiser(self.cells, self.values, module, recompute=self.recompute)


def of(settings: ModelSettings, problem: Problem) -> Denoiser:
    """Returns the network that a config's `model` section describes, for a problem's boards."""
    automatic = automatic_dtype(on_cpu=devices.platform() == "cpu")
    dtype = jnp.dtype(automatic if settings.dtype == "auto" else settings.dtype)
    network = settings.part("name", cells=problem.cells, values=problem.values, dtype=dtype)
    if settings.implementation == "native" and not isinstance(network, Denoiser):
        raise InputError(f"model.implementation=native: {settings.name} has no fused kernel")
    return around(network, problem, settings.recompute)


def around(network: "nn.Module | Denoiser", problem: Problem, recompute: bool = True) -> Denoiser:
    """Returns a board network as a denoiser, once its methods are known to fit together."""
    if isinstance(network, Denoiser):
        return network
    shapes.require_network(network, problem)
    return FlaxDenoiser(problem.cells, problem.values, network, problem, recompute)


def forward(denoiser: Denoiser, problem: Problem, params: Params) -> tuple[PyTree, Beliefs]:
    """Applies the network once to one blank board, so that a report can count its FLOPs."""
    marks = jnp.zeros((1, denoiser.cells, denoiser.values), jnp.int8)
    denoise = denoiser.bind(jax.tree.map(jnp.asarray, params))
    return denoise(problem.groups, marks, denoiser.initial_state(1), 1, 1)
