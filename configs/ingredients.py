"""What each ingredient of the equivariant denoiser and of its recipe is worth, on 9x9 Sudoku.

    rmdc train --config=configs/ingredients.py:no_rivals --workdir=runs/no_rivals
    rmdc launch --config=configs/ingredients.py --workdir=runs/ingredients

The demo, cut to a twentieth of its steps so that the arms separate.
docs/studies/ablations.md has the scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.sudoku.settings import Config

_SHORT = {
    "steps": 400,
    "model.without": "",
    "decoder.budget": 256,
    "eval.size": 200,
    "eval.splits": ("test",),
    "eval.untrained_size": 0,
}
VARIANTS: dict[str, dict] = {
    "full": {},
    **{
        f"no_{name}": {"model.without": name}
        for name in ("rivals", "group_mlp", "gate", "squares", "logs")
    },
    "no_pool": {"train.max_age": 8},  # Every step starts new boards from the initial state.
    "no_singles_labels": {"train.singles_weight": 0.0},
    "no_backtracking": {
        "train.decoder": "one_pass",
        "decoder.name": "one_pass",
        "train.conflict_weight": 0.0,
        "train.merit_weight": 0.0,
    },
    "no_hard_puzzles": {"data.min_guesses": 0},
    "no_muon": {"optimiser.name": "adamw"},
}


def get_config(variant: str = "full") -> ConfigDict:
    return config_of(Config, _SHORT, chosen(VARIANTS, variant))


def get_sweep() -> dict:
    return dict(arms=VARIANTS, seeds=[0, 1, 2])


def get_gates() -> dict:
    return {
        arm: dict(
            hypothesis=f"The whole recipe solves more than {arm}.",
            varies=list(changes),
            conditions=[dict(metric="test.board_accuracy", arm="full", versus=arm, at_least=0)],
        )
        for arm, changes in VARIANTS.items()
        if changes
    }
