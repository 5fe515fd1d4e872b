"""The recurrent transformer, which is told no groups.

    rmdc train --config=transformer:short --workdir=runs/transformer

small: 6x6 Sudoku, in two minutes on one core.
short: 9x9 Sudoku, in ten minutes on one core.
long: the same network for 75 minutes, which makes the shipped weights `transformer`.
search: teaches those weights to search, with the verifier's labels, in 25 minutes.
paper: the published model and settings, about 1e17 FLOP. NOT RUN beyond a few steps on a GPU.

docs/studies/transformer.md explains the switches, and has the scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.sudoku.settings import Config

# A board stays for one step, so the pool is a plain batch that starts from the initial state.
_PAPER = {
    "steps": 120_000,
    "data.train_size": 0,
    "data.min_guesses": 0,
    "data.augment": True,
    "model.name": "transformer",
    "model.width": 128,
    "optimiser.name": "adamw",
    "optimiser.learning_rate": 3e-4,
    "optimiser.warmup_steps": 3000,
    "train.pool": 512,  # 256 boards for each of the objective's two terms.
    "train.unaided_share": 0.5,
    "train.decoder": "one_pass",
    "train.window": 32,
    "train.decisions": 1,
    "train.max_age": 32,
    "train.singles_weight": 0.0,
    "train.conflict_weight": 0.0,
    "train.merit_weight": 0.0,
    "decoder.name": "one_pass",
    "decoder.window": 1,
    "decoder.budget": 64,
}
_SMALL = {
    "steps": 4000,
    "data.family": "sudoku6",
    "data.train_size": 20_000,
    "model.width": 48,
    "optimiser.name": "muon",
    "optimiser.learning_rate": 5e-3,
    "optimiser.warmup_steps": 50,
    "train.pool": 16,
    "train.window": 6,
    "train.max_age": 6,
    "decoder.name": "fixed_k",
    "decoder.recurrences": 6,
    "decoder.budget": 48,
}
# The side tasks take these too. Sudoku has its own `pair_bias` and `adam_for`.
SWITCHES = {
    "model.expansion": 2,
    "model.activation": "squared_relu",
    "model.pair_bias": 4.0,
    "optimiser.schedule": "linear",
    "optimiser.muon_momentum": 0.9,
    "optimiser.adam_for": ("*embedding", "positions", "readout/kernel"),
}
_SHORT = {
    **SWITCHES,
    "steps": 2800,
    "checkpoint_every": 1000,
    "data.train_size": 20_000,
    "model.width": 64,
    "model.pair_bias": 1.0,
    "model.pair_rank": 8,
    "model.attention_gain": 5.0,
    "model.input_gain": 0.5,
    "model.state_norm": True,
    "model.recompute": False,
    "optimiser.name": "muon",
    "optimiser.learning_rate": 1e-2,
    "optimiser.warmup_steps": 50,
    "optimiser.weight_decay": 0.05,
    "optimiser.adam_for": ("tokens/embedding", "positions", "excluded", "readout/kernel"),
    "train.pool": 96,
    "train.chunk": 4,
    "train.window": 4,
    "train.passes": 4,
    "train.unaided_share": 0.25,
    "decoder.budget": 128,
}
_LONG = _SHORT | {
    "steps": 14_500,
    "data.train_size": 50_000,
    "optimiser.learning_rate": 7e-3,
    "train.window": 6,
    "train.max_age": 48,
}
_SEARCH = _SHORT | {
    "steps": 6000,
    "start_from": "transformer",
    "data.train_size": 8000,
    "data.min_guesses": 6,
    "model.searches": True,
    "optimiser.learning_rate": 3e-3,
    "optimiser.adam_for": ("tokens/embedding", "positions", "excluded", "*readout/kernel"),
    "train.unaided_share": 0.9,
    "train.decoder": "backtracking",
    "train.default_search": True,
    "train.max_age": 192,
    "train.patience": 48,
    "train.singles_weight": 3.0,
    "train.pruning_weight": 0.1,
    "train.conflict_weight": 1.0,
    "train.conflicts_by": "board",
    "train.merit_weight": 0.1,
    "train.merit_boards": 1,
    "decoder.name": "backtracking",
    "decoder.window": 4,
    "decoder.budget": 16384,
    "decoder.backtracking.prune": 2e-4,
    "decoder.backtracking.stall": 9.0,
    "decoder.backtracking.conflict": 0.5,
    "decoder.backtracking.caution": 0.25,
}

VARIANTS = {"small": _SMALL, "paper": {}, "short": _SHORT, "long": _LONG, "search": _SEARCH}


def get_config(variant: str = "small") -> ConfigDict:
    return config_of(Config, _PAPER, chosen(VARIANTS, variant))
