"""The fields of a config for the opcode rail. Importing this needs no JAX."""

from rmdc.data_gen import SPLITS
from rmdc.errors import InputError
from rmdc.nets.settings import require_heads
from rmdc.settings import Settings, setting
from rmdc.training.settings import RunSettings

SELECTOR_LOSSES = ("plain", "adjusted", "balanced")
_SEED: dict = dict(least=0, most=2**31 - 1)
_COUNT: dict = dict(least=1, most=2**31 - 1)


class SizeSettings(Settings):
    slots: int = setting(8, "The slots of a state.", least=4, most=64)
    types: int = setting(4, "The types that a slot may have.", least=2, most=256)
    values: int = setting(16, "The values that a slot may hold.", least=2, most=256)
    relations: int = setting(2, "The kinds of edge between slots.", least=1, most=16)
    edges: int = setting(24, "The most edges that a state may hold.", least=1, most=256)
    clauses: int = setting(6, "The most clauses in a command.", least=2, most=64)
    steps: int = setting(12, "The most steps in a program.", least=2, most=64)


class DataSettings(Settings):
    seed: int = setting(0, "The seed of the episodes.", **_SEED)
    ordering: int = setting(11, "The seed of the order in which they are taken.", **_SEED)
    train_size: int = setting(32_768, "The training rectangles, of four episodes each.", **_COUNT)
    held_out_size: int = setting(4096, "The rectangles of each held-out split.", **_COUNT)
    batch_size: int = setting(32, "The episodes in one step.", **_COUNT)


class RegistrySettings(Settings):
    path: str = setting("", "A registry of skeletons to load. By default one is built.")
    file_sha256: str = setting("", "The SHA-256 that the registry's file must have.")
    payload_sha256: str = setting("", "The SHA-256 that the registry's payload must have.")


class ModelSettings(Settings):
    width: int = setting(48, "The hidden size of all three networks.", **_COUNT)
    heads: int = setting(2, "The compiler's heads of attention.", **_COUNT)
    graph_layers: int = setting(3, "The rounds of messages between clauses.", **_COUNT)
    step_layers: int = setting(2, "The transformer blocks that choose the opcodes.", **_COUNT)
    selector: str = setting(
        "stepwise",
        "A skeleton is scored from the pooled inputs, or from its steps. The control has none.",
        choices=("none", "pooled", "stepwise"),
    )
    pointers: bool = setting(True, "Whether an operand may point into the command's syntax tree.")


class EvalSettings(Settings):
    size: int = setting(1024, "The rectangles that are scored in each split.", **_COUNT)
    splits: tuple[str, ...] = setting(("test",), "The splits that are scored.", choices=SPLITS)
    audit: bool = setting(True, "Whether the report also describes the generated world.")


class RailSettings(RunSettings):
    task: str = "rmdc.studies.rail.task:build"
    seed: int = 31
    steps: int = 3000
    checkpoint_every: int = 1000
    log_every: int = 100
    selector_loss: str = setting(
        "plain",
        "The cross-entropy of skeletons: plain, logit-adjusted or class-balanced.",
        choices=SELECTOR_LOSSES,
    )
    sizes: SizeSettings
    data: DataSettings
    registry: RegistrySettings
    model: ModelSettings
    eval: EvalSettings

    def __post_init__(self) -> None:
        require_heads(self.model.heads, self.model.width)
        if self.model.selector == "none" and self.selector_loss != "plain":
            raise InputError(f"selector_loss={self.selector_loss} needs a model.selector")
        if self.eval.size > self.data.held_out_size:
            raise InputError(f"eval.size is at most data.held_out_size, {self.data.held_out_size}")
