"""What checks share: boards to try, and ways to name a fault.

The boards are made by arithmetic, so that a check of one part does not lean on the generator.
"""

import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike

from rmdc.kernels.problem import box_shape


def solution(side: int) -> UInt8[np.ndarray, " cell"]:
    height, width = box_shape(side)
    row, column = np.divmod(np.arange(side * side), side)
    return ((row * width + row // height + column) % side + 1).astype(np.uint8)


def puzzles(side: int, count: int) -> UInt8[np.ndarray, "board cell"]:
    """That solution with a fifth to seven tenths of its cells blank."""
    draws = np.random.default_rng(0).random((count, side * side))
    return solution(side) * (draws > np.linspace(0.2, 0.7, count)[:, None])


def differences(found: ArrayLike, known: ArrayLike) -> Iterator[str]:
    if not np.allclose(found, known, rtol=0, atol=1e-4):
        yield f"it gave {np.asarray(found).tolist()}, not {known!r}"


def overlaps(members: Mapping[str, Iterable[Hashable]]) -> Iterator[str]:
    sets = {split: set(each) for split, each in members.items()}
    yield from (f"{split} is empty" for split, each in sets.items() if not each)
    for one, other in itertools.combinations(sets, 2):
        if both := sets[one] & sets[other]:
            yield f"{one} and {other} share {len(both)}"


def decoding_faults(name: str, boards: np.ndarray, puzzles: np.ndarray) -> Iterator[str]:
    if not boards.all():
        yield f"{name} emitted the mask"
    if (boards != puzzles)[puzzles > 0].any():
        yield f"{name} changed a clue"
