"""What both tasks share: the model that a config describes, and how it is sampled."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray, PyTree

from rmdc.data_gen import HELD_OUT
from rmdc.diffusion import rules
from rmdc.diffusion.masked import CutOff, Inputs, MaskedDiffusion, takes
from rmdc.studies.graph_generation.settings import GraphSettings, SamplerSettings
from rmdc.training.task import Params, Rehearsed, Task


def model_of(config: GraphSettings, nodes: int, values: int, labels: int = 1) -> MaskedDiffusion:
    """Returns the model for graphs on `nodes` nodes, with `values` tokens and `labels` classes."""
    return MaskedDiffusion(
        config.model.part("name", nodes=nodes, values=values, labels=labels),
        config.train.part("objective"),
        corruption=config.train.corruption,
        caps_budget=config.decoder.cap_budget,
    )


class _Indifferent(nn.Module):
    """Finds all tokens equally likely, at no cost."""

    values: int

    def __call__(self, tokens: Array, passes: Any = None, labels: Any = None) -> Array:
        return jnp.zeros((*tokens.shape, self.values))


def rehearsed(
    task_of: Callable[[MaskedDiffusion], Task], model: MaskedDiffusion, values: int
) -> Task:
    """Returns the task of a model, whose evaluators rehearse without its network."""
    task, cheap = task_of(model), task_of(dataclasses.replace(model, network=_Indifferent(values)))
    both = {name: Rehearsed(each, cheap.evaluators[name]) for name, each in task.evaluators.items()}
    return dataclasses.replace(task, evaluators=both)


def inputs_of(model: MaskedDiffusion, labels: PyTree) -> Inputs:
    """Returns the rows' labels as an argument of the network, if it takes them."""
    return {"labels": labels} if takes(model.network, "labels") else {}


def loss(
    model: MaskedDiffusion, params: Params, carry: tuple, batch: PyTree, key: PRNGKeyArray
) -> tuple[Array, tuple]:
    """Returns a task's loss on a batch of prompts, whole rows, labels and progress."""
    prompts, tokens, labels, progress = batch
    inputs = inputs_of(model, labels)
    mean = model.loss(params, key, tokens, prompts=prompts, progress=progress[0], inputs=inputs)
    return mean, (carry, {})


def sampling(model: MaskedDiffusion, decoder: SamplerSettings, length: int) -> dict[str, Any]:
    """Returns the keyword arguments of `model.sample` for a decoder, on rows of this length."""
    rule = decoder.made()
    return {
        "rule": rule,
        "cut_off": CutOff(float(decoder.min_probability), float(decoder.ramp)),
        "budget": min(rules.passes_of(rule) or model.largest_budget, length),
    }


def stream(config: GraphSettings, split: str) -> PRNGKeyArray:
    """Returns the randomness of a split's samples. It does not depend on the training seed."""
    return jax.random.fold_in(jax.random.key(config.data.seed), HELD_OUT.index(split))


def curve_decoders(config: GraphSettings) -> Iterator[tuple[str, SamplerSettings]]:
    """Yields each point's name and decoder, which draws with no cut-off."""
    for passes in config.eval.passes:
        yield f"at_{passes}", SamplerSettings(rule="fixed_k", setting=passes, min_probability=0)
    for nats in config.eval.entropy_budgets:
        name = f"under_{nats:g}_nats".replace(".", "p")
        yield name, SamplerSettings(rule="entropy_budget", setting=nats, min_probability=0)
