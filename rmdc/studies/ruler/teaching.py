"""A student, the Sudoku denoiser, learns from a teacher's soft labels on unsolved puzzles.

A label is the teacher's scores for a cell, scaled to sum to one. Only `gold` reads a training
puzzle's solution, and no puzzle is augmented.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int32, PRNGKeyArray, PyTree, UInt8

from rmdc.boards import controls, decoding, denoisers, scoring
from rmdc.boards.denoisers import Params
from rmdc.boards.marks import marks_of, select
from rmdc.data_gen import canonical
from rmdc.data_gen.families import Examples
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256
from rmdc.evidence.report import Evaluation
from rmdc.kernels import host
from rmdc.studies.ruler import data, sources
from rmdc.studies.ruler import task as rulers
from rmdc.studies.ruler.search import Scores
from rmdc.studies.ruler.settings import StudentSettings, TeacherSettings
from rmdc.training import weights
from rmdc.training.task import Metrics, Task, configured

_SMOOTHING = 1e-6  # A cell that a teacher leaves empty gets a flat label.


class SoftLabelled(NamedTuple):
    puzzles: UInt8[Any, "board cell"]
    labels: Float[Any, "board cell value"]


class Pool(NamedTuple):
    lesson: SoftLabelled
    state: PyTree
    age: Int32[Array, " slot"]  # Windows so far. At 0, the slot takes the batch's puzzle.


def labels(teacher: TeacherSettings, examples: Examples, source: data.Puzzles) -> Scores:
    """Returns the teacher's distribution over the values of each cell."""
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


@configured(StudentSettings)
def build(settings: StudentSettings) -> Task:
    source, train = data.Puzzles(settings.data), settings.train
    problem, size = source.problem, train.pool
    source.require_a_blank(settings.data.clues, "data.clues")
    denoiser = denoisers.of(settings.model, problem)
    decoding.recurrence_for(settings.decoder, denoiser, problem)  # A fault shows before training.

    def posed(split: str, count: int, stretch: int) -> Examples:
        drawn = source.puzzles(split, count, stretch)
        return data.with_clues(drawn, settings.data.clues, settings.data.seed)

    def train_set() -> Examples:
        """Returns other puzzles than those that a ruler, or the induced rule, learns from."""
        return posed("train", settings.data.lessons, 1)

    @functools.cache
    def labelled() -> SoftLabelled:
        examples = train_set()
        return SoftLabelled(examples.puzzles, labels(settings.teacher, examples, source))

    def batch(step: int) -> SoftLabelled:
        rng = np.random.default_rng([settings.seed, step])
        rows = rng.integers(settings.data.lessons, size=size)
        return SoftLabelled(*(part[rows] for part in labelled()))

    def init(key: PRNGKeyArray) -> tuple[Params, Pool]:
        shape = size, problem.cells, problem.values
        blank = SoftLabelled(np.zeros(shape[:2], np.uint8), np.zeros(shape, np.float32))
        return denoiser.init(key), Pool(blank, denoiser.initial_state(size), jnp.zeros(size, "i4"))

    def loss(
        params: Params, pool: Pool, batch: SoftLabelled, key: PRNGKeyArray
    ) -> tuple[Array, tuple[Pool, Metrics]]:
        lesson = select(pool.age == 0, batch, pool.lesson)
        marks = marks_of(lesson.puzzles, problem.values)
        state = select(pool.age == 0, denoiser.initial_state(size), pool.state)
        denoise = denoiser.bind(params)
        state, beliefs = denoise(source.known.groups, marks, state, train.window, train.window)
        losses = optax.softmax_cross_entropy(beliefs.logits, lesson.labels[:, None]).mean(1)
        age = jnp.where(jax.random.bernoulli(key, train.stay, (size,)), pool.age + 1, 0)
        return losses.mean(where=lesson.puzzles == 0), (Pool(lesson, state, age), {})

    @functools.cache
    def decoder() -> decoding.BatchDecoder:
        return decoding.BatchDecoder(denoiser, settings.decoder, source.known)

    def evaluate(split: str, count: int, has_control: bool, params: Params) -> Evaluation:
        """The decoder halts by the known rule. The true one judges."""
        examples = posed(split, count, 0)
        boards, _, spent = decoder()(params, examples.puzzles, source.known.groups)
        solved = host.check(boards, examples.puzzles, problem=problem)
        metrics = {"board_accuracy": statistics.share(solved)}
        metrics |= scoring.cell_accuracy(boards, solved, examples.puzzles, examples.solutions)
        if settings.eval.cost:
            metrics["mean_evaluations"] = statistics.mean(spent)
        outcomes = {}
        if has_control:
            boards, _, spent = controls.hand_rule(source.known, settings.decoder)(examples.puzzles)
            by_hand = host.check(boards, examples.puzzles, problem=problem)
            outcomes = {"hand_rule_board_accuracy": by_hand, "hand_rule_mean_evaluations": spent}
        metrics |= statistics.of_outcomes(outcomes)
        outcomes["board_accuracy"] = solved
        return Evaluation(metrics, examples.sha256, outcomes, origin=source.origin(examples))

    def train_sha256() -> str:
        """Hashes the puzzles and the ruler, since its labels' last bits depend on the hardware."""
        arrays = {"puzzles": train_set().puzzles}
        if settings.teacher.name == "learned":
            arrays[weights.read(settings.teacher.ruler).sha256] = np.zeros(0)
        return arrays_sha256(arrays)

    splits, count = settings.eval.splits, settings.eval.size
    return Task(
        init,
        batch,
        loss,
        evaluators={
            split: functools.partial(evaluate, split, count, settings.eval.hand_rule)
            for split in splits
        },
        train_sha256=train_sha256,
        seen=lambda: canonical.fingerprints(train_set().puzzles, problem),
        validation=functools.partial(
            evaluate, "validation", min(count, data.VALIDATION_SIZE), False
        ),
        forward=lambda params: denoisers.forward(denoiser, source.known, params),
        evaluations="mean_evaluations",
    )
