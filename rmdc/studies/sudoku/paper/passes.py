"""Decoding as the paper does it: whole passes, with no check of the board until the last."""

import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int32, UInt8

from rmdc.boards.decoders import InPasses
from rmdc.boards.denoisers import Params
from rmdc.boards.marks import Beliefs, Board, board_of, marks_of, obeying
from rmdc.diffusion.settings import RULE
from rmdc.errors import InputError
from rmdc.settings import make
from rmdc.studies.sudoku.paper.networks import Network

Boards = UInt8[np.ndarray, "board cell"]
_CHUNK = 25  # Boards in one call. Finished ones leave between passes, so it is small.


class Setting(NamedTuple):
    rule: str
    value: float  # Its passes, confidence or nats.

    @property
    def counts_passes(self) -> bool:
        return self.rule in ("fixed_k", "random_order", "remasking")

    @property
    def whole_value(self) -> int:
        """Passes, or thousandths of a probability or of a nat."""
        return round(self.value * (1 if self.counts_passes else 1000))

    @property
    def budget(self) -> int:
        """What a budget-conditioned network is told. An adaptive rule counts as eight passes."""
        return self.whole_value if self.counts_passes else 8

    def metric(self, name: str) -> str:
        """Named so that a report draws one curve for each rule."""
        return f"{self.rule}_{name}_at_{self.whole_value}"


ONE_PASS = Setting("fixed_k", 1)


def setting(text: str) -> Setting:
    """Reads "RULE=VALUE"."""
    rule, _, value = text.partition("=")
    form = r"[1-9]\d{0,3}" if Setting(rule, 1).counts_passes else r"\d{1,4}(\.\d{1,3})?"
    if rule not in RULE.built_in or not re.fullmatch(form, value):
        raise InputError(
            f"a decoder is RULE=VALUE, as in fixed_k=8 or threshold=0.999 (three decimals at "
            f"most), for {', '.join(RULE.built_in)}; got {text!r}"
        )
    return Setting(rule, float(value))


class Decoded(NamedTuple):
    boards: Boards
    passes: Int32[np.ndarray, " board"]


class Decoder:
    def __init__(self, network: Network, recurrences: int) -> None:
        self._network, self._recurrences = network, recurrences

        def at_depths(params: Params, shown: Board, budgets: Array, depths: Any) -> Array:
            logits = network.unroll(params, shown, budgets, max(depths))
            return logits[np.array(depths) - 1].swapaxes(0, 1)

        self._at_depths = jax.jit(at_depths, static_argnums=3)

    def decode(self, params: Params, puzzles: Boards, setting: Setting) -> Decoded:
        if self._network.name == "autoregressive":
            return self._left_to_right(params, puzzles)
        boards, passes = puzzles.copy(), np.zeros(len(puzzles), np.int32)
        confidence = np.zeros(puzzles.shape, np.float32)
        for _ in range(max(puzzles.shape[1], setting.budget)):
            if not len(rows := np.flatnonzero((boards == 0).any(-1))):
                break
            passes[rows] += 1
            logits = self._logits(params, boards[rows], setting.budget, (self._recurrences,))
            boards[rows], confidence[rows] = _in_chunks(
                functools.partial(_commit, setting.rule, np.float32(setting.value)),
                *(puzzles[rows], boards[rows], confidence[rows], logits[:, 0], passes[rows]),
            )
        return Decoded(boards, passes)

    def by_depth(
        self, params: Params, puzzles: Boards, depths: tuple[int, ...]
    ) -> UInt8[np.ndarray, "board depth cell"]:
        """One pass, read at each depth."""
        likeliest = self._logits(params, puzzles, 1, depths).argmax(-1) + 1
        return np.where(puzzles[:, None] > 0, puzzles[:, None], likeliest).astype(np.uint8)

    def _left_to_right(self, params: Params, puzzles: Boards) -> Decoded:
        """Greedy, with the clues copied. Predicting every cell again until none changes gives the
        same board as a pass for each, because a cell depends only on those before it."""
        boards, rows = puzzles.copy(), np.arange(len(puzzles))
        while len(rows):
            shown = np.concatenate([puzzles[rows], boards[rows]], -1)
            logits = self._logits(params, shown, 1, (self._recurrences,))[:, 0]
            again = np.where(puzzles[rows] > 0, puzzles[rows], logits.argmax(-1) + 1)
            has_changed = (again != boards[rows]).any(-1)
            boards[rows], rows = again, rows[has_changed]
        return Decoded(boards, (puzzles == 0).sum(-1, dtype=np.int32))

    def _logits(
        self, params: Params, shown: Boards, budget: int, depths: tuple[int, ...]
    ) -> Float[np.ndarray, "board depth cell value"]:
        budgets = np.full(_CHUNK, budget, np.int32)
        return _in_chunks(lambda chunk: self._at_depths(params, chunk, budgets, depths), shown)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0, 0, 0, 0, 0))
def _commit(
    rule: str,
    value: Float[Array, ""],
    puzzle: Board,
    board: Board,
    confidence: Float[Array, " cell"],
    logits: Float[Array, "cell value"],
    number: Int32[Array, ""],
) -> tuple[Board, Float[Array, " cell"]]:
    """The value is traced, so one compilation serves every setting of a rule."""
    settings = {"passes": jnp.int32(value), "confidence": value, "nats": value}
    decoder, values = InPasses(make(rule, RULE, settings), recurrences=1), logits.shape[-1]
    marks = marks_of(board, values)
    memory = decoder.start(marks_of(puzzle, values))._replace(confidence=confidence)
    beliefs = Beliefs(obeying(marks, logits), logits, logits)
    decision = decoder.decide(marks, memory, beliefs, number)
    return board_of(decision.marks), decision.memory.confidence


def _in_chunks(function: Callable[..., Any], *arrays: np.ndarray) -> Any:
    """Always the same shapes, so one compilation serves, and no answer depends on its batch."""
    count = len(arrays[0])
    chunks = np.minimum(np.arange(-(-count // _CHUNK) * _CHUNK), count - 1).reshape(-1, _CHUNK)
    parts = [function(*(array[rows] for array in arrays)) for rows in chunks]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)
