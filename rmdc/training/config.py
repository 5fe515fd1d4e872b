"""Loads a config file and applies overrides. Importing this needs no JAX."""

import ast
import copy
import difflib
import functools
import inspect
import json
import math
import operator
import runpy
import sys
import traceback
from collections.abc import Iterable, Mapping
from decimal import Decimal
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.evidence.fields import flattened

_LEAST = {"seed": 0, "steps": 0, "checkpoint_every": 1, "log_every": 1}
_OPTIONAL_LEAST = {"checkpoints_kept": 1}
_MOST = 2**31 - 1
_PREFIX = "--config."


def load(spec: str) -> ConfigDict:
    """Reads "FILE[:VARIANT]", the name of a shipped config, or a run's config.json."""
    config = call(spec, "get_config")
    if not isinstance(config, ConfigDict):
        raise InputError(f"{spec}: get_config() must return a ConfigDict, got {config!r}")
    return config.lock()


def call(spec: str, function_name: str, *, is_required: bool = True) -> Any:
    """Calls a function of a config file, with the variant if the function takes one."""
    name, variant = spec, ""
    if ":" in spec and not Path(spec).is_file():  # A folder's name may hold a colon too.
        name, suffix, variant = spec.partition(".py:" if ".py:" in spec else ":")
        name += suffix.removesuffix(":")
    path = _find(name)
    try:
        function = _definitions(path).get(function_name)
        if function is None:
            if is_required:
                raise InputError(f"it defines no {function_name}()")
            return None
        takes_variant = bool(inspect.signature(function).parameters)
        if variant and is_required and not takes_variant:
            raise InputError(f"it has no variants, so not {variant!r} either")
        return function(variant) if variant and takes_variant else function()
    except Exception as error:  # The file is the user's input, whatever it raises.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = "" if isinstance(error, InputError) else "".join(lines[-1:])
        raise InputError(f"{name}{where}: {error}") from None


def import_from_working_folder() -> None:
    """Last, so that a user's file cannot hide an installed module."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _definitions(path: Path) -> Mapping[str, Any]:
    if path.suffix != ".json":
        import_from_working_folder()
        before = sys.path
        sys.path = [*before, str(path.resolve().parent)]  # For the configs that it builds on.
        try:
            return runpy.run_path(str(path))
        finally:
            sys.path = before
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or "config" not in document:
        raise InputError("it is not the config.json or report.json of a run")
    return {"get_config": lambda: ConfigDict(_with_tuples(document["config"]))}


def _with_tuples(value: Any) -> Any:
    """JSON made lists of them, which cannot be static arguments."""
    if isinstance(value, dict):
        return {name: _with_tuples(item) for name, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _find(name: str) -> Path:
    if Path(name).expanduser().is_file():
        return Path(name).expanduser()
    shipped = {
        path.stem: path for path in Path(str(resources.files("rmdc.configs"))).glob("[!_]*.py")
    }
    stem = name.removeprefix("configs/").removesuffix(".py")
    if stem not in shipped:
        raise InputError(f"no config {name!r}. The shipped ones: {', '.join(sorted(shipped))}")
    return shipped[stem]


def parse_overrides(args: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Splits arguments into `--config.FIELD=VALUE` overrides and the rest, which are not flags."""
    overrides, rest, remaining = {}, [], iter(args)
    for arg in remaining:
        if arg.startswith(_PREFIX):
            field, has_value, value = arg.removeprefix(_PREFIX).partition("=")
            overrides[field] = value if has_value else next(remaining, "--")
            if not has_value and overrides[field].startswith("--"):
                raise InputError(f"{arg} needs a value, as in {arg}=VALUE")
        elif arg.startswith("--"):
            raise InputError(f"no flag {arg.partition('=')[0]}; a config's field is {_PREFIX}FIELD")
        else:
            rest.append(arg)
    return overrides, rest


def overridden(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """A checked copy with fields replaced. Text is read as the type that its field already has."""
    # A deep copy keeps references, so a field that is derived from another follows it.
    config, fields = copy.deepcopy(config), flattened(config.to_dict())
    for field, value in overrides.items():
        if field not in fields:
            close = difflib.get_close_matches(field, fields, n=1, cutoff=0.5)
            hint = f" Did you mean {_PREFIX}{close[0]}?" if close else ""
            raise InputError(f"the config has no field {field!r}.{hint}")
        try:
            typed = _parsed(value, fields[field]) if isinstance(value, str) else value
            config.update_from_flattened_dict({field: typed})
        except (ValueError, SyntaxError, TypeError):
            *sections, name = field.split(".")
            kind = functools.reduce(operator.getitem, sections, config).get_type(name)
            raise InputError(
                f"{_PREFIX}{field} takes a value of type {kind.__name__}, got {value!r}"
            ) from None
    _validate(config)
    return config.lock()


def _parsed(text: str, like: Any) -> Any:
    if isinstance(like, str):
        return text
    if isinstance(like, bool):
        return bool(["false", "true", "0", "1"].index(text.lower()) % 2)
    if isinstance(like, int | float):
        if not math.isfinite(float(text)):
            raise ValueError(text)
        if isinstance(like, float):
            return float(text)
        number = Decimal(text)  # Exact, so that 1e3 is an integer and a 64-bit seed stays itself.
        if number != int(number):
            raise ValueError(text)
        return int(number)
    if isinstance(like, tuple | list):
        items = [item.strip(" '\"") for item in text.strip("()[]").split(",") if item.strip()]
        return type(like)(_parsed(item, like[0] if like else None) for item in items)
    try:  # A placeholder or an empty list shows no type to go by.
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _validate(config: ConfigDict) -> None:
    for field in ("task", "optimiser", *_LEAST):
        if field not in config:
            raise InputError(f"the config needs a field {field!r}")
    for field, least in (_LEAST | _OPTIONAL_LEAST).items():
        value = config.get(field, least)
        if not isinstance(value, int) or not least <= value <= _MOST:
            raise InputError(f"{field} must be from {least} to {_MOST}, got {value!r}")
    plain(config)


def plain(config: ConfigDict) -> dict[str, Any]:
    """The config as it reads back from JSON."""
    try:
        return json.loads(json.dumps(config.to_dict(), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"a config holds only what JSON can store: {error}") from None
