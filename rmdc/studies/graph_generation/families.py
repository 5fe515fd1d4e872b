"""The task of drawing uniformly from listed families of graphs, as a token for each pair."""

import functools
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Integer, PyTree

from rmdc.data_gen import HELD_OUT, graph_families
from rmdc.diffusion import masked, objectives
from rmdc.errors import InputError
from rmdc.evidence import statistics
from rmdc.evidence.hashes import arrays_sha256, json_sha256
from rmdc.evidence.report import Evaluation
from rmdc.studies.graph_generation import uniformity
from rmdc.studies.graph_generation.model import (
    curve_decoders,
    inputs_of,
    loss,
    model_of,
    rehearsed,
    sampling,
    stream,
)
from rmdc.studies.graph_generation.settings import FamilySettings, SamplerSettings
from rmdc.training.task import Params, Task, configured

Tokens = Integer[np.ndarray, "row position"]
Labels = Integer[np.ndarray, " row"]  # The number of each row's family.
NO_EDGE = 1  # An edge is 2.


class Families:
    """Several families in rows of one length. A smaller family's spare nodes are given as bare."""

    def __init__(self, names: Sequence[str]):
        sizes = np.array([graph_families.nodes_of(name) for name in names])
        self.names, self.nodes = names, int(sizes.max())
        self.is_used = np.triu_indices(self.nodes, 1)[1] < sizes[:, None]

    def prompts(self, labels: Labels) -> Tokens:
        return np.where(self.is_used[labels], 0, NO_EDGE).astype(np.int32)

    def drawn(self, random: np.random.Generator, labels: Labels) -> Tokens:
        tokens = self.prompts(labels)
        for label, members in enumerate(self._members):
            chosen = members[random.integers(len(members), size=(labels == label).sum())]
            tokens[np.ix_(labels == label, self.is_used[label])] = chosen + NO_EDGE
        return tokens

    def bits(self, label: int, tokens: PyTree) -> np.ndarray:
        return tokens[:, self.is_used[label]] - NO_EDGE

    def sha256(self) -> str:
        return arrays_sha256({name: graph_families.member_codes(name) for name in self.names})

    @functools.cached_property
    def _members(self) -> list[np.ndarray]:
        return [graph_families.members(name) for name in self.names]


@configured(FamilySettings)
def build(config: FamilySettings) -> Task:
    """Returns the graph families' task."""
    families = Families(config.data.families)
    model = model_of(config, families.nodes, values=2, labels=len(families.names))
    return rehearsed(functools.partial(_task, config, families), model, values=2)


def _task(config: FamilySettings, families: Families, model: masked.MaskedDiffusion) -> Task:
    size = config.train.batch_size
    count, length = families.is_used.shape
    weights = np.array([getattr(config.data.weights, name[:-1]) for name in families.names])
    inputs = functools.partial(inputs_of, model)
    if count > 1 and not masked.takes(model.network, "labels"):
        raise InputError(
            f"model.name={config.model.name} takes no `labels`, so it learns one family: "
            "set data.families=tree6, say"
        )

    def batch(step: int) -> tuple[Tokens, Tokens, Labels, np.ndarray]:
        random = np.random.default_rng([config.data.seed, len(HELD_OUT), config.seed, step])
        labels = random.choice(count, size, p=weights / weights.sum())
        progress = objectives.progress_at(step, config.steps, size)
        return families.prompts(labels), families.drawn(random, labels), labels, progress

    def draw(params: Params, split: str, label: int, decoder: SamplerSettings, size: int) -> tuple:
        key, labels = jax.random.fold_in(stream(config, split), label), np.full(size, label)
        how = sampling(model, decoder, length)
        drawn = model.sample(params, key, families.prompts(labels), inputs=inputs(labels), **how)
        graphs = families.bits(label, drawn.tokens)
        return graphs, graph_families.contains(families.names[label], graphs), drawn.passes

    def distance(params: Params, split: str, label: int) -> statistics.Estimate:
        random = np.random.default_rng([config.data.seed, HELD_OUT.index(split)])
        labels = np.full(config.eval.uniformity_size, label)
        prompts, members = families.prompts(labels), families.drawn(random, labels)
        chances = uniformity.chances(
            model, params, prompts, members, config.decoder, inputs(labels)
        )
        return uniformity.distance(families.names[label], chances)

    def evaluation(metrics: dict, valid: dict[str, np.ndarray], *about: object) -> Evaluation:
        examples = json_sha256([families.sha256(), config.data.seed, *about])
        return Evaluation(statistics.of_outcomes(valid) | metrics, examples, valid)

    def held_out(split: str, size: int, has_distance: bool, params: Params) -> Evaluation:
        decoder, metrics, valid, passes = config.decoder, {}, {}, []
        for label, name in enumerate(families.names):
            graphs, valid[f"{name}_validity"], spent = draw(params, split, label, decoder, size)
            metrics[f"{name}_coverage"] = uniformity.coverage(name, graphs)
            passes.append(spent)
            if has_distance and decoder.rule == "fixed_k" and decoder.setting >= graphs.shape[-1]:
                metrics[f"{name}_distance"] = distance(params, split, label)
        if config.eval.count_passes:
            metrics["mean_passes"] = statistics.mean(np.concatenate(passes))
        valid = {"validity": np.concatenate([*valid.values()]), **valid}
        return evaluation(metrics, valid, split, size)

    def curves(params: Params) -> Evaluation:
        metrics, valid = {}, {}
        for label, name in enumerate(families.names):
            labels = np.array([label])
            edges = uniformity.edge_chances(model, params, families.prompts(labels), inputs(labels))
            exact = graph_families.independent_validity(name, edges[families.is_used[label]])
            metrics[f"{name}_one_pass_validity"] = statistics.exact(exact)
        for point, decoder in curve_decoders(config):
            drawn = [draw(params, "test", i, decoder, config.eval.curve_size) for i in range(count)]
            _, are_valid, passes = zip(*drawn, strict=True)
            valid[f"validity_{point}"] = np.concatenate(are_valid)
            for name, is_valid in zip(families.names, are_valid, strict=True):
                valid[f"{name}_validity_{point}"] = is_valid
            if decoder.rule != "fixed_k":
                metrics[f"passes_{point}"] = statistics.mean(np.concatenate(passes))
        return evaluation(metrics, valid, "test", config.eval.curve_size)

    scored, has_distance = config.eval, config.eval.uniformity_size > 0
    one, its_inputs = np.full((1, length), NO_EDGE, np.int32), inputs(np.zeros(1, int))
    forward = functools.partial(model.logits, tokens=one, inputs=its_inputs)
    return Task(
        lambda key: (model.init(key, one, its_inputs), ()),
        batch,
        functools.partial(loss, model),
        evaluators={
            split: curves
            if split == "curves"
            else functools.partial(held_out, split, scored.size, has_distance)
            for split in scored.splits
        },
        train_sha256=families.sha256,
        validation=functools.partial(held_out, "validation", scored.curve_size, False),
        forward=forward if scored.count_passes else None,
        evaluations="mean_passes",
    )
