"""Contract tests: what rmdc needs of a network, a decoder, a commit rule, an objective or a task.

Each `check_` function returns None, or raises an AssertionError that says what to mend. A part is
its class, its built-in name or "module:attribute", and the keyword arguments are its fields.

>>> check_objective("matched", passes=4)
>>> check_rule("fixed_k", passes=3)
"""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PyTree, UInt8
from ml_collections import ConfigDict

from rmdc import settings
from rmdc.boards import decoders, denoisers, shapes
from rmdc.boards.marks import CHOSEN, EXCLUDED, OPEN, Beliefs, marks_of, obeying
from rmdc.boards.recurrence import Recurrence
from rmdc.boards.settings import DECODER, NETWORK
from rmdc.data_gen import problems
from rmdc.diffusion import objectives, rules
from rmdc.diffusion.settings import OBJECTIVE, RULE
from rmdc.errors import InputError
from rmdc.evidence.report import Evaluation
from rmdc.evidence.statistics import Estimate
from rmdc.experiments.audit import TIMING
from rmdc.imports import blamed
from rmdc.invariants import cases
from rmdc.invariants.decoders import rule_faults
from rmdc.kernels.problem import Problem, is_sudoku
from rmdc.training import config as configs
from rmdc.training import optimiser, sharding, step
from rmdc.training import task as tasks
from rmdc.training.settings import RunSettings, read_by

_BOARDS = 4
_LONG = 256  # Applications of a network, or decisions of a decoder.


@contextlib.contextmanager
def _asserting() -> Iterator[None]:
    """What a command would refuse as bad input is a broken contract here."""
    try:
        yield
    except InputError as error:
        raise AssertionError(str(error)) from error


