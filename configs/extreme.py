"""The protocol of HRM, TRM and their successors on Sudoku-Extreme.

    rmdc train --config=extreme --workdir=runs/extreme
    rmdc eval --workdir=runs/extreme --data=extreme_test.csv

It trains on the set's 1,000 training puzzles, which it reads from extreme_train.csv in the working
folder, with random symmetries and with no label from the verifier. It decodes with no search and no
exact check. docs/studies/extreme.md says where the files come from, and has the scores.

equivariant: the block that is told the groups.
transformer: the network of `transformer:long`, which is told nothing. It takes 75 minutes.
"""

from ml_collections import ConfigDict

from rmdc.configs import sudoku, transformer
from rmdc.configs._base import changed, chosen

_PROTOCOL = {
    "data.train_from": "extreme_train.csv",
    "data.augment": True,
    "train.decoder": "one_pass",
    "train.singles_weight": 0.0,
    "train.conflict_weight": 0.0,
    "train.merit_weight": 0.0,
    "decoder.name": "one_pass",
    "decoder.window": 4,
    "decoder.budget": 256,
    "decoder.check": False,
    "eval.splits": ("validation",),  # Generated puzzles. The test file is for `rmdc eval`, once.
    "eval.size": 256,
}
VARIANTS: dict[str, dict] = {
    "equivariant": {
        "steps": 6000,
        "model.width": 32,
        "optimiser.learning_rate": 6e-3,
        "optimiser.schedule": "linear",
        "optimiser.muon_momentum": 0.9,
        "train.objective": "spread",
        "train.window": 16,
        "train.decisions": 1,
        "train.max_age": 96,
    },
    "transformer": {},
}


def get_config(variant: str = "equivariant") -> ConfigDict:
    changes = chosen(VARIANTS, variant)
    base = transformer.get_config("long") if variant == "transformer" else sudoku.get_config()
    return changed(base, _PROTOCOL, changes)
