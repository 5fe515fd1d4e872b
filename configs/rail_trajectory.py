"""The control at 1k, 5k and 15k updates: grokking, a coherence transition or neither?"""

import itertools

from ml_collections import ConfigDict

from rmdc.configs import rail, rail_paper
from rmdc.configs._base import changed
from rmdc.configs.rail import in_each_seed

VARIANTS = rail.VARIANTS
_UPDATES = {"1k": 1000, "5k": 5000, "15k": 15_000}


def get_config(variant: str = "control") -> ConfigDict:
    longest = {"steps": _UPDATES["15k"], "checkpoint_every": 5000}
    return changed(rail_paper.get_config(variant), longest, {"eval.splits": ("train", "test")})


def get_sweep() -> dict:
    arms = {name: {"steps": steps} for name, steps in _UPDATES.items()}
    return dict(arms=arms, seeds=rail.SEEDS[:1])


def get_gates() -> dict:
    gates = {}
    for early, late in itertools.pairwise(_UPDATES):
        gain = dict(arm=late, versus=early)
        saturated = dict(metric="train.program_accuracy", arm=early, at_least=0.95)
        gates[f"grokking_by_{late}"] = dict(
            hypothesis=f"Training saturates by {early}, and held-out causal pairs jump by {late}.",
            varies=["steps"],
            conditions=[
                saturated | dict(across="examples"),
                *(in_each_seed(axis, **gain, at_least=0.2) for axis in rail.STRICT),
            ],
        )
        gates[f"coherence_by_{late}"] = dict(
            hypothesis=f"From {early} to {late}, whole programs jump while single fields creep.",
            varies=["steps"],
            conditions=[
                in_each_seed("program_accuracy", **gain, at_least=0.2),
                in_each_seed("field_accuracy", **gain, at_most=0.1),
            ],
        )
    return gates
