"""The fields of the ablations' and the search baselines' configs. Importing this needs no JAX."""

from rmdc.data_gen import HELD_OUT
from rmdc.diffusion.settings import DecoderSettings, TrainSettings
from rmdc.errors import InputError
from rmdc.nets.settings import require_heads
from rmdc.settings import Settings, option, setting
from rmdc.studies.sudoku.settings import DataSettings
from rmdc.training.optimiser import OptimiserSettings
from rmdc.training.settings import RunSettings

_AS_MAIN = "A transformer's switch, as in the config `transformer`."


class _Data(DataSettings):
    family: str = "sudoku6"
    train_size: int = 20_000
    min_guesses: int = 0
    augment: bool = True


class _Model(Settings):
    name: str = setting(
        "transformer", "The network.", choices=("transformer", "autoregressive", "equivariant")
    )
    width: int = setting(48, "The size of each state.", least=1)
    heads: int = setting(4, "A transformer's attention heads, which divide its width.", least=1)
    depth: int = setting(6, "The applications of a layer in one pass of training.", least=1)
    tied: bool = setting(True, "Whether they share one layer, or each has its own.")
    injection: bool = setting(True, "Whether the input is given again at every application.")
    step_embedding: bool = setting(True, "Whether each application is told its number.")
    budget_embedding: bool = setting(False, "Whether the network reads the decoder's passes.")
    expansion: int = option(4, _AS_MAIN, least=1)
    activation: str = option("gelu", _AS_MAIN, choices=("gelu", "squared_relu"))
    pair_bias: float = option(0.0, _AS_MAIN, least=0)
    pair_rank: int = option(0, _AS_MAIN, least=0)
    attention_gain: float = option(1.0, _AS_MAIN, least=0)

    def __post_init__(self) -> None:
        if self.name != "equivariant":
            require_heads(self.heads, self.width)


class _Train(TrainSettings):
    batch_size: int = 8
    objective: str = "full"
    passes: int = setting(8, "The passes of the decode that the objective matches.", least=1)
    most_passes: int = option(32, "The largest budget that any_budget draws.", least=1)
    corruption: str = "bernoulli"
    supervision: str = setting(
        "ramp", "The weights of the applications' losses.", choices=("ramp", "even", "last")
    )
    all_cells: bool = setting(False, "Whether copying a clue is scored too.")


class _Decoder(DecoderSettings):
    recurrences: int = setting(0, "The applications in one pass, or 0 for model.depth.", least=0)
    candidates: tuple[str, ...] = setting(
        ("fixed_k=8", "entropy_budget=0.5", "threshold=0.9"),
        "Rules as RULE=VALUE. The best on validation puzzles decodes the test puzzles.",
    )
    curve: tuple[str, ...] = setting((), "Further rules to score.")

    def __post_init__(self) -> None:
        from rmdc.diffusion import rules

        if not [rules.parse(text) for text in self.candidates]:
            raise InputError("decoder.candidates cannot be empty")
        for text in self.curve:
            rules.parse(text)


class _Eval(Settings):
    size: int = setting(500, "The generated test puzzles.", least=1)
    validation_size: int = setting(100, "The generated validation puzzles.", least=1)
    splits: tuple[str, ...] = setting(("test",), "What is scored at the end.", choices=HELD_OUT)
    deepest: int = setting(8, "One pass is scored to this multiple of model.depth.", least=0)
    hand_rule: bool = option(True, "Whether singles decode them too, as a control.", former=False)


class AblationSettings(RunSettings):
    """A whole config of the ablations' task."""

    task: str = "rmdc.studies.sudoku.paper.task:build"
    steps: int = 1500
    data: _Data
    model: _Model
    train: _Train
    decoder: _Decoder
    eval: _Eval

    def __post_init__(self) -> None:
        if self.train.all_cells and self.model.name == "equivariant":
            raise InputError("the equivariant model has no beliefs about clues: no train.all_cells")
        if not self.model.tied and self.decoder.recurrences not in (0, self.model.depth):
            raise InputError(
                "decoder.recurrences is 0 for model.depth, which only tied layers can leave; "
                f"got {self.decoder.recurrences}"
            )


class _Unused(OptimiserSettings):
    """Search trains nothing. Its stored runs hold this rate, and their command must still match."""

    learning_rate: float = 6e-3


class SearchSettings(RunSettings):
    """A whole config of the search baselines' task."""

    task: str = "rmdc.studies.sudoku.paper.search:build"
    seed: int = setting(0, "The seed of the puzzles.", least=0)
    steps: int = setting(0, "Search has nothing to train.", choices=(0,))
    checkpoint_every: int = 1
    log_every: int = 1
    optimiser: _Unused
    family: str = setting("sudoku", "The problem, as `rmdc generate` names it.")
    size: int = setting(1000, "The number of puzzles.", least=1)
    most_nodes: int = setting(1_000_000, "Backtracking gives up after this many nodes.", least=1)
