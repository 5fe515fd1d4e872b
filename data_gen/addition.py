"""Addition problems, and two ways to write them as tokens.

A digit `d` is the token `d + 1`, since 0 is the mask.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int32

from rmdc.data_gen import SPLITS

PLUS, EQUALS, PAD = 11, 12, 13
# A problem's split follows from its sum modulo this. So no held-out problem is trained on, even
# with the operands, or the two digits of some columns, swapped.
_MODULUS = 17
_HELD_OUT_RESIDUES = {"validation": 3, "test": 4}

# Units first, and filled up with zeros to one column more than the longest operand.
Operands = Int32[np.ndarray, "batch 2 column"]


class Written(NamedTuple):
    beside: Int32[np.ndarray, "batch row position"]  # Rows of digits that stand over the tokens.
    prompts: Int32[np.ndarray, "batch position"]
    tokens: Int32[np.ndarray, "batch position"]


def operands(
    seed: Sequence[int], split: str, count: int, fewest: int, most: int, chain_share: float = 0.0
) -> Operands:
    """Pairs of numbers that both have the same count of digits, from `fewest` to `most`.

    In `chain_share` of them, a run of columns is made to sum to 9, so that a carry must cross it.
    The run's length is uniform, and less than the operands'. By chance alone, each further column
    of such a run is ten times rarer.
    """
    rng = np.random.default_rng([SPLITS.index(split), *seed])
    found: list[Operands] = []
    column, size = np.arange(most + 1), 2 * count
    places = np.array([pow(10, place, _MODULUS) for place in range(most + 1)])
    while sum(map(len, found)) < count:
        lengths = rng.integers(fewest, most + 1, (size, 1))
        run = rng.integers(0, lengths) * (rng.random((size, 1)) < chain_share)
        start = rng.integers(0, lengths - run + 1)
        a, b = rng.integers(0, 10, (2, size, most + 1))
        b = np.where((start <= column) & (column < start + run), 9 - a, b)
        pairs = np.stack([a, b], 1) * (column < lengths)[:, None]

        residues = pairs.sum(1) @ places % _MODULUS
        if split == "train":
            is_in_split = ~np.isin(residues, [*_HELD_OUT_RESIDUES.values()])
        else:
            is_in_split = residues == _HELD_OUT_RESIDUES[split]
        has_no_leading_zero = np.take_along_axis(a * b, lengths - 1, 1)[:, 0] > 0
        found.append(pairs[is_in_split & has_no_leading_zero])
    return np.concatenate(found)[:count].astype(np.int32)


def widened(pairs: Operands, digits: int) -> Operands:
    """With leading zeros, as if beside operands of `digits` digits."""
    return np.pad(pairs, ((0, 0), (0, 0), (0, digits + 1 - pairs.shape[-1])))


def sums(pairs: Operands) -> Int32[np.ndarray, "batch column"]:
    totals = pairs.sum(1, dtype=np.int32)
    for column in range(1, totals.shape[1]):
        totals[:, column] += totals[:, column - 1] // 10
    return totals % 10


def in_columns(pairs: Operands) -> Written:
    """As on paper: the tokens are the sum, under the operands. Its leading zeros are asked too."""
    answers = sums(pairs) + 1
    return Written(pairs, np.zeros_like(answers), answers)


def in_a_line(pairs: Operands, leading_zeros: bool = False) -> Written:
    """`A+B=SUM` and padding, with the sum alone written units first.

    Its length is given, unless `leading_zeros` fill every number up to the longest there can be.
    """
    answers, (count, _, columns) = sums(pairs), pairs.shape
    length, answer_length = _lengths(pairs[:, 0]), _lengths(answers)
    if leading_zeros:
        length, answer_length = np.full_like(length, columns - 1), np.full_like(length, columns)
    position = np.arange(3 * columns)

    def digit(numbers: np.ndarray, place: np.ndarray) -> np.ndarray:
        return np.take_along_axis(numbers, place.clip(0, columns - 1), 1) + 1

    place = position - (2 * length + 2)
    is_answer = (place >= 0) & (place < answer_length)
    parts = [
        (position < length, digit(pairs[:, 0], length - 1 - position)),
        (position == length, PLUS),
        (position <= 2 * length, digit(pairs[:, 1], 2 * length - position)),
        (place < 0, EQUALS),
        (is_answer, digit(answers, place)),
    ]
    conditions, choices = zip(*parts, strict=True)
    tokens = np.select(conditions, choices, PAD).astype(np.int32)
    return Written(np.zeros((count, 0, len(position)), np.int32), tokens * ~is_answer, tokens)


def _lengths(numbers: Int32[np.ndarray, "batch column"]) -> Int32[np.ndarray, "batch 1"]:
    return numbers.shape[1] - (numbers[:, ::-1] > 0).argmax(1, keepdims=True)
