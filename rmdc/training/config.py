"""Loads a config file, applies overrides and compares configs. Importing this needs no JAX."""

import ast
import difflib
import inspect
import json
import math
import runpy
import traceback
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from rmdc.errors import InputError

_LEAST = {"seed": 0, "steps": 0, "checkpoint_every": 1, "log_every": 1}
_MOST = 2**31 - 1
_PREFIX = "--config."


def load(spec: str) -> ConfigDict:
    """Reads "FILE[:VARIANT]". The name of a shipped config serves where there is no checkout."""
    name, _, variant = spec.partition(":")
    path = _find(name)
    try:
        get_config = runpy.run_path(str(path)).get("get_config")
        if get_config is None:
            raise InputError("it defines no get_config()")
        if variant and not inspect.signature(get_config).parameters:
            raise InputError(f"it has no variants, so not {variant!r} either")
        config = get_config(variant) if variant else get_config()
    except Exception as error:  # The file is the user's input, whatever it raises.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        where = "" if isinstance(error, InputError) else "".join(lines[-1:])
        raise InputError(f"{name}{where}: {error}") from None
    if not isinstance(config, ConfigDict):
        raise InputError(f"{name}: get_config() must return a ConfigDict, got {config!r}")
    return config.lock()


def _find(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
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


def overridden(config: ConfigDict, overrides: Mapping[str, str]) -> ConfigDict:
    """A checked copy with fields replaced, each read as the type that it already has."""
    config, fields = config.copy_and_resolve_references(), flattened(config.to_dict())
    for field, text in overrides.items():
        if field not in fields:
            close = difflib.get_close_matches(field, fields, n=1, cutoff=0.5)
            hint = f" Did you mean {_PREFIX}{close[0]}?" if close else ""
            raise InputError(f"the config has no field {field!r}.{hint}")
        try:
            config.update_from_flattened_dict({field: _parsed(text, fields[field])})
        except (ValueError, SyntaxError, TypeError):
            kind = type(fields[field]).__name__
            raise InputError(
                f"{_PREFIX}{field} takes a value of type {kind}, got {text!r}"
            ) from None
    _validate(config)
    return config.lock()


def _parsed(text: str, like: Any) -> Any:
    if isinstance(like, str):
        return text
    if isinstance(like, bool):
        return bool(["false", "true", "0", "1"].index(text.lower()) % 2)
    if isinstance(like, int | float):
        number = float(text)
        if not math.isfinite(number) or (isinstance(like, int) and not number.is_integer()):
            raise ValueError(text)
        return type(like)(number)
    if isinstance(like, tuple | list):
        items = [item.strip(" '\"") for item in text.strip("()[]").split(",") if item.strip()]
        return type(like)(_parsed(item, like[0] if like else "") for item in items)
    return ast.literal_eval(text)


def _validate(config: ConfigDict) -> None:
    for field in ("task", "optimiser", *_LEAST):
        if field not in config:
            raise InputError(f"the config needs a field {field!r}")
    for field, least in _LEAST.items():
        if not isinstance(config[field], int) or not least <= config[field] <= _MOST:
            raise InputError(f"{field} must be from {least} to {_MOST}, got {config[field]!r}")


def plain(config: ConfigDict) -> dict[str, Any]:
    """The config as it reads back from JSON."""
    try:
        return json.loads(json.dumps(config.to_dict(), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"a config holds only what JSON can store: {error}") from None


def flattened(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    fields = {}
    for name, value in config.items():
        is_section = isinstance(value, Mapping)
        fields |= flattened(value, f"{prefix}{name}.") if is_section else {prefix + name: value}
    return fields


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Each field that differs, with its two values. None stands for a missing field."""
    before, after = flattened(old), flattened(new)
    pairs = {field: (before.get(field), after.get(field)) for field in sorted(before | after)}
    return {field: pair for field, pair in pairs.items() if pair[0] != pair[1]}
