"""The training state, and one update of it."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import chex
import jax
import optax
from jaxtyping import Array, Int32, PyTree, UInt32

from rmdc.errors import InputError
from rmdc.kernels import devices
from rmdc.training import flops, sharding
from rmdc.training.task import Metrics, Params, Task

_OWN_METRICS = {"step", "seconds", "loss", "gradient_norm"}


class TrainState(NamedTuple):
    """On the devices, or as whole NumPy arrays on their way to or from a checkpoint."""

    params: Params
    optimiser: optax.OptState
    carry: PyTree


class Stepper(NamedTuple):
    """A task's compiled update, with the state that it starts from."""

    initial: TrainState  # As NumPy arrays, so that a fresh start is just like a resumed one.
    place: Callable[[TrainState], TrainState]
    update: Callable[[TrainState, PyTree, int], tuple[TrainState, Metrics]]  # (state, batch, step)
    compiled: Callable[[PyTree], jax.stages.Compiled]  # For a batch's shapes. It places no state.
    shapes: TrainState  # Of the placed state.


def build(task: Task, optimiser: optax.GradientTransformation, seed: int, batch: PyTree) -> Stepper:
    """Initialises a task, and returns its update. `batch` is its first batch."""
    for each in (*task.other_batches(), batch):
        sharding.split(each)  # A batch that the devices cannot share is refused before any step.
    devices.import_kernels()
    root_key = jax.random.key(seed)
    params, carry = task.init(root_key)
    require_storable(params)
    like = TrainState(params, jax.jit(optimiser.init)(params), carry)
    whole = sharding.replicated()
    shardings = jax.tree.map(lambda _: whole, like)._replace(carry=sharding.split(carry))
    are_keys = jax.tree.map(sharding.is_key, like)
    # An argument rather than a constant, so that the seeds of a sweep share compiled code.
    key_bits = sharding.placed(sharding.gathered(root_key), whole)

    def place(state: TrainState) -> TrainState:
        return jax.tree.map(
            lambda leaf, is_key: jax.random.wrap_key_data(leaf) if is_key else leaf,
            sharding.placed(state, shardings),
            are_keys,
        )

    @jax.jit(out_shardings=(shardings, whole))
    def update(
        state: TrainState, batch: PyTree, key_bits: UInt32[Array, " 2"], step: Int32[Array, ""]
    ) -> tuple[TrainState, Metrics]:
        key = jax.random.fold_in(jax.random.wrap_key_data(key_bits), step)
        with_gradients = jax.value_and_grad(functools.partial(loss_of, task), has_aux=True)
        with devices.sharing(sharding.mesh()):
            results, gradients = with_gradients(state.params, state.carry, batch, key)
        loss, (carry, metrics) = results
        chex.assert_trees_all_equal_shapes_and_dtypes(state.carry, carry)
        if taken := _OWN_METRICS & set(metrics):
            raise InputError(f"the trainer logs {min(taken)!r} itself; rename the task's metric")
        changes, moments = optimiser.update(gradients, state.optimiser, state.params)
        metrics = {"loss": loss, **metrics, "gradient_norm": optax.tree.norm(gradients)}
        return TrainState(optax.apply_updates(state.params, changes), moments, carry), metrics

    def advance(state: TrainState, batch: PyTree, step: int) -> tuple[TrainState, Metrics]:
        if len(whole.device_set) > 1:  # On one device, jit places the batch more cheaply.
            batch = sharding.placed(batch, sharding.split(batch))
        return update(state, batch, key_bits, step)

    shapes = _shapes(like, shardings)

    def compiled(batch: PyTree) -> jax.stages.Compiled:
        return update.lower(shapes, _shapes(batch, sharding.split(batch)), key_bits, 1).compile()

    return Stepper(sharding.gathered(like), place, advance, compiled, shapes)


def _shapes(tree: PyTree, shardings: PyTree) -> PyTree:
    def shape(leaf: Any, placement: jax.sharding.Sharding) -> jax.ShapeDtypeStruct:
        kind = jax.typeof(leaf)
        return jax.ShapeDtypeStruct(kind.shape, kind.dtype, sharding=placement)

    return jax.tree.map(shape, tree, shardings)


def flops_of(task: Task, state: TrainState, batch: PyTree) -> int:
    """Returns the FLOPs of one step. As is usual, the backward pass counts as two forward ones."""
    return 3 * flops.count(task.loss, state.params, state.carry, batch, jax.random.key(0))


def loss_of(task: Task, *arguments: Any) -> tuple[Array, tuple[PyTree, Metrics]]:
    """Calls a task's loss, and refuses a result of another form."""
    match task.loss(*arguments):
        case (loss, (carry, Mapping() as metrics)):
            return loss, (carry, dict(metrics))
    raise InputError("the task's loss must return (loss, (carry, metrics)); the carry may be ()")


def require_storable(params: Params) -> None:
    """Refuses parameters that a weights file cannot hold, before they are trained."""
    for path, _ in jax.tree.leaves_with_path(params):
        names = [getattr(part, "key", None) for part in path]
        if not names or not all(isinstance(name, str) and "/" not in name for name in names):
            raise InputError(
                "a task's parameters are nested dictionaries, with names that hold no slash; "
                f"got params{jax.tree_util.keystr(path)}"
            )
