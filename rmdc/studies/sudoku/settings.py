"""The settings of the main task: a denoiser for boards. Importing this needs no JAX."""

from rmdc.boards.settings import DECODER, DecoderSettings, ModelSettings
from rmdc.diffusion.settings import CORRUPTIONS, OBJECTIVE
from rmdc.errors import InputError
from rmdc.settings import Settings, option, resolve, setting
from rmdc.training.optimiser import OptimiserSettings
from rmdc.training.settings import RunSettings

_SOURCE = "A puzzle file or tfds:NAME to {}, in place of generated puzzles."


class DataSettings(Settings):
    """Where puzzles come from."""

    family: str = setting(
        "sudoku", "The problem, as `rmdc generate` names it, or several: `killer + sat`."
    )
    seed: int = setting(0, "The seed of the generated puzzles.", least=0)
    train_size: int = setting(
        8000,
        "The generated training puzzles of each family, or 0 to make every batch afresh.",
        least=0,
    )
    min_guesses: int = setting(
        6, "A generated training puzzle takes exact search this many guesses.", least=0
    )
    climb: int = setting(0, "Rounds of hill climbing towards harder training puzzles.", least=0)
    augment: bool = setting(
        False, "Whether each batch gets random symmetries, which the equivariant network ignores."
    )
    implementation: str = setting(
        "auto",
        "The verifier's back end for generation.",
        choices=("auto", "native", "xla", "pallas"),
    )
    train_from: str = setting("", _SOURCE.format("train on"))
    validation_from: str = setting("", _SOURCE.format("validate on"))
    test_from: str = setting("", _SOURCE.format("test on"))
    overlap: str = setting(
        "refuse",
        "What to do with training puzzles that are also held out.",
        choices=("refuse", "drop", "allow"),
    )
    split_puzzles: bool = option(
        True, "Whether boards of side 5 to 7 are split by puzzle too, up to symmetry.", former=False
    )
    unseen: str = option("", "Further families for the held-out splits alone.")


class TrainSettings(Settings):
    """The pool of boards that training decodes, and its losses."""

    pool: int = setting(16, "The boards that are decoded side by side: the batch size.", least=1)
    window: int = setting(4, "The network's evaluations between decisions.", least=1)
    decisions: int = setting(2, "The windows in a step. The gradient passes through all.", least=1)
    decoder: str = setting(
        "backtracking",
        "The decoder in training, set as in `decoder`.",
        kind=DECODER,
        set_in="decoder",
    )
    max_age: int = setting(256, "A board leaves the pool after this many evaluations.", least=1)
    patience: int = setting(64, "It also leaves this many after a wrong guess.", least=1)
    objective: str = setting("full", "How much of a new board is masked.", kind=OBJECTIVE)
    passes: int = setting(8, "The passes of the decode that the objective matches.", least=1)
    unaided_share: float = setting(
        0.9, "The share of new boards with every blank masked, for `full`.", least=0, most=1
    )
    singles_weight: float = setting(3.0, "The weight of the loss on singles.", least=0)
    conflict_weight: float = setting(1.0, "The weight of the conflict head's loss.", least=0)
    merit_weight: float = setting(0.2, "The weight of the merit head's loss.", least=0)
    pruning_weight: float = option(
        0.0,
        "The weight of a loss that makes what singles strike unlikely enough to prune.",
        least=0,
    )
    conflicts_by: str = option(
        "candidate",
        "Whether the conflict head must find each conflict, or one on each board that has any.",
        choices=("candidate", "board"),
    )
    merit_boards: int = option(
        0, "The boards of each chunk that get merit labels, which take searches; 0 is all.", least=0
    )
    default_search: bool = option(
        False,
        "Whether training keeps the defaults of decoder.backtracking and decoder.guess, so that "
        "those can be tuned afterwards.",
    )
    corruption: str = option(
        "bernoulli", "Whether blanks are masked by chance, or an exact count.", choices=CORRUPTIONS
    )
    supervision: str = option(
        "even", "The evaluations of a window that have a cross-entropy.", choices=("even", "last")
    )
    chunk: int = option(
        0,
        "The boards that a mean is taken over, or 0 for the pool. A CPU keeps them in its cache.",
        least=0,
    )

    def __post_init__(self) -> None:
        if self.chunk and self.pool % self.chunk:
            raise InputError(f"train.chunk={self.chunk} must divide train.pool={self.pool}")


class EvalSettings(Settings):
    """What is measured, and on how many puzzles."""

    size: int = setting(
        1000, "The generated puzzles of each family in each held-out split.", least=1
    )
    splits: tuple[str, ...] = setting(
        ("validation", "test"), "The splits that are scored.", choices=("validation", "test")
    )
    untrained_size: int = setting(32, "The puzzles that the untrained network gets.", least=0)
    guided_size: int = setting(0, "The puzzles on which guided search is measured.", least=0)
    hand_rule: bool = option(
        True, "Whether singles decode the same puzzles, as a control.", former=False
    )
    untrained_budget: int = option(
        64, "The untrained network's evaluations a puzzle, or 0 for all.", least=0, former=0
    )
    file_size: int = option(
        0, "The evenly spaced puzzles of a --data file to score, or 0 for all.", least=0
    )
    quick_size: int = option(128, "The most validation puzzles for eval_every.", least=1)
    quick_budget: int = option(256, "Their budget, if the decoder's is larger.", least=1)
    decoders: tuple[str, ...] = option(
        (), "Further decoders to score, with the fields and the budget of `decoder`."
    )


class Optimiser(OptimiserSettings):
    learning_rate: float = 6e-3


class Config(RunSettings):
    """A whole config of the task. Its defaults are the demo."""

    task: str = "rmdc.studies.sudoku.task:build"
    steps: int = 8000
    optimiser: Optimiser
    data: DataSettings
    model: ModelSettings
    train: TrainSettings
    decoder: DecoderSettings
    eval: EvalSettings

    def __post_init__(self) -> None:
        for name in self.eval.decoders:
            resolve(name, DECODER)
