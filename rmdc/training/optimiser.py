"""The optimiser that a config's `optimiser` section describes. Importing this needs no JAX."""

import fnmatch
import inspect
import math
from typing import TYPE_CHECKING, Any, NamedTuple

from rmdc import imports
from rmdc.errors import InputError
from rmdc.settings import Kind, Settings, option, resolve, setting

if TYPE_CHECKING:
    from optax import GradientTransformation, Schedule

SCHEDULES = ("cosine", "linear", "constant", "trapezoid", "inverse_sqrt")
_TRAPEZOID_DECAY = 0.2  # The share of the steps over which the rate falls.


def muon(
    learning_rate: "Schedule",
    weight_decay: float,
    adam_for: tuple[str, ...],
    muon_for_kernels: bool,
    muon_momentum: float = 0.95,
) -> "GradientTransformation":
    """Returns Muon for the parameters that `label` gives to it, and Adam for the others."""
    import jax
    import optax

    def as_matrix(path: Any, leaf: Any) -> Any:
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        if label(name, leaf.ndim, adam_for, muon_for_kernels) != "muon":
            return None
        # Flax's attention splits the outputs of these by head. Other kernels split their inputs.
        inputs = 1 if name.endswith(("query/kernel", "key/kernel", "value/kernel")) else -1
        axes = tuple(range(_is_stacked(name), leaf.ndim))
        return optax.contrib.MuonDimensionNumbers(axes[:inputs], axes[inputs:])

    return optax.contrib.muon(
        learning_rate,
        beta=muon_momentum,
        weight_decay=weight_decay,
        muon_weight_dimension_numbers=lambda params: jax.tree.map_with_path(as_matrix, params),
    )


def label(
    name: str, axes: int, adam_for: tuple[str, ...] = (), muon_for_kernels: bool = True
) -> str:
    """Says which optimiser updates a parameter under `optimiser.name=muon`.

    >>> label("mlp/kernel", 2), label("attention/query/kernel", 3), label("mlp/bias", 1)
    ('muon', 'muon', 'adam')
    >>> label("tokens/embedding", 2, adam_for=("*/embedding",))
    'adam'

    Under `stacked_layers`, the first axis counts layers, and each layer is updated by itself.

    >>> label("stacked_layers/mlp/kernel", 3), label("stacked_layers/mlp/bias", 2)
    ('muon', 'adam')
    """
    axes -= _is_stacked(name)
    is_matrix = axes == 2 or (axes > 2 and muon_for_kernels and name.endswith("kernel"))
    is_excepted = any(fnmatch.fnmatchcase(name, pattern) for pattern in adam_for)
    return "muon" if is_matrix and not is_excepted else "adam"


def _is_stacked(name: str) -> bool:
    return name.startswith("stacked_layers/")


def adamw(learning_rate: "Schedule", weight_decay: float) -> "GradientTransformation":
    """Returns Adam with decoupled weight decay."""
    import optax

    return optax.adamw(learning_rate, weight_decay=weight_decay)


def _is_optimiser(part: Any) -> bool:
    parameters = inspect.signature(part).parameters if inspect.isfunction(part) else ()
    return next(iter(parameters), None) == "learning_rate"


OPTIMISER = Kind(
    "an optimiser",
    {"muon": muon, "adamw": adamw},
    _is_optimiser,
    "a function whose first parameter is learning_rate, and that returns an Optax transformation",
)


