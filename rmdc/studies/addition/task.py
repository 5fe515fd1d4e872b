"""The addition task, as configs/addition.py describes it."""

import functools

import numpy as np
from ml_collections import ConfigDict

from rmdc.data_gen import addition
from rmdc.diffusion import tokens
from rmdc.errors import InputError
from rmdc.nets import sequence
from rmdc.studies.addition import evaluation
from rmdc.studies.addition.model import Model
from rmdc.studies.addition.network import ColumnNetwork
from rmdc.training.task import Task

MOST_DIGITS = 1000
_CHOICES = {"model.name": ("columns", "transformer"), "train.objective": tokens.OBJECTIVES}
_RANGES = {
    **dict.fromkeys(("model.width", "model.expansion", "train.passes"), (1, np.inf)),
    **dict.fromkeys(("train.batch_size", "eval.size", "eval.curve_size"), (1, np.inf)),
    **dict.fromkeys(("data.digits", "eval.other_digits", "eval.passes"), (1, MOST_DIGITS)),
    "data.seed": (0, np.inf),
    "data.chain_share": (0, 1),
}


def build(config: ConfigDict) -> Task:
    _validate(config)
    model = Model(_network(config), config.train.objective, config.train.passes)
    data, size = config.data, config.train.batch_size

    def batch(step: int) -> tuple[addition.Written, np.ndarray]:
        seed = data.seed, config.seed, step
        pairs = addition.operands(seed, "train", size, 1, data.digits, data.chain_share)
        return model.write(pairs), np.full(size, (step - 1) / max(config.steps, 1), np.float32)

    evaluate = functools.partial(evaluation.evaluate, config, model)
    evaluators = {split: functools.partial(evaluate, split) for split in config.eval.splits}
    return Task(lambda key: model.init(key, batch(1)[0]), batch, model.loss, evaluators)


def _network(config: ConfigDict) -> ColumnNetwork | sequence.SequenceTransformer:
    sizes = config.model.to_dict()
    if sizes.pop("name") == "columns":
        return ColumnNetwork(10, sizes["width"], sizes["expansion"])
    longest = max(config.eval.other_digits, default=0)
    if sizes["positions"] == "learned" and longest > config.data.digits:
        raise InputError(f"learned positions end at data.digits; eval.other_digits has {longest}")
    return sequence.checked(addition.PAD, **sizes)


def _validate(config: ConfigDict) -> None:
    for field, names in _CHOICES.items():
        if config[field] not in names:
            raise InputError(f"{field} is one of {', '.join(names)}, got {config[field]!r}")
    for field, (least, most) in _RANGES.items():
        values = np.array(config[field])
        if values.dtype.kind not in "if" or not ((least <= values) & (values <= most)).all():
            limits = f"at least {least}" if most == np.inf else f"from {least} to {most}"
            raise InputError(f"{field} must be {limits}, got {config[field]}")
    if not config.eval.passes:
        raise InputError("eval.passes needs at least one number of passes")
    if not set(config.eval.splits) <= set(addition.SPLITS[1:]):
        raise InputError(f"eval.splits may hold validation and test, got {config.eval.splits}")
