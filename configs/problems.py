"""The equivariant denoiser on other all-different problems.

    rmdc train --config=configs/problems.py:jigsaw --workdir=runs/jigsaw

The variant is the problem. Each trains in minutes on one core.
docs/studies/sudoku.md has the scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.sudoku.settings import Config

# Labelling a guess's merit takes searches that only the 9x9 verifier does fast enough.
_SHARED = {
    "steps": 3000,
    "data.train_size": 2000,
    "data.min_guesses": 0,
    "train.pool": 8,
    "train.merit_weight": 0.0,
    "decoder.guess.merit": 0.0,
    "decoder.guided.merit": 0.0,
    "decoder.budget": 4096,
    "eval.size": 200,
    "eval.untrained_size": 16,
}
VARIANTS: dict[str, dict] = {
    "sudoku4": {"steps": 2000, "eval.size": 1000},
    "sudoku6": {"eval.size": 1000},
    "sudoku16": {"data.train_size": 200, "train.pool": 4, "eval.size": 50},
    "sudoku25": {"data.train_size": 50, "train.pool": 2, "eval.size": 20},
    "diagonal": {},
    "jigsaw": {},
    "latin": {},
    "colouring": {"train.unaided_share": 0.5},
}


def get_config(variant: str = "latin") -> ConfigDict:
    own = chosen(VARIANTS, variant)
    return config_of(Config, _SHARED, {"data.family": variant}, own)
