"""The `model` and `decoder` sections of a config for boards. Importing this needs no JAX."""

import numbers
import pkgutil
from typing import Any

from rmdc.boards import MAX_BUDGET
from rmdc.diffusion.settings import RULE
from rmdc.errors import InputError
from rmdc.settings import Kind, Settings, option, setting


def _has_methods(part: Any, *names: str) -> bool:
    return isinstance(part, type) and all(callable(getattr(part, name, None)) for name in names)


def _is_network(part: Any) -> bool:
    denoiser = pkgutil.resolve_name("rmdc.boards.denoisers:Denoiser")
    is_module = _has_methods(part, "embed", "step", "initial_state", "lazy_init")
    return is_module or (isinstance(part, type) and denoiser in part.__mro__[1:])


NETWORK = Kind(
    "a board network",
    {
        "equivariant": "rmdc.boards.denoisers:EquivariantDenoiser",
        "transformer": "rmdc.nets.transformer:Transformer",
    },
    _is_network,
    "a Flax module with the methods embed, step and initial_state",
    supplied=("cells", "values", "is_autoregressive"),
    methods=("embed", "step", "initial_state"),
)
DECODER = Kind(
    "a decoder",
    {
        "backtracking": "rmdc.boards.backtracking:Backtracking",
        "one_pass": "rmdc.boards.decoders:OnePass",
        "restarts": "rmdc.boards.decoders:Restarts",
        **RULE.built_in,
    },
    lambda part: _has_methods(part, "start", "decide") or RULE.accepts(part),
    "a class with the methods start and decide, or a subclass of rmdc.diffusion.rules.Rule",
    supplied=("backtracking", "guess"),
    methods=("start", "decide"),
)


def automatic_dtype(on_cpu: bool) -> str:
    """Returns the type that `model.dtype=auto` stands for."""
    return "float32" if on_cpu else "bfloat16"


class ModelSettings(Settings):
    """The network. It gets those of these fields that it has a parameter for."""

    name: str = setting("equivariant", "The network.", kind=NETWORK)
    width: int = setting(16, "The length of a state's vectors.", least=1)
    heads: int = setting(4, "The transformer's attention heads.", least=1)
    dtype: str = setting(
        "auto",
        "The type of matrix products; auto is float32 on a CPU and bfloat16 elsewhere.",
        choices=("auto", "float32", "bfloat16"),
    )
    implementation: str = setting(
        "auto",
        "native is the equivariant network's fused kernel, which auto takes where it can.",
        choices=("auto", "flax", "native"),
    )
    recompute: bool = option(
        True,
        "Whether a Flax network is applied again for its gradient, which saves memory.",
    )


class BacktrackingSettings(Settings):
    """When the backtracking decoder prunes, guesses and retreats."""

    prune: float = setting(1e-3, "A less likely candidate is excluded.", least=0, most=1)
    stall: float = setting(6.0, "It guesses when a window lowers the entropy by fewer nats.")
    conflict: float = setting(1.0, "It retreats when a conflict's logit is above this.")
    noise: float = setting(0.1, "The scale of the Gumbel noise on a guess's score.", least=0)
    caution: float = setting(
        1.5, "The nats by which each restart makes pruning and retreating harder.", least=0
    )
    waits: int = option(
        0, "It does not guess after a window that pruned this many candidates; 0 is off.", least=0
    )


class GuessSettings(Settings):
    """A good guess settles much, is in a cell with few options, and is likely yet not certain."""

    merit: float = setting(3.0, "The weight of the network's merit head in a guess's score.")
    options: float = setting(2.0, "The penalty for each open candidate in the guess's cell.")
    doubt: float = setting(0.5, "The weight of log(1 - p), which avoids near certainties.")


class GuidedSettings(GuessSettings):
    """How the network picks the guesses of exact search, for `--solver=guided`."""

    merit: float = 30.0
    options: float = 30.0
    recurrences: int = setting(16, "The network's evaluations for each guess.", least=1)


class PassSettings(Settings):
    """A decoder and its budget. The decoder gets those fields that it has a parameter for."""

    name: str = setting("fixed_k", "The decoder.", kind=DECODER)
    budget: int = setting(16384, "The network's evaluations a puzzle.", least=1, most=MAX_BUDGET)
    window: int = setting(4, "The evaluations between checks of the board.", least=1)
    recurrences: int = setting(
        32, "The evaluations in one pass of a commit rule, or between restarts.", least=1
    )
    passes: int = setting(8, "The passes of fixed_k, random_order and remasking.", least=1)
    confidence: float = setting(0.9, "threshold commits what is likelier.", least=0, most=1)
    nats: float = setting(0.5, "The entropy that entropy_budget commits in a pass.", least=0)
    keep_state: bool = option(False, "Whether a pass goes on from the last one's state.")
    check: bool = option(
        True, "Whether the exact check ends a puzzle. Without it, only the last board counts."
    )

    def __post_init__(self) -> None:
        require_budget(self.budget, self.window)


class DecoderSettings(PassSettings):
    """The `decoder` section, with the settings of backtracking and of guided search."""

    name: str = "backtracking"
    backtracking: BacktrackingSettings
    guess: GuessSettings
    guided: GuidedSettings


def require_budget(budget: Any, window: int) -> None:
    """Refuses a budget that does not allow one check of the board."""
    if not isinstance(budget, numbers.Integral) or not window <= int(budget) <= MAX_BUDGET:
        raise InputError(
            f"the budget must be from {window}, the decoder's window, to {MAX_BUDGET}; got {budget}"
        )
