"""The fields of a text config. Importing this needs no JAX."""

from rmdc.data_gen import HELD_OUT
from rmdc.diffusion.settings import TrainSettings, rule_kind
from rmdc.errors import InputError
from rmdc.nets.settings import TokenNetworkSettings
from rmdc.settings import Settings, option, setting
from rmdc.studies.text.judge import ORDER
from rmdc.training.settings import RunSettings


class _Data(Settings):
    seed: int = setting(0, "The seed of the training windows and of the samples.", least=0)
    path: str = setting("", "A UTF-8 file. With none, the State of the Union addresses.")
    length: int = setting(32, "The characters in a window.", least=ORDER)


class _Model(TokenNetworkSettings):
    positions: str = "relative"


class _Decoder(Settings):
    passes: int = setting(8, "The passes for which a rule is chosen on validation text.", least=1)
    rule: str = option(
        "fixed_k",
        "A commit rule that competes with fixed_k, entropy_budget and random_order.",
        kind=rule_kind("passes", "nats"),
    )


class _Eval(Settings):
    splits: tuple[str, ...] = setting(("test",), "What is scored at the end.", choices=HELD_OUT)
    size: int = setting(2048, "The windows for the bound.", least=1)
    draws: int = setting(4, "The masks for each of those windows.", least=1)
    samples: int = setting(256, "The samples for each rule and number of passes.", least=1)
    passes: tuple[int, ...] = setting((1, 4, 8, 16, 32), "The numbers of passes to score.", least=1)


class TextSettings(RunSettings):
    """A whole config of the text task."""

    task: str = "rmdc.studies.text.task:build"
    steps: int = 3500
    checkpoint_every: int = 5000
    log_every: int = 100
    data: _Data
    model: _Model
    train: TrainSettings
    decoder: _Decoder
    eval: _Eval

    def __post_init__(self) -> None:
        most = {"eval": max(self.eval.passes, default=1), "decoder": self.decoder.passes}
        for section, passes in most.items():
            if passes > self.data.length:
                raise InputError(f"{section}.passes must be at most data.length, got {passes}")
