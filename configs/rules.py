"""The equivariant denoiser on sums, tables, inequalities and clauses.

    rmdc train --config=rules:killer --workdir=runs/killer

A variant with a family's name trains on that family alone, in minutes on a CPU.
shipped: makes the shipped weights `rules`, from generated puzzles of many families.
smoke: a tiny run that ends in seconds, to try out a change. It learns next to nothing.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.data_gen import stated
from rmdc.studies.sudoku.settings import Config

_SHARED = {
    "steps": 3000,
    "model.width": 32,
    "model.by_kind": True,
    "data.train_size": 500,
    "train.pool": 8,
    "train.max_age": 192,
    "train.patience": 32,
    "train.merit_weight": 0.1,
    "train.merit_boards": 2,
    "train.default_search": True,
    "decoder.backtracking.prune": 0.015,
    "decoder.backtracking.waits": 2,
    "decoder.guess.merit": 2.0,
    "decoder.guess.doubt": 0.3,
    "decoder.budget": 4096,
    "eval.size": 50,
    "eval.untrained_size": 8,
}
# A family that is named twice is drawn twice as often.
_MIXTURE = (
    *["killer", "kakuro", "kenken:side=5-8"] * 2,
    *["sat"] * 3,
    "queens",
    "sudoku",
    "colouring:nodes=80,colours=3",
    "colouring:nodes=60,colours=4",
    "colouring:nodes=50,colours=5",
)
VARIANTS: dict[str, dict] = {
    **{name: {"data.family": name} for name in stated.NAMES},
    "shipped": {
        "steps": 28_000,
        "log_every": 200,
        "checkpoint_every": 1000,
        "data.family": " + ".join(_MIXTURE),
        "data.unseen": "futoshiki + queens:side=20",
        "data.train_size": 1500,
        "train.pool": 12,
        "train.merit_boards": 3,
        "optimiser.learning_rate": 4e-3,
        "optimiser.ema": 0.995,
        "decoder.budget": 16384,
        "eval.splits": ("test",),
        "eval.size": 30,
    },
    "smoke": {
        "steps": 10,
        "log_every": 5,
        "model.width": 16,
        "data.family": "kenken:side=4 + sat:variables=10",
        "data.train_size": 8,
        "train.pool": 4,
        "decoder.budget": 16,
        "eval.size": 4,
        "eval.splits": ("validation",),
        "eval.untrained_size": 0,
    },
}


def get_config(variant: str = "killer") -> ConfigDict:
    return config_of(Config, _SHARED, chosen(VARIANTS, variant))