@_asserting()
def check_network(network: Any, problem: str | Problem = "sudoku4", **fields: Any) -> None:
    """Checks a board network's shapes, and that it can be trained and applied for long.

    Args:
      network: A Flax module with `initial_state`, `embed` and `step`, or a `Denoiser`.
      problem: The rules, or their name.
      **fields: The network's own fields.
    """
    problem = _problem(problem)
    made = _made(network, NETWORK, fields, cells=problem.cells, values=problem.values)
    denoiser, name = denoisers.around(made, problem), type(made).__name__
    marks, groups = marks_of(jnp.asarray(_boards(problem)), problem.values), problem.groups
    params, start = denoiser.init(jax.random.key(0)), denoiser.initial_state(_BOARDS)

    def unroll(params: Any, marks: Array, state: PyTree, steps: int) -> tuple[PyTree, Array]:
        return denoiser.unroll(params, jnp.asarray(groups), marks, state, steps, 1)

    twice = jax.jit(functools.partial(unroll, steps=2))
    state, heads = twice(params, marks, start)
    shapes.require_same(start, state, f"{name}.unroll", "state")
    shapes.require_heads(heads[0, 0], marks.shape[1:], name)
    _expect(_is_finite(heads), f"{name}'s first heads must be finite, on a full board too")
    late = functools.reduce(lambda at, _: twice(params, marks, at)[0], range(_LONG // 2), start)
    _expect(
        _is_finite(late),
        f"{name}'s state must stay finite, and it overflows within {_LONG} steps: normalise it",
    )

    def surprise(params: Any) -> Array:
        return jax.nn.log_softmax(twice(params, marks, start)[1])[:, :, 0, :, 0].sum()

    if jax.tree.leaves(params):
        _require_gradients(jax.jit(jax.grad(surprise))(params), name)

    # A layer that starts at zero would hide what the network reads.
    rng = np.random.default_rng(0)
    params = jax.tree.map(lambda x: x + rng.normal(0, 0.1, x.shape).astype(x.dtype), params)
    state, heads = twice(params, marks, start)
    _, others = twice(params, marks.at[1:].set(OPEN), start)
    _expect(not _is_close(heads, others), f"{name}'s heads must depend on the marks")
    _expect(_is_close(heads[0], others[0]), f"{name} must keep the boards of a batch apart")
    _, at_once = jax.jit(functools.partial(unroll, steps=4))(params, marks, start)
    _expect(
        _is_close(twice(params, marks, state)[1], at_once),
        f"{name} must keep all that it knows in its state: 2 + 2 steps differ from 4",
    )


@_asserting()
def check_decoder(decoder: Any, problem: str | Problem = "sudoku4", **fields: Any) -> None:
    """Checks that a decoder keeps the clues and leaves sound marks, under random beliefs.

    Args:
      decoder: A class with `start` and `decide`, or a commit rule.
      problem: The rules, or their name.
      **fields: The decoder's own fields.
    """
    problem, made = _problem(problem), _made(decoder, DECODER, fields)
    name = type(made).__name__
    if isinstance(made, rules.Rule):
        check_rule(decoder, **fields)
        made = decoders.InPasses(made, recurrences=1)
    shapes.require_decoder(made, problem)
    puzzles = jnp.asarray(_boards(problem))
    recurrence = Recurrence(made, lambda *_: jnp.bool_(False), 1, problem.values, lambda _: ())

    def decide(slots: Any, key: Array) -> tuple[Any, Array]:
        def denoise(groups: Any, marks: Array, state: Any, steps: int, reported: int) -> Any:
            logits, conflicts, merit = jax.random.normal(key, (3, *marks[:, None].shape))
            return state, Beliefs(obeying(marks[:, None], 3 * logits), conflicts - 2, merit)

        slots = recurrence.step(denoise, slots, puzzles, jnp.asarray(problem.groups)).slots
        return slots, slots.marks

    keys = jax.random.split(jax.random.key(0), _LONG)
    marks = np.asarray(jax.jit(lambda: jax.lax.scan(decide, recurrence.fresh(puzzles), keys)[1])())
    _expect(
        np.isin(marks, (OPEN, CHOSEN, EXCLUDED)).all(),
        f"{name}'s marks must be OPEN, CHOSEN or EXCLUDED",
    )
    is_kept = (marks == np.asarray(marks_of(puzzles, problem.values))).all((0, -1))
    _expect(is_kept[np.asarray(puzzles) > 0].all(), f"{name} must leave the clues' marks alone")
    _expect(
        ((marks == CHOSEN).sum(-1) <= 1).all(), f"{name} must choose at most one value in a cell"
    )
    _expect(
        (marks != EXCLUDED).any(-1).all(), f"{name} must leave every cell at least one candidate"
    )


@_asserting()
def check_rule(rule: Any, **fields: Any) -> None:
    """Checks that a commit rule fills in every blank, within its `passes` or a pass for each."""
    made = _made(rule, RULE, fields)
    fault = next(rule_faults(type(made).__name__, made), None)
    _expect(
        not fault, f"{fault}. A rule returns `state.is_committed`, and at least one more position"
    )


@_asserting()
def check_objective(objective: Any, **fields: Any) -> None:
    """Checks an objective's ratios, and that its loss is finite and favours the right tokens."""
    made, key = _made(objective, OBJECTIVE, fields), jax.random.key(0)
    name, draw = type(made).__name__, jax.jit(lambda progress: made.draw(key, 64, progress))
    ratios = np.array([draw(progress) for progress in (0.0, 0.5, 1.0)])
    _expect(((ratios >= 0) & (ratios <= 1)).all(), f"{name}.ratios must be from 0 to 1")

    tokens, is_masked = jnp.arange(16) % 4 + 1, jnp.arange(16) < 8
    right = jax.nn.one_hot(tokens - 1, 4)
    # On a board, a value that the marks rule out is impossible, even if it is the right one.
    settled = jnp.where(is_masked[:, None], right, objectives.IMPOSSIBLE * right)

    @jax.jit
    @jax.value_and_grad
    def scored(logits: Array, is_masked: Array) -> Array:
        return made.losses(logits, tokens, is_masked, jnp.float32(0.5))

    (low, gradient), (high, _) = scored(right, is_masked), scored(-right, is_masked)
    for case, found in {
        "on ordinary logits": (low, gradient),
        "when nothing is masked": scored(right, jnp.zeros(16, bool)),
        "when a logit is IMPOSSIBLE": scored(settled, is_masked),
    }.items():
        _expect(_is_finite(found), f"{name}.loss and its gradient must be finite {case}")
    _expect(
        low < high and gradient.any(),
        f"{name}.loss must fall as the right tokens get likelier. Logit v is for token v + 1",
    )


@_asserting()
def check_task(
    config: str | ConfigDict,
    overrides: Mapping[str, Any] | None = None,
    *,
    trains: bool = True,
    evaluates: bool = True,
) -> None:
    """Checks that a task can be trained, resumed and replayed. Choose a config with small sets.

    Args:
      config: A config, or what `--config` takes.
      overrides: Dotted fields to change.
      trains: Whether to make one update. Otherwise the loss is only traced, for its shapes.
      evaluates: Whether to run each evaluator twice, on untrained weights.
    """
    config = configs.load(config) if isinstance(config, str) else config
    configs.check(config := configs.overridden(config, overrides or {}))
    task, key = tasks.build(config), jax.random.key(config.seed)
    first, second = task.batch(1), task.batch(2)
    _expect(
        _is_equal(first, task.batch(1)),
        "the task's batch must depend on the step and the config alone, or a run cannot resume",
    )
    started = task.init(key)
    _expect(
        isinstance(started, tuple) and len(started) == 2,
        "the task's init must return (params, carry), where the carry may be ()",
    )
    _expect(_is_equal(started, task.init(key)), "the task's init must depend on its key alone")
    params, carry = started
    step.require_storable(params)

    for batch in (first, second)[: 1 + (_shapes(first) != _shapes(second))]:
        with blamed(task.loss):
            checked = functools.partial(step.loss_of, task)
            loss, (after, metrics) = jax.eval_shape(checked, params, carry, batch, key)
        shapes.require_same(carry, after, "the task's loss", "carry")
        for name, value in {**metrics, "loss": loss}.items():
            _expect(getattr(value, "shape", None) == (), f"the task's {name} must be one number")
    if trains:
        update = optimiser.build(RunSettings.read(config).optimiser, config.steps)
        stepper = step.build(task, update, config.seed, first)
        _, found = stepper.update(stepper.place(stepper.initial), first, 1)
        _expect(_is_finite(found["loss"]), "the task's first loss must be finite")
        _require_gradients(found["gradient_norm"], "the task's loss")
    for name, evaluator in task.evaluators.items() if evaluates else ():
        _require_evaluator(name, evaluator, params)


def of_config(config: ConfigDict, evaluates: bool = False) -> dict[str, Callable[[], None]]:
    """Returns a check of each part that a config names, and of its task, under "FIELD=NAME"."""
    declared = read_by(config.task)
    read, checks = declared.read(config), dict[str, Callable[[], None]]()
    family = getattr(getattr(read, "data", None), "family", "sudoku4")
    by_noun: dict[str, Callable[..., None]] = {
        NETWORK.noun: functools.partial(check_network, problem=family),
        DECODER.noun: functools.partial(check_decoder, problem=family),
        RULE.noun: check_rule,
        OBJECTIVE.noun: check_objective,
    }
    for dotted, field in declared.fields(config).items():
        if field.kind and field.kind.noun in by_noun:
            *path, last = dotted.split(".")
            name = getattr(functools.reduce(getattr, path, read), last)
            home = functools.reduce(
                getattr, [*path[:-1], field.set_in] if field.set_in else path, read
            )
            values = home.as_dict() | {"dtype": jnp.float32}
            fields = settings.arguments(settings.resolve(name, field.kind), values)
            checks[f"{dotted}={name}"] = functools.partial(by_noun[field.kind.noun], name, **fields)
    checks[f"task={config.task}"] = functools.partial(check_task, config, evaluates=evaluates)
    return checks


def _require_gradients(gradients: PyTree, name: str) -> None:
    _expect(
        _is_finite(gradients),
        f"the gradient of {name} must be finite. A root or a norm of zeros needs an epsilon",
    )
    _expect(
        any(np.any(leaf) for leaf in jax.tree.leaves(gradients)),
        f"the gradient of {name} must reach its parameters, and it is zero",
    )


def _require_evaluator(name: str, evaluator: tasks.Evaluator, params: tasks.Params) -> None:
    one, about = evaluator(params), f"the evaluator {name}"
    _expect(isinstance(one, Evaluation), f"{about} must return a rmdc.evidence.report.Evaluation")
    for metric, estimate in one.metrics.items():
        _expect(
            isinstance(estimate, Estimate),
            f"{about} must give {metric} as an Estimate, from rmdc.evidence.statistics",
        )
    for metric in one.outcomes.keys() & one.metrics.keys():
        _expect(
            _is_close(np.mean(one.outcomes[metric]), one.metrics[metric].value),
            f"{about} must give outcomes whose mean is the metric {metric}",
        )

    def replayed(found: Evaluation) -> PyTree:
        return found.data_sha256, {k: v for k, v in found.metrics.items() if TIMING not in k}

    _expect(
        _is_equal(replayed(one), replayed(evaluator(params))),
        f"{about} must give the same figures every time, or an audit cannot replay it: seed it",
    )


def _made(part: Any, kind: settings.Kind, fields: Mapping[str, Any], **supplied: Any) -> Any:
    known = inspect.signature(found := settings.resolve(part, kind)).parameters
    for name in fields:
        _expect(name in known, f"{found.__name__} has no field {name}")
    return settings.make(part, kind, {**fields, **supplied})


def _problem(problem: str | Problem) -> Problem:
    return problems.problem_named(problem) if isinstance(problem, str) else problem


def _boards(problem: Problem) -> UInt8[np.ndarray, "board cell"]:
    """Returns boards from nearly blank to full. Only for Sudoku do their clues obey the rules."""
    rng = np.random.default_rng(0)
    full = rng.integers(1, problem.values + 1, problem.cells, np.uint8)
    full = cases.solution(problem.values) if is_sudoku(problem) else full
    return full * (rng.random((_BOARDS, problem.cells)) < np.linspace(0.2, 1, _BOARDS)[:, None])


def _expect(holds: Any, sentence: str) -> None:
    if not holds:  # `python -O` would remove an assert.
        raise AssertionError(f"{sentence}.")


def _shapes(tree: PyTree) -> PyTree:
    return jax.tree.map(jnp.shape, tree)


def _values(tree: PyTree) -> list[np.ndarray]:
    leaves = jax.tree.leaves(tree)
    return [np.asarray(jax.random.key_data(x) if sharding.is_key(x) else x) for x in leaves]


def _is_finite(tree: PyTree) -> bool:
    return all(np.isfinite(leaf).all() for leaf in _values(tree))


def _is_close(one: Any, other: Any) -> bool:
    return np.allclose(one, other, rtol=1e-3, atol=1e-4, equal_nan=True)


def _is_equal(one: PyTree, other: PyTree) -> bool:
    outlines = ([(x.shape, x.tobytes()) for x in _values(tree)] for tree in (one, other))
    return next(outlines) == next(outlines)
