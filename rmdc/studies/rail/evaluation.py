"""Scores any system on rectangles, with the source deleted before the query is asked."""

import collections
import logging
from collections.abc import Hashable, Sequence

import jax
import numpy as np
import scipy
from jaxtyping import Bool, Float, Integer, PyTree

from rmdc import chunks
from rmdc.data_gen.rail import algebra, rectangles
from rmdc.data_gen.rail.algebra import Op, Schedule, Sizes, Status
from rmdc.data_gen.rail.language import Word
from rmdc.data_gen.rail.queries import Kind
from rmdc.data_gen.rail.rectangles import Episodes
from rmdc.evidence import statistics
from rmdc.evidence.hashes import json_sha256
from rmdc.evidence.report import Evaluation
from rmdc.evidence.statistics import Estimates
from rmdc.studies.rail import boundary
from rmdc.studies.rail import registry as registries
from rmdc.studies.rail.boundary import System
from rmdc.studies.rail.registry import Registry

_BATCH = 256
AXES = {"world": 1, "command": 2}  # Of an array [rectangle, world, command].
_ROUNDING = 1e-3  # Equal inputs can give logits that differ by less than this.


def evaluate(system: System, episodes: Episodes, registry: Registry, sizes: Sizes) -> Evaluation:
    truth, count = jax.device_get(episodes.truth), len(episodes.truth.answer)
    own, helped, logits, leaks, ceiling = chunks.mapped(
        lambda batch, _: _observe(system, batch, sizes), episodes, min(count, _BATCH)
    )

    classes = registry.classes(truth.program.opcode)
    by_episode = {
        "selector_accuracy": same(own.schedule.opcode, truth.program.opcode),
        "program_accuracy": same(own.schedule, truth.program),
        "exact_terminal": same(own.terminal, truth.terminal),
        "factual": logits.argmax(-1) == truth.answer,
    }
    scores = Scores(count // 4)
    for name, passed in (causal_gates(logits, truth.answer) | by_episode).items():
        scores.share(name, passed)
    scores.share("majority_class", classes == 0)
    scores.share("majority_answer", truth.answer == np.bincount(truth.answer).argmax())
    _selection(scores, own.schedule, truth.program)
    _fields(scores, own.schedule, truth.program)
    scores.share("exact_initial", same(own.initial, truth.initial))
    scores.share("oracle_initial_exact_terminal", same(helped.terminal, truth.terminal))
    scores.share("oracle_program_factual", ceiling.argmax(-1) == truth.answer)
    scores.share("unknown_skeletons", classes == registries.UNKNOWN)
    for name, passed in by_episode.items():
        scores.share(f"unknown_{name}", passed, among=classes == registries.UNKNOWN)
    scores.exact("source_leaks", leaks.sum())
    hashes = {f"registry_{name}": value for name, value in registry.hashes.items()}
    hashes["contract_sha256"] = _contract_sha256(sizes)
    return Evaluation(scores.metrics, episodes.sha256, scores.outcomes, hashes=hashes)


class Scores:
    """Estimates over rectangles, whose four episodes share their inputs and so fail together."""

    def __init__(self, rectangles: int) -> None:
        self._rectangles = rectangles
        self.metrics: Estimates = {}
        self.outcomes: dict[str, np.ndarray] = {}

    def share(self, name: str, passed: np.ndarray, among: np.ndarray | None = None) -> None:
        """Records the share of trials that passed, of all or of those in `among`, if any."""
        counted = np.ones_like(passed) if among is None else among
        hits, trials = (
            a.reshape(self._rectangles, -1).sum(-1) for a in (passed & counted, counted)
        )
        if trials.any():
            self.metrics[name] = statistics.clustered_share(hits, trials)
        if among is None:
            self.outcomes[name] = hits / trials

    def exact(self, name: str, value: float) -> None:
        """A fact about these very episodes, with no interval."""
        self.metrics[name] = statistics.exact(value, 4 * self._rectangles)


def same(one: PyTree, other: PyTree) -> Bool[np.ndarray, " n"]:
    """Returns which rows are equal in every array."""
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return np.all([(a == b).reshape(len(a), -1).all(-1) for a, b in pairs], 0)


def entropy_bits(labels: Sequence[Hashable]) -> float:
    return float(scipy.stats.entropy([*collections.Counter(labels).values()], base=2))


def causal_gates(
    logits: Float[np.ndarray, "episode answer"], answers: Integer[np.ndarray, " episode"]
) -> dict[str, Bool[np.ndarray, "rectangle pair"]]:
    """Returns which of each rectangle's two pairs on an axis pass each gate."""
    logits, answers = logits.reshape(-1, 2, 2, logits.shape[-1]), answers.reshape(-1, 2, 2)
    is_right = logits.argmax(-1) == answers
    passed = {}
    for name, axis in AXES.items():
        choices = np.stack([answers, np.flip(answers, axis)], -1)
        own, partners = np.moveaxis(np.take_along_axis(logits, choices, -1), -1, 0)
        preference = own - partners
        passed[f"strict_{name}"] = is_right.all(axis)
        passed[f"margin_{name}"] = (preference >= 1).all(axis)
        passed[f"did_{name}"] = preference.sum(axis) > _ROUNDING
    return passed


def _contract_sha256(sizes: Sizes) -> str:
    """Hashes what the arrays mean: the sizes, and the numbering of opcodes, words and queries."""
    numberings = [[member.name for member in kind] for kind in (Op, Status, Word, Kind)]
    return json_sha256([sizes._asdict(), numberings])


def _observe(system: System, episodes: Episodes, sizes: Sizes) -> tuple:
    source, query, truth = episodes
    own = boundary.carry_out(system, source, sizes)
    logits = boundary.ask(system, own.terminal, query)
    helped = boundary.carry_out(system, source, sizes, truth.initial)
    # A system that kept anything of its source answers otherwise after it has seen another.
    boundary.carry_out(system, rectangles.take(source, slice(None, None, -1)), sizes)
    leaks = ~same(boundary.ask(system, own.terminal, query), logits)
    return own, helped, logits, leaks, boundary.ask(system, truth.terminal, query)


def _selection(scores: Scores, schedule: Schedule, program: Schedule) -> None:
    """A selector has collapsed if its choices have under half the entropy of the true skeletons."""
    chosen, true = (registries.skeletons_of(s.opcode) for s in (schedule, program))
    bits, true_bits = entropy_bits(chosen), entropy_bits(true)
    scores.exact("selector_classes", len(set(chosen)))
    scores.exact("selector_entropy_bits", bits)
    scores.exact("label_entropy_bits", true_bits)
    scores.exact("collapsed", bits < true_bits / 2)
    if scores.metrics["collapsed"].value:
        message = "The selection has collapsed: it has %.2f bits, and the true skeletons %.2f."
        logging.getLogger(__name__).warning(message, bits, true_bits)


def _fields(scores: Scores, schedule: Schedule, program: Schedule) -> None:
    """Scores a field on the true steps that read it. The model's step must read it too."""
    needed, given = (np.stack(algebra.used(each.opcode), -1) for each in (program, schedule))
    is_right = given & (np.stack(schedule, -1) == np.stack(program, -1))
    for index, name in enumerate(Schedule._fields):
        scores.share(f"{name}_accuracy", is_right[..., index], among=needed[..., index])
    scores.share("field_accuracy", is_right, among=needed)
    scores.share("joint_accuracy", (is_right | ~needed).all(-1), among=needed[..., 0])
