"""Refuses a config that could not run, or that would not mean what it says."""

import math

from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence.fields import flattened
from rmdc.studies.programs import data, flow, harness, models, solver, structure

MOST_NODES = 256
_CHOICES = {
    "model.name": models.MODELS,
    "model.predicts": ("clean", "velocity"),
    "data.degrees": data.HINTS,
    "decoder.method": flow.METHODS,
    "decoder.solver": solver.METHODS,
    "decoder.bias": ("none", *structure.BIASES),
    "decoder.seeding": harness.SEEDINGS,
    "eval.splits": ("validation", "test"),
    "eval.probes": ("noiseless", "swap", "completion"),
}
_RANGES = {
    (0, 1): "train.partly_known eval.seeded",
    (4, MOST_NODES): "data.buckets eval.max_nodes",
    (0, math.inf): "model.recurrent_layers model.layers model.blocks train.flow_weight "
    "train.structure_weight decoder.temperature decoder.strength eval.seed",
    (1, math.inf): "model.width model.heads model.scorer_width model.pair_width model.pair_heads "
    "train.nodes train.pairs train.time_power decoder.steps eval.size",
}
_EDGE_LIST = {
    "model.positions": True,
    "data.degrees": "none",
    "train.partly_known": 0,
    "train.structure_weight": 0,
    "decoder.bias": "none",
    "decoder.seeding": "none",
}


def check(config: ConfigDict) -> None:
    fields = flattened(config.to_dict())

    def values(field: str) -> list:
        return [*fields[field]] if isinstance(fields[field], tuple | list) else [fields[field]]

    for field, choices in _CHOICES.items():
        for value in values(field):
            if value not in choices:
                raise InputError(f"{field} takes {', '.join(choices)}; got {value!r}")
    for (least, most), names in _RANGES.items():
        for field in names.split():
            if not all(least <= value <= most for value in values(field)):
                limits = f"at least {least}" if most == math.inf else f"from {least} to {most}"
                raise InputError(f"{field} must be {limits}, got {fields[field]}")
    if not (sizes := values("data.buckets")) or sizes != sorted(set(sizes)):
        raise InputError(f"data.buckets are sizes in rising order, got {sizes}")
    if not config.eval.splits:
        raise InputError("eval.splits needs validation, test or both")
    model = config.model
    if model.width % math.lcm(2, model.heads) or model.pair_width % model.pair_heads:
        raise InputError(
            f"model.width ({model.width}) must be even and a multiple of model.heads, and "
            f"model.pair_width ({model.pair_width}) a multiple of model.pair_heads"
        )
    if model.name == "edge_list":
        for field, needed in _EDGE_LIST.items():
            if fields[field] != needed:
                raise InputError(f"the edge_list model needs {field}={needed}, got {fields[field]}")
        if "completion" in config.eval.probes:
            raise InputError("the edge_list model has no completion; set eval.probes=swap")
