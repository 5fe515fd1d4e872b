"""Masked diffusion on QM9's molecules, or on your own SMILES.

    rmdc train --config=configs/molecules.py --workdir=runs/molecules

pairs: the pair network.
transformer: a small flat transformer.
unaided: a larger one, in half an hour on one core.
paper: the published model and settings. Shape-checked, but NOT RUN.
"""

from ml_collections import ConfigDict

from rmdc.configs import graph_families
from rmdc.configs._base import chosen, config_of
from rmdc.studies.graph_generation.settings import MoleculeSettings

_TRANSFORMER = {
    "steps": 1000,
    "model.name": "transformer",
    "model.layers": 2,
    "model.positions": "rotary",
    "decoder.min_probability": 0.0,
    "eval.splits": ("test",),
    "eval.size": 1024,
}
_PAPER_SIZE = {
    "steps": 60_000,
    "data.atoms": ("C", "N", "O", "F"),
    "data.skip_unfit": True,  # The paper leaves charged atoms out.
    "model.width": 384,
    "model.layers": 8,
    "optimiser.warmup_steps": 2000,
    "eval.splits": ("test", "curves"),
    "eval.passes": (1, 2, 4, 8, 16, 32, 45),
}
VARIANTS: dict[str, dict] = {
    "pairs": {},
    "transformer": _TRANSFORMER,
    "unaided": graph_families.UNAIDED | {"steps": 11_000, "train.batch_size": 64},
    "paper": _TRANSFORMER | graph_families.PAPER | _PAPER_SIZE,
}


def get_config(variant: str = "pairs") -> ConfigDict:
    return config_of(MoleculeSettings, chosen(VARIANTS, variant)).lock()


def get_sweep(variant: str = "pairs") -> dict:
    if variant == "unaided":
        return dict(arms=dict(treatment={}), seeds=(0,))
    positions = dict(control={}, learned={"model.positions": "learned"})
    return dict(arms=dict(treatment={}) if variant == "pairs" else positions, seeds=(0, 1, 2))


def get_gates(variant: str = "pairs") -> dict:
    valid, counted = "test.validity", "test.counted_validity"
    if variant not in ("pairs", "unaided"):
        return {
            "positions": dict(
                hypothesis="Learned positions give more valid molecules than rotary ones.",
                varies=["model.positions"],
                conditions=[dict(metric=valid, arm="learned", versus="control", at_least=0.0)],
            ),
            "atom_count": dict(
                hypothesis="Giving the rotary model the number of atoms raises its validity.",
                conditions=[dict(metric=counted, baseline=valid, arm="control", at_least=0.0)],
            ),
        }
    own = {} if variant == "pairs" else dict(across="examples")  # `unaided` has one seed.
    return {
        "valid": dict(
            hypothesis="Samples are as often valid as the paper's baseline's, and are not copies.",
            conditions=[
                dict(metric=valid, at_least=0.775, **own),
                dict(metric=counted, at_least=0.891, **own),
                dict(metric="test.uniqueness", at_least=0.9, **own),
                dict(metric="test.novelty", at_least=0.2, **own),
            ],
        ),
        "nearly_all_valid": dict(
            hypothesis="In each seed, 99.7% of samples are valid.",
            conditions=[dict(metric=valid, at_least=0.997, across="examples")],
        ),
    }
