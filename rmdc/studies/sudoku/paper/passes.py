"""Decoding as the paper does it: greedy, in whole passes, and with no check until the last."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32, PyTree, UInt8

from rmdc import chunks
from rmdc.boards import Boards
from rmdc.diffusion import rules
from rmdc.diffusion.masked import SPARE_PASSES, MaskedDiffusion, Samples
from rmdc.kernels import devices
from rmdc.studies.sudoku.paper.networks import Network
from rmdc.training.task import Params

ADAPTIVE_BUDGET = 8  # What the network is told of a rule that has no fixed number of passes.
# Boards in one call. Finished ones leave between passes, so a CPU takes few.
_CPU_CHUNK, _DEVICE_CHUNK = 25, 1000


@dataclasses.dataclass(frozen=True)
class Unrolled:
    """One pass of `depth` applications, which `MaskedDiffusion` applies like a Flax module."""

    network: Network
    depth: int

    def __call__(
        self,
        params: Params,
        boards: Array,
        passes: Array | None = None,
        answers: Array | None = None,
    ) -> Float[Array, "application board cell value"]:
        """The autoregressive network reads `answers` after the boards."""
        shown = boards if answers is None else jnp.concatenate([boards, answers], -1)
        budgets = jnp.ones(len(boards), jnp.int32) if passes is None else passes
        return self.network.unroll(params, shown, budgets, self.depth)

    def apply(self, variables: PyTree, boards: Array, rngs: PyTree, **inputs: Array) -> Array:
        return self(variables["params"], boards, **inputs)


class PassDecoder:
    """Decodes as `model.sample(greedy=True)` does, but spends nothing on finished boards."""

    def __init__(self, model: MaskedDiffusion, network: Network, recurrences: int) -> None:
        self._is_autoregressive = network.name == "autoregressive"
        self._recurrences = recurrences
        self._chunk = _CPU_CHUNK if devices.platform() == "cpu" else _DEVICE_CHUNK

        def at_depths(params: Params, rows: PyTree, budget: Array, depths: tuple) -> Array:
            boards, answers = rows
            deep = dataclasses.replace(model, network=Unrolled(network, max(depths)))
            inputs = {"passes": jnp.full(len(boards), budget), "answers": answers}
            return deep.logits(params, boards, budget, inputs)[np.array(depths) - 1].swapaxes(0, 1)

        self._at_depths = jax.jit(at_depths, static_argnums=3)

    def decode(self, params: Params, puzzles: Boards, rule: rules.Rule) -> Samples:
        """Returns the boards, valid or not, and the passes that each took."""
        if self._is_autoregressive:
            return self._left_to_right(params, puzzles)
        boards, passes = puzzles.copy(), np.zeros(len(puzzles), np.int32)
        confidence = np.zeros(puzzles.shape, np.float32)
        budget, traced = rules.passes_of(rule) or ADAPTIVE_BUDGET, rules.as_argument(rule)
        for _ in range(puzzles.shape[1] + SPARE_PASSES):
            if not len(rows := np.flatnonzero((boards == 0).any(-1))):
                break
            passes[rows] += 1
            logits = self._logits(params, (boards[rows], None), budget, (self._recurrences,))
            boards[rows], confidence[rows] = chunks.mapped(
                lambda chunk, _: _commit(traced, *chunk),
                (rows, puzzles[rows], boards[rows], confidence[rows], logits[:, 0], passes[rows]),
                self._chunk,
            )
        return Samples(boards, passes)

    def by_depth(
        self, params: Params, puzzles: Boards, depths: tuple[int, ...]
    ) -> UInt8[np.ndarray, "board depth cell"]:
        """Returns the boards after one pass, read at each depth."""
        likeliest = self._logits(params, (puzzles, None), 1, depths).argmax(-1) + 1
        return np.where(puzzles[:, None] > 0, puzzles[:, None], likeliest).astype(np.uint8)

    def _left_to_right(self, params: Params, puzzles: Boards) -> Samples:
        """Greedy, with the clues copied. Predicting every cell again until none changes gives the
        same board as a pass for each, because a cell depends only on those before it."""
        boards, rows = puzzles.copy(), np.arange(len(puzzles))
        while len(rows):
            logits = self._logits(params, (puzzles[rows], boards[rows]), 1, (self._recurrences,))
            again = np.where(puzzles[rows] > 0, puzzles[rows], logits[:, 0].argmax(-1) + 1)
            has_changed = (again != boards[rows]).any(-1)
            boards[rows], rows = again, rows[has_changed]
        return Samples(boards, (puzzles == 0).sum(-1, dtype=np.int32))

    def _logits(
        self, params: Params, rows: tuple[Boards, Boards | None], budget: int, depths: tuple
    ) -> Float[np.ndarray, "board depth cell value"]:
        return chunks.mapped(
            lambda chunk, _: self._at_depths(params, chunk, budget, depths), rows, self._chunk
        )


@jax.jit
def _commit(
    rule: rules.Rule,
    rows: Int32[Array, " board"],
    puzzles: Array,
    boards: Array,
    confidence: Float[Array, "board cell"],
    logits: Float[Array, "board cell value"],
    numbers: Int32[Array, " board"],
) -> tuple[Array, Float[Array, "board cell"]]:
    keys = jax.vmap(jax.random.fold_in)(jax.vmap(jax.random.key)(rows), numbers)
    return jax.vmap(functools.partial(rules.commit, rule))(
        keys,
        jax.nn.softmax(logits),
        (logits.argmax(-1) + 1).astype(boards.dtype),
        tokens=boards,
        is_blank=puzzles == 0,
        confidence=confidence,
        number=numbers,
    )
