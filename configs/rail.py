"""The opcode rail: a model compiles a command by choosing a whole sequence of opcodes at once.

    rmdc train --config=configs/rail.py --workdir=runs/one

The variant is an arm. docs/studies/rail.md has their scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.rail.settings import RailSettings

SEEDS = (31, 32)
STRICT = ("strict_world", "strict_command")
_STICKY = {"model.selector": "pooled", "model.pointers": False}
VARIANTS: dict[str, dict] = {
    "treatment": {},
    "control": {"model.selector": "none", "model.pointers": False},
    "pointer_control": {"model.selector": "none"},
    "sticky": _STICKY,
    "adjusted": _STICKY | {"selector_loss": "adjusted"},
    "balanced": _STICKY | {"selector_loss": "balanced"},
    "stepwise": {"model.pointers": False},
    "pointers": {"model.selector": "pooled"},
}


def get_config(variant: str = "treatment") -> ConfigDict:
    return config_of(RailSettings, chosen(VARIANTS, variant)).lock()


def get_sweep() -> dict:
    arms = ("treatment", "control", "pointer_control", "sticky")
    return dict(arms={name: get_config(name) for name in arms}, seeds=SEEDS)


def in_each_seed(metric: str, **claim: object) -> dict:
    """Two seeds say little about a third, so each is judged on its own."""
    return dict(metric=f"test.{metric}", across="examples", **claim)


def strictly_ahead(arm: str, versus: str) -> list[dict]:
    return [in_each_seed(axis, arm=arm, versus=versus, at_least=0.01) for axis in STRICT]


def get_gates() -> dict:
    return {
        "causal": dict(
            hypothesis="The selector does not collapse, and the answers follow both axes.",
            conditions=[
                in_each_seed(
                    "selector_accuracy", baseline="test.majority_class", times=2, at_least=0
                ),
                *(in_each_seed(axis, at_least=0.2) for axis in STRICT),
                dict(metric="test.source_leaks", at_most=0, across="nothing"),
            ],
        ),
        "mastery": dict(
            hypothesis="It picks 95% of skeletons, and passes 90% of strict pairs on both axes.",
            conditions=[
                in_each_seed("selector_accuracy", at_least=0.95),
                *(in_each_seed(axis, at_least=0.9) for axis in STRICT),
            ],
        ),
        **{
            f"ahead_of_{other}": dict(
                hypothesis=f"The treatment is a point ahead of {other} on both strict axes.",
                varies=["model.selector", "model.pointers"],
                conditions=strictly_ahead("treatment", other),
            )
            for other in ("control", "pointer_control", "sticky")
        },
    }
