"""The fields of the graph families' and the molecules' configs. Importing this needs no JAX."""

from typing import Any

from rmdc.data_gen import HELD_OUT
from rmdc.data_gen.molecules.encoding import MAX_SLOTS, QM9_ATOMS
from rmdc.diffusion.settings import DecoderSettings, TrainSettings, rule_kind
from rmdc.errors import InputError
from rmdc.nets.settings import TokenNetworkSettings, token_networks
from rmdc.settings import Settings, option, setting
from rmdc.training.optimiser import OptimiserSettings
from rmdc.training.settings import RunSettings

_KINDS = ("matching", "two_regular", "tree", "bipartite", "triangle_free")
FAMILIES = tuple(f"{kind}{nodes}" for nodes in (6, 7) for kind in _KINDS)
_PAIRS = "rmdc.studies.graph_generation.network:PairNetwork"
_SPLITS = "What is scored at the end."
_WEIGHT = "How often this kind is trained on, against the others."


class _Model(TokenNetworkSettings):
    name: str = setting(
        "pairs",
        "The network. It may have the fields `nodes` and `labels`, and take each row's `labels`.",
        kind=token_networks("nodes", pairs=_PAIRS),
    )
    width: int = setting(32, "The size of each position's state.", least=2)
    layers: int = 4


class _Train(TrainSettings):
    batch_size: int = 128


class SamplerSettings(DecoderSettings):
    """The `decoder` section."""

    min_probability: float = setting(
        0.1, "A less likely token is drawn only if it is the likeliest.", least=0, most=1
    )
    ramp: float = setting(
        0.0, "That cut-off is scaled by the filled share of the row to this power.", least=0
    )
    rule: str = setting(
        "fixed_k", "The commit rule.", kind=rule_kind("passes", "confidence", "nats")
    )
    setting: float = setting(21.0, "The rule's passes, confidence or nats.", least=0)

    def __post_init__(self) -> None:
        if hasattr(self.made(), "passes") and (self.setting < 1 or self.setting % 1):
            raise InputError(f"decoder.setting is {self.rule}'s passes, got {self.setting}")

    def made(self) -> Any:
        """Returns the rule, with its number."""
        number = float(self.setting)
        return self.part("rule", passes=int(number), confidence=number, nats=number)


class _Eval(Settings):
    splits: tuple[str, ...] = setting(("test", "curves"), _SPLITS, choices=(*HELD_OUT, "curves"))
    size: int = setting(4096, "The samples of each family, or of molecules.", least=1)
    curve_size: int = setting(256, "The samples for a point of a curve, or eval_every.", least=1)
    passes: tuple[int, ...] = setting((2, 4, 8, 12, 21), "The curve of fixed_k.", least=1)
    entropy_budgets: tuple[float, ...] = setting(
        (1.0, 2.0, 4.0), "The curve of entropy_budget, in nats.", least=0
    )
    count_passes: bool = option(True, "Whether mean_passes and FLOPs are reported.", former=False)


class _Data(Settings):
    seed: int = setting(0, "The seed of the training batches and of the samples.", least=0)


class GraphSettings(RunSettings):
    """What both tasks' configs hold."""

    checkpoint_every: int = 3000
    log_every: int = 250
    data: _Data
    model: _Model
    train: _Train
    decoder: SamplerSettings
    eval: _Eval


class _FamilyOptimiser(OptimiserSettings):
    learning_rate: float = 7e-3
    weight_decay: float = 0.05


class _Weights(Settings):
    matching: float = setting(1, _WEIGHT, least=1)
    two_regular: float = setting(3, _WEIGHT, least=1)
    tree: float = setting(2, _WEIGHT, least=1)
    bipartite: float = setting(1, _WEIGHT, least=1)
    triangle_free: float = setting(5, _WEIGHT, least=1)


class _FamilyData(_Data):
    families: tuple[str, ...] = setting(FAMILIES, "Each family, as a kind and its nodes.")
    weights: _Weights

    def __post_init__(self) -> None:
        if not self.families or len(set(self.families)) < len(self.families):
            raise InputError(f"data.families must name each family once, got {self.families}")


class _FamilyEval(_Eval):
    uniformity_size: int = setting(
        128, "The members whose exact chances give the distance from uniform.", least=0
    )


class FamilySettings(GraphSettings):
    """A whole config of the graph families' task."""

    task: str = "rmdc.studies.graph_generation.families:build"
    steps: int = 6000
    optimiser: _FamilyOptimiser
    data: _FamilyData
    eval: _FamilyEval


class _MoleculeData(_Data):
    source: str = setting("qm9pack", "qm9pack, a file of SMILES, or tfds:qm9.")
    column: str = option("", "The column of SMILES in a table, if its heading does not say.")
    atoms: tuple[str, ...] = setting(QM9_ATOMS, "The kinds of heavy atom, with their charges.")
    slots: int = setting(9, "The most heavy atoms in a molecule.", least=2, most=MAX_SLOTS)
    skip_unfit: bool = setting(False, "Whether to leave out empty, unparsable and unfit rows.")


class _MoleculeModel(_Model):
    layers: int = 3


class _MoleculeDecoder(SamplerSettings):
    min_probability: float = 0.2
    ramp: float = 4.0
    setting: float = 45.0


class _MoleculeEval(_Eval):
    splits: tuple[str, ...] = setting(
        ("test", "curves"), _SPLITS, choices=(*HELD_OUT, "curves", "round_trip")
    )
    curve_size: int = 512
    passes: tuple[int, ...] = (1, 4, 8, 16, 45)
    entropy_budgets: tuple[float, ...] = (0.25, 1.0)
    allow_fragments: bool = option(
        False, "Whether a sample of several pieces counts as valid.", former=True
    )


class MoleculeSettings(GraphSettings):
    """A whole config of the molecules' task."""

    task: str = "rmdc.studies.graph_generation.molecules:build"
    steps: int = 5000
    data: _MoleculeData
    model: _MoleculeModel
    decoder: _MoleculeDecoder
    eval: _MoleculeEval
