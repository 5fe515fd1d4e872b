"""Benchmarks. Importing this needs no JAX.

A section is a module named in `SECTIONS`, whose `races(settings)` yields `timing.Race`s. The
section `solvers` counts what is solved within a limit instead, and runs only when it is asked for.
"""

import dataclasses

SECTIONS = ("verifier", "generator", "denoiser", "command")
SOLVERS = ("exact", "counting", "kissat", "cp-sat", "local", "model")


@dataclasses.dataclass(frozen=True)
class Settings:
    files: tuple[str, ...] = ()  # Puzzle files to time the verifier on, beside generated puzzles.
    count: int = 20_000  # How many puzzles to generate.
    lines: int = 1_000_000  # How long a file `rmdc solve` is timed on.
    seed: int = 0
    tdoku: str | None = None  # The path of its shared library.
    skip: tuple[str, ...] = ()  # Contenders to leave out, by the first word of their names.
    repeats: int = 5
    seconds: float = 0.2  # A repeat calls its contender until this much time has passed.
    solvers: tuple[str, ...] = SOLVERS[:-1]  # This and the rest are for the section `solvers`.
    colours: tuple[int, ...] = ()
    sample: int | None = None  # How many problems of each set, evenly spaced.
    limit: float = 10  # CPU seconds for each problem.
    weights: str | None = None
    budget: int = 16_384  # The model's evaluations for each problem.
