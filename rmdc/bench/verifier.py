"""Counting solutions up to 2, called from Python on a whole batch."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

from rmdc import kernels
from rmdc.bench import Settings, back_ends, peers
from rmdc.bench.timing import Contender, Race
from rmdc.data_gen.generate import generate
from rmdc.data_gen.instances import evenly_spaced
from rmdc.data_gen.reading import read_all
from rmdc.kernels import Solved, host

SAMPLE = 32  # How many puzzles the slow contenders get, evenly spaced through the set.
# An accelerator needs a large batch, so a set is repeated up to this size.
ACCELERATOR_BATCH = {"pallas": 1 << 20, "xla": 1 << 14}


def races(settings: Settings) -> Iterator[Race]:
    tdoku = peers.load_tdoku(settings.tdoku) if settings.tdoku else None
    sets = [
        (Path(file).name, read_all(file, "sudoku", solutions=False).boards)
        for file in settings.files
    ]
    minimal = generated(settings.count, settings.seed)
    for name, boards in [("generated minimal puzzles", minimal), *sets]:
        yield Race(f"solve {name}", "puzzles", list(_contenders(boards, tdoku)))


@functools.cache
def generated(count: int, seed: int) -> np.ndarray:
    return generate("sudoku", seed, "test", count).puzzles


def _contenders(
    boards: np.ndarray, tdoku: Callable[[np.ndarray], peers.Counter] | None
) -> Iterator[Contender]:
    counts, everything = host.solve(boards).count, np.arange(len(boards))
    sample = evenly_spaced(len(boards), SAMPLE)

    def ours(back_end: back_ends.BackEnd, rows: np.ndarray) -> Contender:
        batch = jax.device_put(boards[rows], back_end.device)

        def run() -> Solved:
            with jax.default_device(back_end.device):
                return jax.block_until_ready(kernels.solve(batch, 2, back_end.implementation))

        def is_right(solved: Solved) -> bool:
            is_solved = host.check(solved.solution, boards[rows])
            return np.array_equal(solved.count, counts[rows]) and is_solved[counts[rows] > 0].all()

        return Contender(back_end.name, len(rows), run, is_right, back_end.threads)

    def peer(name: str, prepare: Callable[..., peers.Counter], rows: np.ndarray) -> Contender:
        is_right = functools.partial(np.array_equal, counts[rows])
        return Contender(name, len(rows), prepare(boards[rows]), is_right)

    for back_end in back_ends.available():
        if back_end.device.platform == "cpu":
            yield ours(back_end, sample if back_end.is_slow else everything)
        else:
            size = ACCELERATOR_BATCH[back_end.implementation]
            yield ours(back_end, np.resize(evenly_spaced(len(boards), size), size))
    if tdoku is not None:
        yield peer("tdoku", tdoku, everything)
    if peers.has_qqwing() and (counts[sample] == 1).all():
        yield peer("qqwing", peers.qqwing, sample)
    if peers.has_or_tools():
        yield peer("or-tools (CP-SAT)", peers.or_tools, sample)
