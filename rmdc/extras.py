"""Imports what only one study or feature needs, and says how to install it."""

import importlib
from types import ModuleType

from rmdc.errors import InputError


class NotInstalledError(InputError):
    """An optional part is absent."""


def require(module: str, extra: str) -> ModuleType:
    """`extra` is the entry of setup.py's `extras_require` that brings `module`."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise NotInstalledError(
            f'this needs {error.name}. In a checkout of rmdc, run: pip install ".[{extra}]"'
        ) from None
