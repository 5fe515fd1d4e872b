"""Character-level masked diffusion. docs/studies/sequences.md has the arms and the verdicts.

    rmdc train --config=configs/text.py --workdir=runs/text
    rmdc train --config=configs/text.py --workdir=runs/mine --config.data.path=mine.txt

small: the State of the Union addresses, from the extra `text`.
paper: the published model and settings, on your file `text8`. Shape-checked, but NOT RUN.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.text.settings import TextSettings

_PAPER = {
    "steps": 60_000,
    "optimiser.name": "adamw",
    "optimiser.learning_rate": 1e-4,
    "optimiser.warmup_steps": 4000,
    "data.path": "text8",
    "data.length": 256,
    "model.width": 512,
    "model.layers": 12,
    "model.heads": 8,
    "model.expansion": 4,
    "model.positions": "rotary",
    "train.batch_size": 128,
    "decoder.passes": 64,
    "eval.size": 8192,
    "eval.draws": 8,
    "eval.passes": (1, 4, 16, 64, 256),
}
VARIANTS = {"small": {}, "paper": _PAPER}


def get_config(variant: str = "small") -> ConfigDict:
    return config_of(TextSettings, chosen(VARIANTS, variant)).lock()


def get_sweep(variant: str = "small") -> dict:
    longest = get_config(variant).data.length
    arms = {
        "control": {},
        "matched": {"train.objective": "matched"},
        "any_budget": {"train.objective": "any_budget", "train.passes": longest},
    }
    return dict(arms=arms, seeds=(0, 1, 2))


def get_gates(variant: str = "small") -> dict:
    passes = get_config(variant).decoder.passes  # A quarter of the window.
    fixed_k, budget = (f"test.{r}_judged_bits_at_{passes}" for r in ("fixed_k", "entropy_budget"))
    bound = "test.bits_per_character"
    return {
        "learning": dict(
            hypothesis="The bound is under 3 bits, where letter frequencies alone give over 4.",
            conditions=[dict(metric=bound, arm="control", at_most=3.0)],
        ),
        "entropy_budget": dict(
            hypothesis="At equal passes, the entropy budget's samples are worse than fixed-K's.",
            conditions=[dict(metric=budget, baseline=fixed_k, arm="control", at_least=0.0)],
        ),
        "matching": dict(
            hypothesis="Schedule matching improves both the bound and the samples.",
            varies=["train.objective"],
            conditions=[
                dict(metric=metric, arm="matched", versus="control", at_most=0.0)
                for metric in (bound, fixed_k)
            ],
        ),
        "any_budget": dict(
            hypothesis="Any-budget training costs at least a tenth of a bit.",
            varies=["train.objective", "train.passes"],
            conditions=[dict(metric=bound, arm="any_budget", versus="control", at_least=0.1)],
        ),
    }
