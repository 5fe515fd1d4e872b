"""The fields that the trainer reads from every config. Importing this needs no JAX."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

from rmdc import imports
from rmdc.errors import InputError
from rmdc.settings import DEFAULTS_VERSION, Settings, option, setting
from rmdc.training.optimiser import OptimiserSettings

_MOST = 2**31 - 1


class RunSettings(Settings):
    """What every config holds. A task's own settings are a subclass with more fields."""

    task: str = setting("", "The module:function that builds the task from this config.")
    seed: int = setting(0, "The seed of the initial weights and of each step.", least=0, most=_MOST)
    steps: int = setting(1000, "The number of updates in all.", least=0, most=_MOST)
    checkpoint_every: int = setting(2000, "The steps between checkpoints.", least=1, most=_MOST)
    log_every: int = setting(50, "The steps between lines of the log.", least=1, most=_MOST)
    checkpoints_kept: int = option(2, "How many checkpoints are kept.", least=1, most=_MOST)
    eval_every: int = option(
        0, "The steps between evaluations on validation data, or 0 for none.", least=0, most=_MOST
    )
    start_from: str = option("", "A run, a weights file or `shipped`, whose weights come first.")
    defaults_version: int = option(
        DEFAULTS_VERSION,
        "1 gives the defaults that runs had before they stored this number.",
        least=1,
        most=DEFAULTS_VERSION,
    )
    optimiser: OptimiserSettings


def builder_of(task: Any) -> Callable[[Any], Any]:
    """Returns the function that a config's `task` names, once it is known to build a task.

    The config may have come with a stranger's weights. So the function must be one that
    `rmdc.training.task.configured` made, or take one argument and be in a user's module that uses
    rmdc.
    """
    builder = imports.attribute(str(task), "the task ")
    if not (_settings_of(builder) or _is_users_builder(builder)):
        raise InputError(
            f"{task} is not a task. It must be a function from a config to a "
            "rmdc.training.task.Task, in a module that imports rmdc."
        )
    return builder


def declared_for(task: Any) -> type[RunSettings]:
    """Returns the settings that a task declares, or else the trainer's own."""
    return _settings_of(builder_of(task)) or RunSettings


def read_by(task: Any) -> type[RunSettings]:
    """Returns the settings that a task declares, or else those of a task that its code names.

    Such a wrapper may read further fields, so a config cannot be checked against these.
    """
    if own := _settings_of(builder := builder_of(task)):
        return own
    function = _function_of(builder)
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    named += [getattr(each, "build", None) for each in named if inspect.ismodule(each)]
    return next(filter(None, map(_settings_of, filter(inspect.isfunction, named))), RunSettings)


def _settings_of(builder: Any) -> type[RunSettings] | None:
    found = getattr(builder, "settings", None)
    return found if isinstance(found, type) and issubclass(found, RunSettings) else None


def _function_of(builder: Any) -> Any:
    """Returns the function behind a partial, a decorator, a method or a callable object."""
    inner = inspect.unwrap(getattr(builder, "func", builder))
    if callable(inner) and not inspect.isroutine(inner):
        inner = type(inner).__call__
    return inspect.unwrap(getattr(inner, "__func__", inner))


def _is_users_builder(builder: Any) -> bool:
    if not inspect.isfunction(function := _function_of(builder)):
        return False
    if function.__module__.partition(".")[0] in ("rmdc", *sys.stdlib_module_names):
        return False
    try:
        inspect.signature(builder).bind("config")
    except TypeError:
        return False
    imports_it = any(name.startswith("rmdc") for name in function.__code__.co_names)
    return imports_it or _uses_rmdc(function.__globals__, set())


def _uses_rmdc(namespace: Mapping[str, Any], visited: set[str]) -> bool:
    """A module may do so through the user's other modules, but not through a library."""
    origins = {
        str(getattr(each, "__name__" if inspect.ismodule(each) else "__module__", None))
        for each in [*namespace.values()]
    } - visited
    visited |= origins
    modules = (getattr(sys.modules.get(name), "__dict__", {}) for name in origins)
    own = [each for each in modules if _is_of_same_user(each, namespace)]
    return any(name.partition(".")[0] == "rmdc" for name in origins) or any(
        _uses_rmdc(each, visited) for each in own
    )


def _is_of_same_user(module: Mapping[str, Any], importer: Mapping[str, Any]) -> bool:
    package, other = (str(each.get("__name__")).partition(".")[0] for each in (module, importer))
    is_installed = "site-packages" in (module.get("__file__") or "site-packages")
    return package == other or not (is_installed or package in sys.stdlib_module_names)
