"""What the world is like, before any model: its tail, its coverage, and what decides a skeleton."""

import functools

import jax
import numpy as np
from jaxtyping import Bool, Float

from rmdc.data_gen.rail import interpreter, queries, worlds
from rmdc.data_gen.rail.algebra import Schedule, Sizes, State
from rmdc.data_gen.rail.language import Command
from rmdc.data_gen.rail.queries import Query
from rmdc.data_gen.rail.rectangles import Episodes
from rmdc.evidence.report import Evaluation
from rmdc.studies.rail import evaluation
from rmdc.studies.rail import registry as registries
from rmdc.studies.rail.boundary import ParsedWorld, System
from rmdc.studies.rail.evaluation import Scores, entropy_bits
from rmdc.studies.rail.registry import Registry

# How many of a schedule's fields count. A structure is a program without the values that it writes.
_LEVELS = {"skeleton": 1, "structure": 5, "program": 6}
_CERTAIN = 10.0  # The logit of an exact answer.


def exact_system(sizes: Sizes) -> System:
    """The parser, the interpreter and the true answers, behind the same boundary as a model."""

    def compile(parsed: ParsedWorld, command: Command) -> Schedule:
        (state, names), command = jax.device_get((parsed, command))
        return interpreter.program(state, names, command, sizes)[0]

    def answer(terminal: State, query: Query) -> Float[np.ndarray, "batch answer"]:
        logits = _CERTAIN * np.eye(queries.answer_count(sizes))
        return logits[queries.answers(terminal, query, sizes)]

    return System(functools.partial(worlds.parse, sizes=sizes), compile, answer)


def audit(train: Episodes, held_out: Episodes, registry: Registry, sizes: Sizes) -> Evaluation:
    seen, program = train.truth.program, held_out.truth.program
    scores = Scores(len(program.opcode) // 4)
    scores.exact("skeletons", len(registry.skeletons))
    scores.exact("skeletons_seen_once", registry.counts.count(1))
    scores.exact("commonest_skeleton", registry.counts[0] / sum(registry.counts))
    scores.exact("entropy_bits", entropy_bits(registries.skeletons_of(seen.opcode)))
    for name, fields in _LEVELS.items():
        scores.share(f"{name}_coverage", _among(*(np.hstack(x[:fields]) for x in (program, seen))))
    shapes = (_up_to_renaming(each.truth.initial) for each in (held_out, train))
    scores.exact("worlds_like_a_training_one", _among(*shapes).sum())

    square = np.asarray(program.opcode).reshape(-1, 2, 2, sizes.steps)
    scores.share("skeleton_depends_on_world", (square[:, 0] != square[:, 1]).any(-1))
    exact = evaluation.evaluate(exact_system(sizes), held_out, registry, sizes)
    scores.metrics["identifiable"] = exact.metrics["selector_accuracy"]
    for name in ("strict_world", "strict_command"):
        scores.metrics[f"oracle_{name}"] = exact.metrics[name]
    return exact._replace(metrics=scores.metrics, outcomes=scores.outcomes)


def _up_to_renaming(state: State) -> np.ndarray:
    """Equal for two states that differ only in the order of their slots, and for few others."""
    is_root = state.root[:, None] == np.arange(state.live.shape[-1])
    degrees = np.hstack([state.edges.sum(-1), state.edges.sum(-2)]).swapaxes(0, 1)
    facts = np.stack([state.live, state.types, state.values, is_root, *degrees], -1)
    return np.sort(_rows(facts.astype(np.uint8)), -1).view(np.uint8)


def _rows(array: np.ndarray) -> np.ndarray:
    """Each vector along the last axis as one value."""
    return np.ascontiguousarray(array).view(f"V{array.shape[-1] * array.itemsize}")[..., 0]


def _among(rows: np.ndarray, known: np.ndarray) -> Bool[np.ndarray, " n"]:
    found = set(_rows(known).tolist())
    return np.array([row in found for row in _rows(rows).tolist()])
