"""Reads and checks the config sections that both tasks have."""

from collections.abc import Collection, Iterator

import jax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from rmdc.diffusion import token_sampler
from rmdc.errors import InputError
from rmdc.nets import sequence
from rmdc.studies.graph_generation.model import Decoder, Model
from rmdc.studies.graph_generation.network import PairNetwork

HELD_OUT = ("validation", "test")
_CHOICES = {
    "model.name": ("pairs", "transformer"),
    "train.objective": ("mdlm", "matched", "full", "any_budget"),
    "decoder.rule": token_sampler.RULES,
}
_LEAST = {
    **dict.fromkeys(("model.layers", "model.expansion", "train.passes"), 1),
    **dict.fromkeys(("train.batch_size", "eval.size", "eval.curve_size"), 1),
    **dict.fromkeys(("data.seed", "decoder.setting", "decoder.min_probability", "decoder.ramp"), 0),
    "model.width": 2,
}


def validate(config: ConfigDict, evaluators: Collection[str]) -> None:
    """Now, rather than after the training."""
    for field, choices in _CHOICES.items():
        if config[field] not in choices:
            raise InputError(f"{field} is one of {', '.join(choices)}, got {config[field]!r}")
    for field, least in _LEAST.items():
        if config[field] < least:
            raise InputError(f"{field} must be at least {least}, got {config[field]}")
    if not set(config.eval.splits) <= set(evaluators):
        raise InputError(f"eval.splits may hold {', '.join(evaluators)}, got {config.eval.splits}")
    if config.decoder.min_probability > 1:
        raise InputError(
            f"decoder.min_probability is at most 1, got {config.decoder.min_probability}"
        )
    for field, least in (("eval.passes", 1), ("eval.entropy_budgets", 0)):
        if min(config[field], default=least) < least:
            raise InputError(f"each of {field} must be at least {least}, got {config[field]}")
    decoder = Decoder(**config.decoder)
    if decoder.has_fixed_passes and (decoder.setting < 1 or decoder.setting % 1):
        raise InputError(f"decoder.setting is {decoder.rule}'s passes, got {decoder.setting}")


def model(config: ConfigDict, nodes: int, values: int, labels: int = 1) -> Model:
    size = {name: config.model[name] for name in ("width", "layers", "expansion")}
    network = (
        PairNetwork(nodes, values, labels, **size)
        if config.model.name == "pairs"
        else sequence.checked(
            values, heads=config.model.heads, positions=config.model.positions, **size
        )
    )
    return Model(network, config.train.objective, config.train.passes)


def stream(config: ConfigDict, split: str) -> PRNGKeyArray:
    """The randomness of a split's samples. It does not depend on the training seed."""
    return jax.random.fold_in(jax.random.key(config.data.seed), HELD_OUT.index(split))


def curve_decoders(config: ConfigDict) -> Iterator[tuple[str, Decoder]]:
    """Each point's name and decoder. They draw from the network's probabilities as they are."""
    for passes in config.eval.passes:
        yield f"at_{passes}", Decoder("fixed_k", passes)
    for nats in config.eval.entropy_budgets:
        yield f"under_{nats:g}_nats".replace(".", "p"), Decoder("entropy_budget", nats)
