"""The fields that the trainer reads from every config. Importing this needs no JAX."""

import inspect
from collections.abc import Callable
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
    start_from: str = option(
        "", "A run, a weights file or a shipped model's name, whose weights come first."
    )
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
    `rmdc.training.task.configured` made, or take one argument and lead by name to a `Task`.
    """
    builder = imports.attribute(str(task), "the task ")
    if not (_settings_of(builder) or _is_users_builder(builder)):
        raise InputError(
            f"{task} is not a task. It must be a function from a config to a "
            "rmdc.training.task.Task, which names that class or another task in its code or as "
            "its return type."
        )
    return builder


def declared_for(task: Any) -> type[RunSettings]:
    """Returns the settings that a task declares, or else the trainer's own."""
    return _settings_of(builder_of(task)) or RunSettings


def read_by(task: Any) -> type[RunSettings]:
    """Returns the settings that a task declares, or else those of a task that its code names.

    Such a wrapper may read further fields, so a config cannot be checked against these.
    """
    return next(filter(None, map(_settings_of, imports.reached(builder_of(task)))), RunSettings)


def _settings_of(builder: Any) -> type[RunSettings] | None:
    found = getattr(builder, "settings", None) if inspect.isfunction(builder) else None
    return found if isinstance(found, type) and issubclass(found, RunSettings) else None


def _is_users_builder(builder: Any) -> bool:
    try:
        inspect.signature(builder).bind("config")
    except (TypeError, ValueError):
        return False
    return any(
        each == "Task" or each.startswith("rmdc.studies.")
        if isinstance(each, str)
        else _settings_of(each)
        for each in imports.reached(builder)
    )
