"""Small models that reason under hard constraints.

>>> import rmdc
>>> rmdc.solve("1..4.4....4.4..1", solver="exact").status
'multiple'
"""

import importlib
from typing import TYPE_CHECKING, Any

from rmdc.errors import InputError

if TYPE_CHECKING:
    from rmdc.boards.answers import Answer, solve

__all__ = ["Answer", "InputError", "solve"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `import rmdc` costs neither NumPy nor JAX."""
    if name in __all__:
        return getattr(importlib.import_module("rmdc.boards.answers"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
