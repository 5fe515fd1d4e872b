"""Making minimal 9x9 puzzles, as `rmdc generate` does."""

import functools
from collections.abc import Iterator

import jax
import numpy as np

from rmdc.bench import Settings, back_ends, peers
from rmdc.bench.timing import Contender, Race
from rmdc.data_gen.generate import generate
from rmdc.kernels import host

XLA_SAMPLE, QQWING_SAMPLE = 8, 64
ACCELERATOR_XLA_SAMPLE = 1024


def races(settings: Settings) -> Iterator[Race]:
    def ours(back_end: back_ends.BackEnd) -> Contender:
        count = settings.count
        if back_end.implementation == "xla":
            count = min(count, XLA_SAMPLE if back_end.is_slow else ACCELERATOR_XLA_SAMPLE)

        def run() -> np.ndarray:
            with jax.default_device(back_end.device):
                return generate(
                    "sudoku", settings.seed, "train", count, implementation=back_end.implementation
                ).puzzles

        return Contender(back_end.name, count, run, are_minimal, back_end.threads)

    contenders = [ours(back_end) for back_end in back_ends.available()]
    if peers.has_qqwing():
        count = min(settings.count, QQWING_SAMPLE)
        run = functools.partial(peers.qqwing_generate, count)
        contenders.append(Contender("qqwing", count, run, are_unique))
    yield Race("generate minimal puzzles", "puzzles", contenders)


def are_unique(puzzles: np.ndarray) -> bool:
    return len(puzzles) > 0 and bool((host.solve(puzzles).count == 1).all())


def are_minimal(puzzles: np.ndarray) -> bool:
    """Whether all have one solution, and the first hundred need every clue for that."""
    board, cell = np.nonzero(puzzles[:100])
    fewer = puzzles[board]
    fewer[np.arange(len(board)), cell] = 0
    return are_unique(puzzles) and bool((host.solve(fewer).count == 2).all())
