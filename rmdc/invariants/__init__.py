"""What must hold of any installation, for `rmdc audit`.

A check yields a line for each fault that it finds, and its docstring is its claim. A study lists
its own as `CHECKS` in its module `checks`.
"""

import importlib
import importlib.util
import pkgutil
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rmdc.extras import NotInstalledError

Check = Callable[[], Iterator[str]]


def checks() -> list[Check]:
    """Finds the library's checks, and then each study's."""
    modules = [f"{__name__}.{name}" for name in ("decoders", "known_values", "back_ends")]
    folders = importlib.import_module("rmdc.studies").__path__
    studies = [study.name for study in pkgutil.iter_modules(folders) if study.ispkg]
    modules += filter(importlib.util.find_spec, (f"rmdc.studies.{s}.checks" for s in studies))
    return [check for module in modules for check in importlib.import_module(module).CHECKS]


class Finding(NamedTuple):
    status: str  # "ok", "FAILED" or "absent"
    text: str


def finding(check: Check) -> Finding:
    claim = str(check.__doc__)
    try:
        fault = next(check(), None)
    except NotInstalledError as error:
        return Finding("absent", f"{claim} Not checked: {error}")
    except Exception as error:  # A crash is a fault too, and must not hide the other checks.
        fault = f"it raised {error!r}"
    return Finding("FAILED", f"{claim} But {fault}.") if fault else Finding("ok", claim)