class OptimiserSettings(Settings):
    """The `optimiser` section of every config."""

    name: str = setting("muon", "The update rule, such as optax:lion.", kind=OPTIMISER)
    learning_rate: float = setting(1e-2, "The rate at the end of the warm-up.", least=0)
    warmup_steps: float = setting(
        50, "The steps over which the rate rises from zero; at most half of all.", least=0
    )
    weight_decay: float = setting(0.01, "Decoupled weight decay; Muon's is on matrices.", least=0)
    clip_norm: float = setting(
        1.0, "A longer gradient is scaled down to this norm; 0 is none.", least=0
    )
    schedule: str = option(
        "cosine",
        "The rate after the warm-up. A trapezoid holds it, then falls over the last fifth.",
        choices=SCHEDULES,
    )
    final_share: float = option(
        0.0, "The share of the rate at which cosine, linear and trapezoid end.", least=0, most=1
    )
    ema: float = option(
        0.0,
        "The decay of a moving average of the weights, which is then evaluated and stored.",
        least=0,
        most=0.999999,
    )
    adam_for: tuple[str, ...] = option(
        (),
        "Patterns, such as */embedding, for matrices that get Adam in place of Muon.",
        former=("attention/inputs/kernel", "attention/output/kernel"),
    )
    muon_for_kernels: bool = option(
        True, "Whether Muon treats a kernel of three or more axes as a matrix.", former=False
    )
    muon_momentum: float = option(0.95, "The momentum of Muon's matrices.", least=0, most=0.999)


class Average(NamedTuple):
    """The state of `optimiser.ema`."""

    count: Any
    params: Any


def build(settings: OptimiserSettings, steps: int) -> "GradientTransformation":
    """Returns gradient clipping, then the update rule, then any average of the weights."""
    import optax

    rate = schedule(settings, steps)
    update = settings.part("name", learning_rate=rate)
    if not isinstance(update, optax.GradientTransformation):
        raise InputError(f"optimiser.name: {settings.name} did not return an Optax transformation")
    parts = [
        optax.clip_by_global_norm(settings.clip_norm or math.inf),
        _blamed(update, settings.name),
    ]
    if "weight_decay" not in inspect.signature(resolve(settings.name, OPTIMISER)).parameters:
        parts.append(optax.add_decayed_weights(lambda step: -rate(step) * settings.weight_decay))
    return optax.chain(*parts, *([_averaging(settings.ema)] if settings.ema else []))


def schedule(settings: OptimiserSettings, steps: int) -> "Schedule":
    """Returns the learning rate as a function of the number of updates made so far."""
    import jax.numpy as jnp
    import optax

    peak, warmup = settings.learning_rate, min(settings.warmup_steps, steps // 2)
    end, left = peak * settings.final_share, max(steps, 1) - warmup
    if settings.schedule == "cosine":
        return optax.warmup_cosine_decay_schedule(0, peak, warmup, warmup + left, end)
    falling = max(round(_TRAPEZOID_DECAY * left), 1)
    after = {
        "linear": optax.linear_schedule(peak, end, left),
        "constant": optax.constant_schedule(peak),
        "trapezoid": optax.linear_schedule(peak, end, falling, left - falling),
        "inverse_sqrt": lambda step: peak / jnp.sqrt(1 + jnp.maximum(step, 0) / max(warmup, 1)),
    }[settings.schedule]
    return optax.join_schedules([optax.linear_schedule(0, peak, max(warmup, 1)), after], [warmup])


def evaluated(params: Any, state: Any) -> Any:
    """Returns the weights to evaluate and store: their average, if `state` keeps one."""
    return state[-1].params if isinstance(state[-1], Average) else params


def _blamed(rule: "GradientTransformation", name: str) -> "GradientTransformation":
    """Names a rule that needs more than gradients, such as one with a line search."""
    import optax

    def update(gradients: Any, state: Any, params: Any = None) -> Any:
        with imports.blamed(resolve(name, OPTIMISER), advice="It is given gradients alone."):
            return rule.update(gradients, state, params)

    return optax.GradientTransformation(rule.init, update)


def _averaging(decay: float) -> "GradientTransformation":
    """The average is debiased as Adam's moments are, so the initial weights have no part in it."""
    import jax.numpy as jnp
    import optax

    def update(changes: Any, state: Average, params: Any = None) -> tuple[Any, Average]:
        count = state.count + 1
        share = (1 - decay) / -jnp.expm1(count * jnp.log1p(decay - 1))
        after = optax.apply_updates(params, changes)
        return changes, Average(count, optax.incremental_update(after, state.params, share))

    return optax.GradientTransformation(lambda params: Average(jnp.int32(0), params), update)
