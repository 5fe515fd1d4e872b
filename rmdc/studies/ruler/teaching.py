"""Stage G: the Sudoku denoiser learns from a teacher's soft labels on unsolved puzzles.

A label is the teacher's scores for a cell, scaled to sum to one. Only `gold` reads a training
puzzle's solution, and no puzzle is augmented.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int32, PRNGKeyArray, UInt8
from ml_collections import ConfigDict

from rmdc.boards import decoding, denoisers
from rmdc.boards.denoisers import Denoiser, Params
from rmdc.boards.marks import marks_of, select
from rmdc.boards.settings import ModelSettings, PassSettings
from rmdc.data_gen.families import Examples
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Evaluation
from rmdc.kernels import host
from rmdc.studies.ruler import data, sources
from rmdc.studies.ruler import task as rulers
from rmdc.studies.ruler.search import Scores
from rmdc.training import weights
from rmdc.training.task import Metrics, Task

TEACHERS = ("gold", "hand", "learned", "none")
_SMOOTHING = 1e-6  # A cell that a teacher leaves empty gets a flat label.


class Lesson(NamedTuple):
    puzzles: UInt8[Any, "board cell"]
    labels: Float[Any, "board cell value"]


class Pool(NamedTuple):
    lesson: Lesson
    state: Array
    age: Int32[Array, " slot"]  # Windows so far. At 0, the slot takes the batch's puzzle.


def labels(teacher: Any, examples: Examples, source: data.Data) -> Scores:
    """`teacher` is a config's section of that name."""
    puzzles, values = examples.puzzles, source.problem.values
    if teacher.name == "gold":
        scores = examples.solutions[..., None] == np.arange(1, values + 1)
    elif teacher.name == "hand":
        rule = source.named(teacher.rule, "teacher.rule") if teacher.rule else source.problem
        scores = sources.hand(rule, teacher.target)(puzzles)
    elif teacher.name == "learned":
        ruler = rulers.load(teacher.ruler)
        if (ruler.rule.cells, ruler.rule.values) != (source.problem.cells, values):
            raise InputError(f"the ruler in {teacher.ruler} is for boards of another size")
        scores = ruler(puzzles)
    else:
        scores = np.zeros((*puzzles.shape, values))
    smoothed = scores.astype(np.float32) + _SMOOTHING
    return smoothed / smoothed.sum(-1, keepdims=True)


def build(config: ConfigDict) -> Task:
    source, settings = data.Data(config.data, config.get("defaults_version", 2) > 1), config.train
    problem, size = source.problem, settings.pool
    denoiser = denoisers.of(ModelSettings.read(config.model, "model."), problem)
    _validate(config, source, denoiser)

    def posed(split: str, count: int, stretch: int) -> Examples:
        drawn = source.puzzles(split, count, stretch)
        return data.with_clues(drawn, config.data.clues, config.data.seed)

    @functools.cache
    def lessons() -> Lesson:
        """Other puzzles than those whose trajectories a ruler, or the induced rule, learns from."""
        examples = posed("train", config.data.lessons, 1)
        return Lesson(examples.puzzles, labels(config.teacher, examples, source))

    def batch(step: int) -> Lesson:
        rows = np.random.default_rng([config.seed, step]).integers(config.data.lessons, size=size)
        return Lesson(*(part[rows] for part in lessons()))

    def init(key: PRNGKeyArray) -> tuple[Params, Pool]:
        shape = size, problem.cells, problem.values
        blank = Lesson(np.zeros(shape[:2], np.uint8), np.zeros(shape, np.float32))
        return denoiser.init(key), Pool(blank, denoiser.initial_state(size), jnp.zeros(size, "i4"))

    def loss(
        params: Params, pool: Pool, batch: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, tuple[Pool, Metrics]]:
        lesson = select(pool.age == 0, batch, pool.lesson)
        state, beliefs = denoiser.bind(params)(
            *(source.known.groups, marks_of(lesson.puzzles, problem.values)),
            *(
                select(pool.age == 0, denoiser.initial_state(size), pool.state),
                settings.window,
                settings.window,
            ),
        )
        losses = optax.softmax_cross_entropy(beliefs.logits, lesson.labels[:, None]).mean(1)
        age = jnp.where(jax.random.bernoulli(key, settings.stay, (size,)), pool.age + 1, 0)
        return losses.mean(where=lesson.puzzles == 0), (Pool(lesson, state, age), {})

    def evaluate(split: str, params: Params) -> Evaluation:
        """The decoder halts by the known rule. The true one judges."""
        examples, rule = posed(split, config.eval.size, 0), source.known
        decode = decoding.BatchDecoder(denoiser, PassSettings.read(config.decoder), rule)
        boards = decode(params, examples.puzzles, rule.groups, config.decoder.budget).boards
        solved = host.check(boards, examples.puzzles, problem=problem)
        is_blank = examples.puzzles == 0
        is_right = is_blank & (boards == examples.solutions)
        metrics = {
            "board_accuracy": statistics.share(solved),
            "blank_cell_accuracy": statistics.clustered_share(is_right.sum(-1), is_blank.sum(-1)),
        }
        return Evaluation(metrics, data.sha256(examples), {"board_accuracy": solved})

    def train_sha256() -> str:
        """Of the puzzles and of the ruler, since its labels' last bits depend on the hardware."""
        arrays = {"puzzles": posed("train", config.data.lessons, 1).puzzles}
        if config.teacher.name == "learned":
            arrays[weights.read(config.teacher.ruler).sha256] = np.zeros(0)
        return arrays_sha256(arrays)

    evaluators = {split: functools.partial(evaluate, split) for split in config.eval.splits}
    return Task(init, batch, loss, evaluators, train_sha256)


def _validate(config: ConfigDict, source: data.Data, denoiser: Denoiser) -> None:
    if config.teacher.name not in TEACHERS:
        raise InputError(
            f"teacher.name is one of {', '.join(TEACHERS)}, got {config.teacher.name!r}"
        )
    if not set(config.eval.splits) <= {"validation", "test"}:
        raise InputError(f"eval.splits may hold validation and test, got {config.eval.splits}")
    if config.decoder.name == "backtracking":
        raise InputError("backtracking needs a conflict head, which soft labels do not train")
    rulers.require_within(
        config, "data.train_size data.lessons train.pool train.window eval.size", 1
    )
    rulers.require_within(config, "data.clues", 0, source.problem.cells - 1)
    rulers.require_within(config, "train.stay", 0, 0.99)
    decoding.recurrence_for(PassSettings.read(config.decoder, "decoder."), denoiser, source.problem)
