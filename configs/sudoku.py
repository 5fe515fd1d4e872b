"""The equivariant denoiser on 9x9 Sudoku: the main job.

    rmdc train --config=sudoku --workdir=runs/demo

demo: trains from nothing in a few minutes on a CPU.
smoke: a tiny run that ends in seconds, to try out a change. It learns next to nothing.
shipped: makes the shipped weights. docs/studies/sudoku.md has the commands that make its train.csv.
gpu: the shipped model with a large pool, on generated puzzles. NOT RUN beyond 60 steps.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.sudoku.settings import Config

VARIANTS: dict[str, dict] = {
    "demo": {},
    "smoke": {
        "steps": 20,
        "log_every": 5,
        "data.train_size": 64,
        "data.min_guesses": 0,
        "train.pool": 4,
        "decoder.budget": 32,
        "eval.size": 16,
        "eval.splits": ("validation",),
        "eval.untrained_size": 0,
    },
    "shipped": {
        "steps": 30_000,
        "model.width": 32,
        "data.train_from": "train.csv",
        "optimiser.learning_rate": 4e-3,
        "decoder.guided.recurrences": 12,
        "decoder.guided.options": 0.0,
    },
    "gpu": {
        "steps": 20_000,
        "model.width": 32,
        "train.pool": 512,
        "train.merit_weight": 0.0,  # Its labels need the native verifier's speed.
        "decoder.guess.merit": 0.0,
        "decoder.guided.merit": 0.0,
        "data.train_size": 50_000,
    },
}


def get_config(variant: str = "demo") -> ConfigDict:
    return config_of(Config, chosen(VARIANTS, variant))
