"""The training state, and one update of it."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import optax
from jaxtyping import Array, Int32, PyTree

from rmdc.training import sharding
from rmdc.training.task import Metrics, Params, Task


class TrainState(NamedTuple):
    params: Params
    optimiser: optax.OptState
    carry: PyTree


Update = Callable[[TrainState, PyTree, int], tuple[TrainState, Metrics]]


def initial_state(task: Task, optimiser: optax.GradientTransformation, seed: int) -> TrainState:
    params, carry = task.init(jax.random.key(seed))
    state = TrainState(params, jax.jit(optimiser.init)(params), carry)
    return jax.device_put(state, _shardings(state))


def compile_update(
    task: Task, optimiser: optax.GradientTransformation, seed: int, like: TrainState, batch: PyTree
) -> Update:
    """`(state, batch, step)` -> the next state, and the step's metrics."""

    def update(
        state: TrainState, batch: PyTree, step: Int32[Array, ""]
    ) -> tuple[TrainState, Metrics]:
        key = jax.random.fold_in(jax.random.key(seed), step)
        with_gradients = jax.value_and_grad(task.loss, has_aux=True)
        (loss, (carry, metrics)), gradients = with_gradients(state.params, state.carry, batch, key)
        chex.assert_trees_all_equal_shapes_and_dtypes(state.carry, carry)
        changes, moments = optimiser.update(gradients, state.optimiser, state.params)
        metrics = {"loss": loss, **metrics, "gradient_norm": optax.tree.norm(gradients)}
        return TrainState(optax.apply_updates(state.params, changes), moments, carry), metrics

    by_row = sharding.split(batch)
    compiled = jax.jit(update, out_shardings=(_shardings(like), sharding.replicated()))
    return lambda state, batch, step: compiled(state, jax.device_put(batch, by_row), step)


def _shardings(state: TrainState) -> TrainState:
    whole = jax.tree.map(lambda _: sharding.replicated(), state)
    return whole._replace(carry=sharding.split(state.carry))
