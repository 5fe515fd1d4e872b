"""The tables of objectives and commit rules, and the fields that name them. This needs no JAX."""

import dataclasses
import pkgutil
from typing import Any

from rmdc.settings import Kind, Settings, option, setting


def _kind(noun: str, module: str, base: str, **built_in: str) -> Kind:
    def accepts(part: Any) -> bool:
        parent = pkgutil.resolve_name(f"{module}:{base}")
        is_subclass = isinstance(part, type) and issubclass(part, parent)
        return is_subclass and not part.__abstractmethods__

    paths = {name: f"{module}:{attribute}" for name, attribute in built_in.items()}
    return Kind(noun, paths, accepts, f"a subclass of {module}.{base} with its abstract method")


OBJECTIVE = _kind(
    "an objective",
    "rmdc.diffusion.objectives",
    "Objective",
    mdlm="Mdlm",
    matched="Matched",
    full="Full",
    curriculum="Curriculum",
    any_budget="AnyBudget",
    direct="Direct",
    spread="Spread",
)
RULE = _kind(
    "a commit rule",
    "rmdc.diffusion.rules",
    "Rule",
    fixed_k="FixedK",
    random_order="RandomOrder",
    threshold="Threshold",
    entropy_budget="EntropyBudget",
    remasking="Remasking",
)
CORRUPTIONS = ("exact", "bernoulli")


class TrainSettings(Settings):
    """The `train` section of a task that is built on `MaskedDiffusion`."""

    batch_size: int = setting(32, "The examples in one step.", least=1)
    objective: str = setting("mdlm", "How much is masked, and the loss there.", kind=OBJECTIVE)
    passes: int = setting(
        8,
        "The passes that matched and full are matched to, that curriculum starts from, and that "
        "any_budget draws at most.",
        least=1,
    )
    corruption: str = option(
        "exact",
        "Whether the share t of the blanks is masked, or each blank with probability t.",
        choices=CORRUPTIONS,
    )


class DecoderSettings(Settings):
    """What the `decoder` section of such a task starts from."""

    cap_budget: bool = option(
        True,
        "Whether an any-budget network is told no more passes than it was trained on.",
        former=False,
    )


def rule_kind(*supplied: str) -> Kind:
    """Returns `RULE` for a task that sets these numbers of a rule itself, so they are no fields."""
    return dataclasses.replace(RULE, supplied=supplied)
