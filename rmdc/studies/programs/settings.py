"""The fields of a config for program graphs. Importing this needs no JAX."""

import math

from rmdc.errors import InputError
from rmdc.settings import Settings, setting
from rmdc.training.optimiser import OptimiserSettings
from rmdc.training.settings import RunSettings

BIASES = ("edge_count", "in_degree", "out_degree")
SOLVERS = ("exact", "greedy")
_NODES: dict = dict(least=4, most=256)


class DataSettings(Settings):
    corpus: str = setting("python", "python, curriculum, or a file from `rmdc graph extract`.")
    buckets: tuple[int, ...] = setting(
        (32,), "The sizes that graphs are padded to. The last is the limit.", **_NODES
    )
    degrees: str = setting(
        "none",
        "The hint of each node's in-degree: its motif's mean, a random motif's, or its own.",
        choices=("none", "expected", "random", "true"),
    )


class ModelSettings(Settings):
    name: str = setting("dit", "The generator of edges.", choices=("dit", "edge_list"))
    positions: bool = setting(True, "Whether the model knows the order of the nodes.")
    predicts: str = setting(
        "clean", "The DiT predicts the clean matrix or the velocity.", choices=("clean", "velocity")
    )
    width: int = setting(64, "The size of a node's vector.", least=1)
    recurrent_layers: int = setting(2, "The encoder's layers of LSTMs.", least=0)
    layers: int = setting(1, "The encoder's transformer blocks.", least=0)
    heads: int = setting(2, "The heads of attention between nodes.", least=1)
    scorer_width: int = setting(16, "The hidden size of the classifier of parents.", least=1)
    pair_width: int = setting(16, "The size of a pair's vector in the axial blocks.", least=1)
    pair_heads: int = setting(1, "The heads of attention in the axial blocks.", least=1)
    blocks: int = setting(2, "The axial blocks, or the blocks of the edge list's decoder.", least=0)


class TrainSettings(Settings):
    nodes: int = setting(1024, "About how many nodes a batch has, padding included.", least=1)
    pairs: int = setting(4096, "How many of a batch's pairs pass the axial blocks.", least=1)
    time_power: float = setting(2.0, "The flow's time is a uniform number to this power.", least=1)
    partly_known: float = setting(
        0.25, "The share of graphs that come with some of their edges.", least=0, most=1
    )
    flow_weight: float = setting(1.0, "The weight of the flow's and classifier's losses.", least=0)
    structure_weight: float = setting(
        0.0, "The weight of the penalties on cycles, degrees and density.", least=0
    )


class DecoderSettings(Settings):
    method: str = setting("euler", "How the flow is integrated.", choices=("euler", "heun"))
    steps: int = setting(10, "The steps from noise to a graph.", least=1)
    temperature: float = setting(1.0, "The scale of the noise.", least=0)
    solver: str = setting("exact", "What makes the output lawful.", choices=SOLVERS)
    bias: str = setting("none", "What the flow is steered towards.", choices=("none", *BIASES))
    strength: float = setting(1.0, "How hard the bias steers.", least=0)
    seeding: str = setting(
        "none",
        "Whether some true edges are held fixed along the flow, or given as an input.",
        choices=("none", "clamp", "input"),
    )


class EvalSettings(Settings):
    splits: tuple[str, ...] = setting(
        ("test",), "The splits that are scored.", choices=("validation", "test")
    )
    probes: tuple[str, ...] = setting(
        ("noiseless", "swap", "completion"),
        "Further evaluations, on the last of the splits.",
        choices=("noiseless", "swap", "completion"),
    )
    size: int = setting(512, "The most graphs that are scored in a split.", least=1)
    max_nodes: int = setting(128, "A larger graph is not scored.", **_NODES)
    seeded: float = setting(0.2, "The share of edges that seeding gives away.", least=0, most=1)
    seed: int = setting(0, "The seed of the noise and of the seeded edges.", least=0)


class Optimiser(OptimiserSettings):
    weight_decay: float = 0.1


class ProgramSettings(RunSettings):
    task: str = "rmdc.studies.programs.task:build"
    steps: int = 2000
    checkpoint_every: int = 1000
    log_every: int = 100
    optimiser: Optimiser
    data: DataSettings
    model: ModelSettings
    train: TrainSettings
    decoder: DecoderSettings
    eval: EvalSettings

    def __post_init__(self) -> None:
        model, sizes = self.model, list(self.data.buckets)
        if not sizes or sizes != sorted(set(sizes)):
            raise InputError(f"data.buckets are sizes in rising order, got {sizes}")
        if not self.eval.splits:
            raise InputError("eval.splits needs validation, test or both")
        if model.width % math.lcm(2, model.heads) or model.pair_width % model.pair_heads:
            raise InputError(
                f"model.width ({model.width}) must be even and a multiple of model.heads, and "
                f"model.pair_width ({model.pair_width}) a multiple of model.pair_heads"
            )
        if model.name != "edge_list":
            return
        for field, value, needed in (
            ("model.positions", model.positions, True),
            ("data.degrees", self.data.degrees, "none"),
            ("train.partly_known", self.train.partly_known, 0),
            ("train.structure_weight", self.train.structure_weight, 0),
            ("decoder.bias", self.decoder.bias, "none"),
            ("decoder.seeding", self.decoder.seeding, "none"),
        ):
            if value != needed:
                raise InputError(f"the edge_list model needs {field}={needed}, got {value}")
        if "completion" in self.eval.probes:
            raise InputError("the edge_list model has no completion; set eval.probes=swap")
