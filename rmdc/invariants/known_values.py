"""Splits, file formats and metrics give the right answer on cases where it is known."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from rmdc.data_gen import SPLITS, generate, reading, splits, symmetries
from rmdc.data_gen.reading import symbols
from rmdc.evidence import checksums, statistics
from rmdc.invariants import cases
from rmdc.kernels import ops
from rmdc.kernels.problem import SUDOKU
from rmdc.training import weights


def sudoku_splits() -> Iterator[str]:
    """Every symmetric image of a Sudoku solution belongs to that solution's split."""

    @jax.jit
    def images_stay(solutions: jax.Array, number: int) -> jax.Array:
        (images,) = symmetries.augment(jax.random.key(0), SUDOKU, solutions)
        return splits.in_split(splits.rectangle_fingerprint(images), number).all()

    for number, split in enumerate(SPLITS):
        if not images_stay(generate.generate("sudoku", 0, split, 24).solutions, number):
            yield f"an image of a {split} solution is in another"


def puzzles_as_text() -> Iterator[str]:
    """Puzzles come back from text."""
    for side in (4, 9, 16):
        puzzles = cases.puzzles(side, 3)
        read = reading.read_all("\n".join(map(symbols.to_text, puzzles))).boards
        if not np.array_equal(read, puzzles):
            yield f"those of {side}x{side} cells changed"


def shipped_weights() -> Iterator[str]:
    """The shipped weights match their seal, and come back from a file."""
    for source, name in {folder: name for name, folder in weights.named().items()}.items():
        yield from checksums.faults(source)
        shipped = weights.read(source)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, weights.FILE_NAME).write_bytes(weights.to_bytes(shipped))
            again = weights.read(folder)
        if (again.sha256, again.config) != (shipped.sha256, shipped.config):
            yield f"those of {name} changed"


def solved_boards() -> Iterator[str]:
    """A board counts only if it is full, obeys the rules and keeps its clues."""
    solution = cases.solution(9)
    puzzle = solution * (np.arange(81) > 8)
    swapped, relabelled = solution[[1, 0, *range(2, 81)]], solution % 9 + 1
    boards = np.stack([solution, puzzle, swapped, relabelled])
    yield from cases.differences(ops.check(boards, puzzle), [True, False, False, False])


def intervals() -> Iterator[str]:
    """81 of 263 has the interval 25.53% to 36.62% (Newcombe, 1998)."""
    estimate = statistics.share(np.arange(263) < 81)
    yield from cases.differences([estimate.low, estimate.high], [0.2553, 0.3662])


CHECKS = (sudoku_splits, puzzles_as_text, shipped_weights, solved_boards, intervals)
