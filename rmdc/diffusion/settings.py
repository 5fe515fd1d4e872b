"""The tables of objectives and commit rules, and the fields that name them. This needs no JAX."""

import pkgutil
from typing import Any

from rmdc.settings import Kind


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
