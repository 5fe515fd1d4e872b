"""The losses: for the reading, each field of each step, the whole skeleton, and the answer."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Integer

from rmdc.data_gen.rail import algebra
from rmdc.data_gen.rail.algebra import Schedule
from rmdc.data_gen.rail.rectangles import Episodes
from rmdc.studies.rail import model as models
from rmdc.studies.rail.boundary import ParsedWorld
from rmdc.studies.rail.networks import SoftState
from rmdc.training.task import Metrics, Params

_BETA = 0.999
_cross_entropy = optax.softmax_cross_entropy_with_integer_labels


def loss(
    model: models.Model,
    selector_loss: str,
    params: Params,
    episodes: Episodes,
    classes: Integer[Array, " batch"],
) -> tuple[Array, Metrics]:
    """The compiler trains on the model's own reading, and the query reader on true terminals."""
    (world, command), query, truth = episodes
    logits = model.read(params, world)
    compiled = model.compile(params, ParsedWorld(models.decided(logits), world.names), command)
    terms = {
        "reading_loss": _reading_loss(logits, model.soft_state(truth.initial)),
        "field_loss": _field_loss(compiled.fields, truth.program),
        "answer_loss": _cross_entropy(model.answer(params, truth.terminal, query), truth.answer),
    }
    if compiled.skeletons is not None:
        counts = model.registry.counts
        terms["selector_loss"] = skeleton_loss(selector_loss, compiled.skeletons, classes, counts)
    means = {name: term.mean() for name, term in terms.items()}
    agrees = jnp.stack(algebra.canonical(model.schedule(compiled))) == jnp.stack(truth.program)
    shares = {"selector_accuracy": agrees[0].all(-1), "program_accuracy": agrees.all((0, 2))}
    total = jnp.sum(jnp.stack([*means.values()]))
    return total, means | {name: share.mean() for name, share in shares.items()}


def skeleton_loss(
    kind: str,
    scores: Float[Array, "batch skeleton"],
    classes: Integer[Array, " batch"],
    counts: Sequence[int],
) -> Float[Array, " batch"]:
    """`adjusted` adds the log prior in training only, so that the scores need not learn it.

    `balanced` divides by each class's effective number of examples, (1 - beta^n) / (1 - beta).
    """
    prior = np.array(counts) / sum(counts)
    losses = _cross_entropy(scores + np.log(prior) * (kind == "adjusted"), classes)
    if kind != "balanced":
        return losses
    weights = 1 / (1 - _BETA ** np.array(counts))
    return losses * jnp.asarray(weights / (weights @ prior))[classes]


def _reading_loss(logits: SoftState, true: SoftState) -> Float[Array, " batch"]:
    """Returns the loss of an average slot, plus that of the root."""
    slots = optax.sigmoid_binary_cross_entropy(logits.live, true.live)
    slots += optax.softmax_cross_entropy(logits.types, true.types)
    slots += optax.softmax_cross_entropy(logits.values, true.values)
    slots += optax.sigmoid_binary_cross_entropy(logits.edges, true.edges).sum((1, 3))
    return slots.mean(-1) + optax.softmax_cross_entropy(logits.root, true.root)


def _field_loss(fields: Sequence[Array], program: Schedule) -> Float[Array, " batch"]:
    """The negative log-likelihood of the program: a field that nothing reads costs nothing."""
    parts = zip(fields, program, algebra.used(program.opcode), strict=True)
    losses = [_cross_entropy(logits, true) * is_used for logits, true, is_used in parts]
    return jnp.stack(losses).sum((0, 2))
