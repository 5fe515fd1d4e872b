"""What passes between a denoiser and the objectives and decoders that use it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int8, Int32, UInt8

from rmdc.diffusion.objectives import IMPOSSIBLE
from rmdc.kernels import incidence
from rmdc.kernels.links import Links

# A candidate is one value in one cell. A masked cell is one with no chosen candidate.
OPEN, CHOSEN, EXCLUDED = 0, 1, 2

Board = UInt8[Array, "*batch cell"]
CellGroups = Int32[Array, "*board group member"]
Groups = CellGroups | Links
Marks = Int8[Array, "*batch cell value"]


class Beliefs(NamedTuple):
    """What a network says of each candidate. Logits cover the values, and never the mask."""

    logits: Float[Array, "*batch cell value"]
    conflicts: Float[Array, "*batch cell value"]  # The logit of a contradiction just there.
    merit: Float[Array, "*batch cell value"]  # How much a guess there would settle, either way.

    def board(self) -> Board:
        """Returns each cell's likeliest value."""
        return (self.logits.argmax(-1) + 1).astype(jnp.uint8)

    def conflict(self) -> Float[Array, "*batch"]:
        """Returns each board's largest conflict logit, since one contradiction is enough."""
        return self.conflicts.max((-2, -1))

    def last(self) -> "Beliefs":
        """Returns the last step of beliefs that are laid out as [board, step, ...]."""
        return jax.tree.map(lambda leaf: leaf[:, -1], self)


class Denoise(Protocol):
    """Applies a network's block `steps` times to a batch, and reports on the last `reported`."""

    def __call__(
        self,
        groups: Groups,
        marks: Marks,
        state: Any,
        steps: int,
        reported: int,
    ) -> tuple[Any, Beliefs]: ...


def marks_of(board: Board, values: int) -> Marks:
    """Returns a board's marks: a blank has every candidate open, and a filled cell none."""
    cell = board[..., None]
    settled = jnp.where(cell == jnp.arange(1, values + 1), CHOSEN, EXCLUDED)
    return jnp.where(cell == 0, OPEN, settled).astype(jnp.int8)


def on_each_board(function: Callable[..., Any], groups: Groups, *arrays: Array) -> Any:
    """Maps `function(incidence, *arrays)` over boards, whose arrays are [board, cell, value]."""

    def one(groups: Groups, *arrays: Array) -> Any:
        return function(incidence.of(groups, arrays[0].shape), *arrays)

    return jax.vmap(one, (0 if groups.ndim == 3 else None, *[0] * len(arrays)))(groups, *arrays)


def starting_marks(boards: Board, values: int, groups: Groups | None) -> Marks:
    """Returns the marks of a batch of puzzles, without the candidates that the groups forbid."""
    marks = marks_of(boards, values)
    if not isinstance(groups, Links):
        return marks
    return on_each_board(
        lambda own, marks: jnp.where(own.forbidden(), EXCLUDED, marks), groups, marks
    )


def board_of(marks: Marks) -> Board:
    """Returns the chosen values, with 0 for masked cells."""
    return ((marks == CHOSEN) * jnp.arange(1, marks.shape[-1] + 1)).sum(-1).astype(jnp.uint8)


def obeying(marks: Marks, logits: Float[Array, "*batch cell value"]) -> Array:
    """Returns logits that agree with every mark, so that no decoder can change a clue."""
    return jnp.where(marks == OPEN, logits, jnp.where(marks == CHOSEN, 0, IMPOSSIBLE))


def select(which: Array, chosen: Any, otherwise: Any) -> Any:
    """Applies `jnp.where` to every leaf, with `which` matched against the leading axes."""

    def pick(a: Array, b: Array) -> Array:
        return jnp.where(which.reshape(which.shape + (1,) * (b.ndim - which.ndim)), a, b)

    return jax.tree.map(pick, chosen, otherwise)


def reset(which: Array, state: Any) -> Any:
    """Returns the state, with zeros for the boards in `which`."""
    return select(which, jax.tree.map(jnp.zeros_like, state), state)
