"""The equivariant denoiser: inference and a training step, fused and as plain `jit` of Flax."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rmdc.bench import Settings
from rmdc.bench.timing import Contender, Race
from rmdc.boards import denoisers
from rmdc.boards.denoisers import EquivariantDenoiser
from rmdc.boards.marks import OPEN, marks_of, starting_marks
from rmdc.boards.settings import ModelSettings
from rmdc.data_gen import stated
from rmdc.data_gen.generate import generate
from rmdc.kernels import buckets, library
from rmdc.kernels.problem import SUDOKU, Problem
from rmdc.training import config as configs
from rmdc.training import optimiser, step
from rmdc.training import task as tasks

WIDTHS, RECURRENCES = (16, 32), 16
MATRIX_SIDE = 1024
KILLERS = 16


def races(settings: Settings) -> Iterator[Race]:
    boards = 16 if jax.default_backend() == "cpu" else 1024
    for width in WIDTHS:
        yield _on_sudoku(settings, width, boards)
    yield _on_killer(settings, boards)
    yield _training(settings, boards)


def _variants(denoiser: EquivariantDenoiser) -> list[tuple[str, str, int | None]]:
    """Names, implementations and threads. XLA takes every core that the process has."""
    flax = (f"flax {jax.default_backend()}", "flax", None)
    if not denoiser.is_fused:
        return [flax]
    counts = sorted({1, library.threads()})
    return [flax, *((f"native {n} thread{'s' * (n > 1)}", "native", n) for n in counts)]


def _on_sudoku(settings: Settings, width: int, boards: int) -> Race:
    puzzles = generate("sudoku", settings.seed, "train", boards).puzzles
    race = _inference(f"at width {width}", settings, {"width": width}, SUDOKU, puzzles)
    marks = np.asarray(marks_of(jnp.asarray(puzzles), 9))
    return dataclasses.replace(race, contenders=[*race.contenders, _matmul(_flops(marks, width))])


def _on_killer(settings: Settings, boards: int) -> Race:
    """The shape is a tight one, since Flax pays for padding and the fused kernel does not."""
    family = stated.family_named("killer")
    assert family is not None
    found = list(stated.instances(family, settings.seed, "train", KILLERS))
    bucket = buckets.bucket_of((each.problem for each in found), is_tight=True)._replace(values=9)
    wide = [(buckets.padded(each.problem, bucket), each.puzzle) for each in found]
    rows = np.arange(boards) % KILLERS
    problem = bucket.template().with_groups(np.stack([w.problem.table for w, _ in wide])[rows])
    puzzles = np.stack([w.board(puzzle) for w, puzzle in wide])[rows]
    return _inference("on Killer", settings, {"width": 32, "by_kind": True}, problem, puzzles)


def _inference(
    name: str, settings: Settings, network: dict[str, Any], problem: Problem, puzzles: np.ndarray
) -> Race:
    """On fresh puzzles, before the decoder has pruned anything: the fused kernel's worst case."""
    automatic, boards = denoisers.of(ModelSettings.read(network), problem), len(puzzles)
    assert isinstance(automatic, EquivariantDenoiser)
    params = automatic.init(jax.random.key(settings.seed))
    groups = jax.tree.map(jnp.asarray, problem.groups)
    marks = starting_marks(jnp.asarray(puzzles), problem.values, groups)
    arguments = params, marks, automatic.initial_state(boards)

    def runner(implementation: str) -> Any:
        denoiser = dataclasses.replace(automatic, implementation=implementation)

        @jax.jit
        def unroll(params: Any, marks: Any, state: Any) -> Any:
            return denoiser.bind(params)(groups, marks, state, RECURRENCES, 1)

        return lambda: jax.block_until_ready(unroll(*arguments))[0]

    reference = functools.cache(runner("flax"))

    def is_right(state: Any) -> bool:
        return bool(jnp.linalg.norm(state - reference()) <= 1e-3 * jnp.linalg.norm(reference()))

    items = boards * RECURRENCES
    contenders = [
        Contender(name, items, runner(implementation), is_right, threads)
        for name, implementation, threads in _variants(automatic)
    ]
    return Race(f"denoiser inference {name}", "recurrences", contenders)


def _flops(marks: np.ndarray, width: int) -> float:
    """Of the matrix products in one recurrence of one board, over open candidates alone."""
    is_open = marks == OPEN
    groups = is_open.any(-1).sum() + is_open[:, SUDOKU.groups].any(2).sum()
    return 2 * width**2 * (7 * is_open.sum() + 6 * groups) / len(marks)


def _matmul(flops_per_recurrence: float) -> Contender:
    """The ceiling: one large product, counted as the recurrences that its FLOPs would pay for."""
    ones, product = jnp.ones((MATRIX_SIDE, MATRIX_SIDE)), jax.jit(jnp.matmul)
    return Contender(
        "matmul limit",
        round(2 * MATRIX_SIDE**3 / flops_per_recurrence),
        lambda: product(ones, ones).block_until_ready(),
        lambda result: bool((result == MATRIX_SIDE).all()),
    )


def _training(settings: Settings, boards: int) -> Race:
    """The demo's first step, with its labels, decoder and optimiser."""
    shared = {"seed": settings.seed, "train.pool": boards, "data.train_size": boards}
    shared |= {"data.min_guesses": 0, "data.climb": 0}

    def runner(implementation: str) -> Any:
        fields = {**shared, "model.implementation": implementation}
        config = configs.overridden(configs.load("sudoku"), {k: str(v) for k, v in fields.items()})
        task, transform = (
            tasks.build(config),
            optimiser.build(optimiser.OptimiserSettings.read(config.optimiser), config.steps),
        )
        batch = task.batch(1)
        stepper = step.build(task, transform, config.seed, batch)
        state = stepper.place(stepper.initial)
        return lambda: jax.block_until_ready(stepper.update(state, batch, 1))[1]

    plain = runner("flax")
    reference = functools.cache(plain)

    def is_right(metrics: Any) -> bool:
        return bool(np.isclose(metrics["cross_entropy"], reference()["cross_entropy"], rtol=0.02))

    contenders = [
        Contender(name, 1, plain if kind == "flax" else runner(kind), is_right, threads)
        for name, kind, threads in _variants(EquivariantDenoiser(81, 9, WIDTHS[0]))
    ]
    return Race(f"training step on {boards} boards", "steps", contenders)
