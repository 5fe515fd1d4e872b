"""Finds the programs that a config runs on a device, without running them.

The trainer's own step and the task's own first evaluator are called on the CPU. Each jitted call
that takes the weights is recorded and skipped, so a task needs no code of its own for this.
"""

import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core
from jaxtyping import PyTree
from ml_collections import ConfigDict

from rmdc import kernels
from rmdc.boards.model import load
from rmdc.data_gen import generate
from rmdc.kernels.pallas import agreement
from rmdc.training import catalogue, optimiser, step
from rmdc.training import config as configs
from rmdc.training import task as tasks
from rmdc.training.settings import declared_for

STEP = "training step"
BOARDS = 2**16
# These fields say how much data is made or scored, and not how large a batch or a network is.
_LESS_DATA = {
    "data.train_size": 256,
    "data.held_out_size": 256,
    "data.lessons": 64,
    "data.min_guesses": 0,
    "data.overlap": "allow",
    "eval.size": 64,
    "eval.hand_rule": False,
    "eval.untrained_size": 0,
}
_CALLS = 8  # An evaluator is stopped after this many, since made-up results may never satisfy it.


class Program(NamedTuple):
    """A function to compile, with the shapes of its arguments."""

    name: str
    function: Callable[..., Any]
    arguments: PyTree


def shipped() -> list[str]:
    """Returns the default of every shipped config, and its `paper` and `gpu` variants."""
    return [
        f"{name}:{variant}".rstrip(":")
        for name, entry in catalogue.shipped().items()
        for variant in ("", "paper", "gpu")
        if not variant or variant in entry.variants
    ]


def of_verifier() -> list[Program]:
    """Returns each op of the verifier on many boards, with the default back end."""
    boards, programs = jax.ShapeDtypeStruct((BOARDS, 81), jnp.uint8), []
    for op, form in agreement.KERNELS:
        function = functools.partial(getattr(kernels, op), problem=agreement.sample(form)[0])
        programs.append(Program(f"{op} on {form}", function, [boards]))
    indices = jax.ShapeDtypeStruct((BOARDS,), jnp.uint32)
    draw = functools.partial(generate.examples, "sudoku", 0, "train")
    return [*programs, Program("generating 9x9 Sudoku", draw, [indices])]


def of_solving() -> list[Program]:
    """Returns the shipped model's decoder on a 9x9 Sudoku and on a dense graph of 450 nodes."""
    pairs = np.transpose(np.triu_indices(450, 1))
    edges = np.random.default_rng(0).permutation(pairs)[:16_680]  # As many as le450_15c has.
    problems = {"9x9 Sudoku": kernels.SUDOKU, "450 nodes": kernels.all_different(450, 15, edges)}
    model, programs = load(), []
    for name, problem in problems.items():
        with _recording(model.params) as found:
            model.decode(np.zeros((1, problem.cells), np.uint8), problem)
        programs += [each._replace(name=name) for each in found.values()]
    return programs


def with_little_data(config: ConfigDict, folder: Path) -> ConfigDict:
    """Returns a config with a sample of its data, and no download. It may write into `folder`."""
    values = {row.name: row.value for row in catalogue.fields(config)}
    changes: dict[str, Any] = {name: _LESS_DATA[name] for name in _LESS_DATA if name in values}
    if values.get("data.path") == "text8":
        changes["data.path"] = ""
    if values.get("data.train_from") == "extreme_train.csv":
        changes["data.train_from"] = ""
    if values.get("data.source") == "qm9pack":
        chains = ("C" + "".join(atoms) for atoms in itertools.product("CNO", repeat=5))
        changes["data.source"] = str(folder / "chains.smi")
        (folder / "chains.smi").write_text("\n".join(chains))
    return configs.overridden(config, changes)


def of(config: ConfigDict) -> list[Program]:
    """Returns a config's training step, then its decoder's programs, if it has any weights."""
    task, settings = tasks.build(config), declared_for(config.task).read(config)
    batch = task.batch(1)
    params, carry = jax.tree.map(_ones, jax.eval_shape(task.init, jax.random.key(0)))
    if not jax.tree.leaves(params):
        return []
    transform = optimiser.build(settings.optimiser, settings.steps)
    untrained = dataclasses.replace(task, init=lambda _: (params, carry))
    stepper = step.build(untrained, transform, settings.seed, batch)
    state = stepper.place(stepper.initial)
    with _recording(params) as updates:
        stepper.update(state, batch, 1)
    with _recording(params) as decoders:
        next(iter(task.evaluators.values()))(params)
    (update,) = updates.values()
    return [update._replace(name=STEP), *decoders.values()]


class _EnoughCallsError(Exception):
    pass


@contextlib.contextmanager
def _recording(params: tasks.Params) -> Iterator[dict[str, Program]]:
    """Yields the first call of each function that takes arrays shaped like all of `params`."""
    found: dict[str, Program] = {}
    weights, calls = _shapes(jax.tree.leaves(params)), itertools.count(1)
    with core.take_current_trace() as eager:
        running: Any = type(eager)

    class Recorder(running):
        def process_primitive(self, primitive: Any, arrays: Any, options: Any) -> Any:
            if primitive is not core.primitives.jit_p or weights - _shapes(arrays):
                with core.set_current_trace(eager):
                    return primitive.bind(*arrays, **options)
            name, jaxpr = options["name"].strip("_"), options["jaxpr"]
            found.setdefault(name, Program(name, core.jaxpr_as_fun(jaxpr), jaxpr.in_avals))
            if next(calls) == _CALLS:
                raise _EnoughCallsError
            with core.set_current_trace(eager):
                return [_ones(each) for each in jaxpr.out_avals]

    with contextlib.suppress(_EnoughCallsError), core.set_current_trace(Recorder()):
        yield found


def _shapes(arrays: Any) -> collections.Counter:
    return collections.Counter(map(jnp.shape, arrays))


def _ones(like: Any) -> jax.Array:
    """Unlike 0, 1 is a token and a board's value."""
    if jax.dtypes.issubdtype(like.dtype, jax.dtypes.prng_key):
        return jax.random.split(jax.random.key(0), like.shape)
    return jax.device_put(np.ones(like.shape, like.dtype))
