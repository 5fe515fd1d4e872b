"""Masked diffusion on families of graphs that are small enough to list.

    rmdc train --config=configs/graph_families.py --workdir=runs/families

pairs: one pair network for all ten families.
transformer: a small flat transformer on one family.
unaided: a larger one on all ten, in half an hour on one core.
paper: the published model and settings. Shape-checked, but NOT RUN.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.configs.transformer import SWITCHES
from rmdc.studies.graph_generation.settings import FAMILIES, FamilySettings

_TRANSFORMER = {
    "steps": 1500,
    "data.families": ("tree6",),
    "model.name": "transformer",
    "model.layers": 2,
    "model.positions": "rotary",
    "decoder.min_probability": 0.0,
    "eval.size": 2048,
    "eval.curve_size": 2048,
    "eval.passes": (2, 4, 8, 12, 15),
}
UNAIDED = {
    "steps": 10_500,
    "model.name": "transformer",
    "model.width": 96,
    "model.layers": 6,
    **SWITCHES,
    "optimiser.learning_rate": 7e-3,
    "optimiser.weight_decay": 0.05,
}
# What the paper's graph and molecule models share.
PAPER = {
    "model.heads": 8,
    "model.expansion": 4,
    "optimiser.name": "adamw",
    "optimiser.learning_rate": 1e-4,
    "optimiser.weight_decay": 0.01,
    "train.batch_size": 256,
    "eval.size": 4096,
    "eval.curve_size": 4096,
    "eval.entropy_budgets": (0.05, 0.25, 1.0, 4.0),
}
_PAPER_SIZE = {
    "steps": 30_000,
    "data.families": ("matching6",),
    "model.width": 256,
    "model.layers": 6,
    "optimiser.warmup_steps": 1000,
}
VARIANTS: dict[str, dict] = {
    "pairs": {},
    "transformer": _TRANSFORMER,
    "unaided": UNAIDED,
    "paper": _TRANSFORMER | PAPER | _PAPER_SIZE,
}


def get_config(variant: str = "pairs") -> ConfigDict:
    return config_of(FamilySettings, chosen(VARIANTS, variant)).lock()


def get_sweep(variant: str = "pairs") -> dict:
    if variant == "unaided":
        return dict(arms=dict(treatment={}), seeds=(0,))
    budgets = dict(control={}, any_budget={"train.objective": "any_budget"})
    return dict(arms=dict(treatment={}) if variant == "pairs" else budgets, seeds=(0, 1, 2))


def get_gates(variant: str = "pairs") -> dict:
    def in_each_family(metric: str, across: str, **limit: float) -> list[dict]:
        return [dict(metric=f"test.{name}_{metric}", across=across, **limit) for name in FAMILIES]

    def entropy_budget(arm: str, passes: int) -> dict:
        valid, fixed = "curves.validity_under_1_nats", f"curves.validity_at_{passes}"
        return dict(
            hypothesis=f"An entropy budget of 1 nat is as valid as {passes} passes, in fewer.",
            conditions=[
                dict(arm=arm, metric=valid, baseline=fixed, at_least=0.0),
                dict(arm=arm, metric="curves.passes_under_1_nats", at_most=passes),
            ],
        )

    if variant not in ("pairs", "unaided"):
        worse = dict(arm="any_budget", versus="control", at_most=0.0)
        return {
            "any_budget": dict(
                hypothesis="Any-budget conditioning lowers validity, in 8 passes and in 15.",
                varies=["train.objective"],
                conditions=[dict(metric=f"curves.validity_at_{k}", **worse) for k in (8, 15)],
            ),
            "entropy_budget": entropy_budget("control", 12),
        }
    across = "seeds" if variant == "pairs" else "examples"
    gates = {
        "valid": dict(
            hypothesis="Decoded a bit at a time, 95% of each family's samples are members.",
            conditions=in_each_family("validity", across, at_least=0.95),
        ),
        "nearly_all_valid": dict(
            hypothesis="In each seed 99.9% are, over all families and as counted in each one.",
            conditions=[
                dict(metric="test.validity", at_least=0.999, across="examples"),
                *in_each_family("validity", "nothing", at_least=0.999),
            ],
        ),
        "near_uniform": dict(
            hypothesis="Each family is drawn within a total variation of 0.1 from uniform.",
            conditions=in_each_family("distance", "examples", at_most=0.1),
        ),
    }
    if variant == "unaided":  # One seed cannot show a difference between decoders.
        return gates
    return gates | {"entropy_budget": entropy_budget("treatment", 12)}
