"""The fields of an addition config. Importing this needs no JAX."""

from rmdc.data_gen import HELD_OUT
from rmdc.diffusion.settings import DecoderSettings, TrainSettings, rule_kind
from rmdc.errors import InputError
from rmdc.nets.settings import TokenNetworkSettings, token_networks
from rmdc.settings import Settings, option, setting
from rmdc.training.optimiser import OptimiserSettings
from rmdc.training.settings import RunSettings

MOST_DIGITS = 1000


class _Optimiser(OptimiserSettings):
    learning_rate: float = 2e-2
    warmup_steps: int = 30


class _Data(Settings):
    seed: int = setting(0, "The seed of the problems.", least=0)
    digits: int = setting(
        20, "The longest operands in training, and those of exact_match.", least=1, most=MOST_DIGITS
    )
    chain_share: float = setting(
        0.5, "The share of training problems with a run that a carry must cross.", least=0, most=1
    )
    leading_zeros: bool = option(
        False, "Whether numbers in a line are filled up to one length, which hides the sum's."
    )


class _Model(TokenNetworkSettings):
    name: str = setting(
        "columns",
        "The network. One that takes `beside` gets the operands there, in the sum's columns.",
        kind=token_networks(columns="rmdc.studies.addition.network:ColumnNetwork"),
    )
    width: int = 16
    expansion: int = 4


class _Train(TrainSettings):
    batch_size: int = 16
    objective: str = "curriculum"
    passes: int = 16


class _Decoder(DecoderSettings):
    rule: str = option("fixed_k", "The commit rule, given eval.passes.", kind=rule_kind("passes"))


class _Eval(Settings):
    splits: tuple[str, ...] = setting(("test",), "What is scored at the end.", choices=HELD_OUT)
    size: int = setting(2000, "The problems of each length.", least=1)
    other_digits: tuple[int, ...] = setting(
        (16, 40), "Further lengths to score.", least=1, most=MOST_DIGITS
    )
    curve_size: int = setting(
        200, "The problems for each number of passes, with chains, and for eval_every.", least=1
    )
    passes: tuple[int, ...] = setting(
        (1, 2, 4, 16), "The numbers of passes to score.", least=1, most=MOST_DIGITS
    )


class AdditionSettings(RunSettings):
    """A whole config of the addition task."""

    task: str = "rmdc.studies.addition.task:build"
    steps: int = 1500
    checkpoint_every: int = 5000
    optimiser: _Optimiser
    data: _Data
    model: _Model
    train: _Train
    decoder: _Decoder
    eval: _Eval

    def __post_init__(self) -> None:
        if not self.eval.passes:
            raise InputError("eval.passes needs at least one number of passes")
        longest = max(self.eval.other_digits, default=0)
        is_learned = (self.model.name, self.model.positions) == ("transformer", "learned")
        if is_learned and longest > self.data.digits:
            raise InputError(
                f"learned positions end at data.digits, but eval.other_digits has {longest}"
            )
