"""Addition by masked diffusion. docs/studies/sequences.md has the arms and the verdicts.

    rmdc train --config=configs/addition.py --workdir=runs/addition

columns: a recurrent network that is told which digits share a column, on up to 20 digits.
line: a small transformer that reads `A+B=` as the paper's does, on up to 3 digits.
unaided: a recurrent transformer that reads such a line, on up to 20 digits.
paper: the published model and settings, on up to 20 digits. Shape-checked, but NOT RUN.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.configs.transformer import SWITCHES
from rmdc.studies.addition.settings import AdditionSettings

_IN_A_LINE = {"model.name": "transformer", "data.chain_share": 0.0, "eval.other_digits": ()}
VARIANTS: dict[str, dict] = {
    "columns": {},
    "line": {
        **_IN_A_LINE,
        "steps": 2000,
        "optimiser.learning_rate": 5e-3,
        "data.digits": 3,
        "model.width": 48,
        "model.expansion": 2,
        "train.batch_size": 48,
        "eval.passes": (1, 2, 4),
    },
    "unaided": {
        **_IN_A_LINE,
        "steps": 2500,
        "data.chain_share": 0.5,
        "data.leading_zeros": True,
        "model.width": 48,
        "model.layers": 1,
        "model.recurrences": 5,
        **SWITCHES,
        "train.objective": "direct",
        "train.batch_size": 32,
        "eval.size": 10_000,
        "eval.passes": (1,),
    },
    "paper": {
        **_IN_A_LINE,
        "steps": 150_000,
        "optimiser.name": "adamw",
        "optimiser.learning_rate": 1e-4,
        "optimiser.warmup_steps": 6000,
        "model.width": 512,
        "model.layers": 12,
        "model.heads": 8,
        "model.positions": "rotary",
        "train.batch_size": 128,
        "eval.curve_size": 400,
        "eval.passes": (1, 2, 4, 8, 16, 21),
        "eval.other_digits": (16, 40),
    },
}


def get_config(variant: str = "columns") -> ConfigDict:
    return config_of(AdditionSettings, chosen(VARIANTS, variant)).lock()


def get_sweep(variant: str = "columns") -> dict:
    if variant == "unaided":
        return dict(arms=dict(treatment={}, control={"model.pair_bias": 0.0}), seeds=(0, 1, 2))
    arms: dict[str, dict] = {
        "treatment": {},
        "control": {"train.objective": "mdlm"},
        "double": {"train.objective": "mdlm", "steps": 2 * get_config(variant).steps},
        "all_masked": {"train.objective": "matched", "train.passes": 1},
        "any_budget": {"train.objective": "any_budget", "train.passes": 256},
    }
    if variant == "columns":
        arms["no_chains"] = {"data.chain_share": 0.0}
    return dict(arms=arms, seeds=(0, 1, 2))


def get_gates(variant: str = "columns") -> dict:
    right = "test.exact_match"
    if variant == "unaided":
        return {
            "one_pass": dict(
                hypothesis="Every seed adds 99.9% of 20-digit sums in one pass.",
                conditions=[dict(metric=right, at_least=0.999, across="examples")],
            ),
            "pair_bias": dict(
                hypothesis="A learned score for each two positions is worth ten points.",
                varies=["model.pair_bias"],
                conditions=[dict(metric=right, versus="control", at_least=0.1)],
            ),
        }
    reliably = dict(at_least=0.99, across="examples")
    gates = {
        "curriculum": dict(
            hypothesis="In one pass, the curriculum beats MDLM, even with twice the steps.",
            varies=["train.objective", "steps"],
            conditions=[
                dict(metric=right, versus=arm, at_least=0.1) for arm in ("control", "double")
            ],
        ),
        "any_budget": dict(
            hypothesis="Any-budget training destroys the addition that t = 1 alone teaches.",
            varies=["train.objective", "train.passes"],
            conditions=[dict(metric=right, arm="all_masked", versus="any_budget", at_least=0.5)],
        ),
    }
    if variant == "line":
        return gates
    return gates | {
        "one_pass": dict(
            hypothesis="Every seed adds 20 digits in one pass.",
            conditions=[dict(metric=right, **reliably)],
        ),
        "longer": dict(
            hypothesis="Every seed adds 40 digits, twice the most that it was trained on.",
            conditions=[dict(metric=f"{right}_40_digits", **reliably)],
        ),
        "baseline": dict(
            hypothesis="With twice the steps, MDLM adds 16 digits in every seed.",
            conditions=[dict(metric=f"{right}_16_digits", arm="double", **reliably)],
        ),
    }
