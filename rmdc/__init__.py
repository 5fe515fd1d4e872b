"""Small models that reason under hard constraints.

>>> import rmdc
>>> rmdc.solve("1..4.4....4.4..1", solver="exact").status
'multiple'
"""

import importlib
from typing import TYPE_CHECKING, Any

from rmdc.errors import InputError

if TYPE_CHECKING:
    from rmdc.boards.answers import Answer, read, solve
    from rmdc.boards.model import Model, load
    from rmdc.data_gen.induction import learn_rules
    from rmdc.experiments.evaluation import evaluate
    from rmdc.training.run import train

_HOMES = {
    "Answer": "boards.answers",
    "solve": "boards.answers",
    "read": "boards.answers",
    "Model": "boards.model",
    "load": "boards.model",
    "learn_rules": "data_gen.induction",
    "evaluate": "experiments.evaluation",
    "train": "training.run",
}
__all__ = [
    "Answer",
    "InputError",
    "Model",
    "evaluate",
    "learn_rules",
    "load",
    "read",
    "solve",
    "train",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `import rmdc` costs neither NumPy nor JAX."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"rmdc.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
