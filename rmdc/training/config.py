"""Loads a config file and applies overrides. Importing this needs no JAX."""

import ast
import collections
import copy
import functools
import inspect
import json
import math
import re
import runpy
from collections.abc import Iterable, Mapping
from decimal import Decimal
from importlib import resources
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from rmdc import imports, storage
from rmdc.errors import InputError
from rmdc.evidence.fields import flattened
from rmdc.settings import DEFAULTS_VERSION, VERSION_FIELD, hint, version_of
from rmdc.storage import Location
from rmdc.training.settings import RunSettings, declared_for, read_by

_REQUIRED = ("task", "optimiser", "seed", "steps", "checkpoint_every", "log_every")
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
    if ":" in spec and not (
        storage.is_url(spec) or Path(spec).is_file()
    ):  # A folder's name may hold a colon too.
        name, suffix, variant = spec.partition(".py:" if ".py:" in spec else ":")
        name += suffix.removesuffix(":")
    path = _find(name)
    try:
        function = definitions(path).get(function_name)
        if function is None:
            if is_required:
                raise InputError(f"it defines no {function_name}()")
            return None
        takes_variant = bool(inspect.signature(function).parameters)
        if variant and is_required and not takes_variant:
            raise InputError(f"it has no variants, so not {variant!r} either")
        return function(variant) if variant and takes_variant else function()
    except Exception as error:  # The file is the user's input, whatever it raises.
        where = "" if isinstance(error, InputError) else imports.place_of(error, Path(str(path)))
        raise InputError(f"{name}{where}: {error}") from None


def definitions(path: Location) -> Mapping[str, Any]:
    """Returns what a config file defines. A stored config defines just `get_config`."""
    if path.suffix != ".json" and isinstance(path, Path):
        with imports.beside(path):
            return runpy.run_path(str(path))
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or "config" not in document:
        raise InputError("it is not the config.json or report.json of a run")
    return {"get_config": lambda: of_document(document)}


def of_document(document: Mapping[str, Any]) -> ConfigDict:
    """Returns the config in a run's config.json or report, with the defaults that the run had."""
    config = ConfigDict(_with_tuples(document["config"]))
    return with_version(config, version_of(document))


def as_document(config: ConfigDict) -> dict[str, Any]:
    """Returns the entries under which a document stores a config.

    The version of the defaults lies beside the config, so that the command which began a run gives
    the same config in every release, and resumes it.
    """
    return {"config": plain(config), VERSION_FIELD: config.get(VERSION_FIELD, DEFAULTS_VERSION)}


def with_version(config: ConfigDict, version: int) -> ConfigDict:
    """Returns a copy of the config that is read with that version of the defaults."""
    config = copy.deepcopy(config)
    if version != config.get(VERSION_FIELD, DEFAULTS_VERSION):
        with config.unlocked():
            config[VERSION_FIELD] = version
    return config.lock()


def _with_tuples(value: Any) -> Any:
    """JSON made lists of them, which cannot be static arguments."""
    if isinstance(value, dict):
        return {name: _with_tuples(item) for name, item in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _find(name: str) -> Location:
    if storage.is_url(name) and not name.endswith(".json"):
        raise InputError(f"a config in object storage is a run's config.json, got {name}")
    if (path := storage.at(name)).is_file():
        return path
    stem = name.removeprefix("configs/").removesuffix(".py")
    if stem not in shipped():
        raise InputError(f"no config {name!r}. The shipped ones: {', '.join(shipped())}")
    return shipped()[stem]


def shipped() -> dict[str, Path]:
    """Returns the file of each config that comes with rmdc, by its name."""
    folder = Path(str(resources.files("rmdc.configs")))
    return {path.stem: path for path in sorted(folder.glob("[!_]*.py"))}


class _Flag(str):
    """A flag's last value, with what only the field's type can give a meaning to."""

    earlier: tuple[str, ...] = ()  # Its other values, which a list gathers.
    bare: str = ""  # The flag itself if it had no value, as only a boolean may.


def parse_overrides(args: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Splits arguments into `--config.FIELD=VALUE` overrides and the rest, which are not flags.

    As in ml_collections, a boolean may be `--config.FIELD` or `--noconfig.FIELD`, and a list may
    be given one item at a time by repeating its flag.
    """
    overrides: dict[str, _Flag] = {}
    rest, remaining = [], collections.deque(args)
    while remaining:
        name, has_value, value = (arg := remaining.popleft()).partition("=")
        if not arg.startswith("--"):
            rest.append(arg)
            continue
        is_negated = name.startswith("--noconfig.") and not has_value
        if not (is_negated or name.startswith(_PREFIX)):
            raise InputError(f"no flag {name}; {_in_place_of(name)}")
        if has_value:
            flag = _Flag(value)
        elif is_negated or not remaining or remaining[0].startswith("--"):
            flag = _Flag(not is_negated)
            flag.bare = name
        else:
            flag = _Flag(remaining.popleft())
        if (field := name.partition(".")[2]) in overrides:
            flag.earlier = (*overrides[field].earlier, overrides[field])
        overrides[field] = flag
    return {**overrides}, rest


def _in_place_of(flag: str) -> str:
    if flag.startswith(("--jax_", "--nojax_")):
        variable = flag.removeprefix("--").removeprefix("no").upper()
        return f"JAX reads that setting from the environment variable {variable}"
    if flag.endswith("logtostderr"):
        return "the log always goes to standard error"
    return f"a config's field is {_PREFIX}FIELD"


def as_overrides(given: Any) -> dict[str, Any]:
    """Returns a caller's overrides, or none for None, with paths and NumPy's numbers made plain."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(field, str) for field in given):
        raise InputError(f"overrides are a dictionary such as {{'seed': 1}}, got {given!r:.80}")
    texts = {field: str(value) for field, value in given.items() if isinstance(value, Path)}
    scalars = {field: each.item() for field, each in given.items() if getattr(each, "ndim", 1) == 0}
    return {**given, **texts, **scalars}


def overridden(config: ConfigDict, overrides: Mapping[str, Any]) -> ConfigDict:
    """Returns a copy with dotted fields replaced. Text is read as the type that its field has.

    A field that the config lacks may be set if the task, or a part that it names, declares it.
    """
    # A deep copy keeps references, so a field that is derived from another follows it.
    config, held = copy.deepcopy(config), flattened(config.to_dict())
    if missing := [field for field in _REQUIRED if field not in config]:
        raise InputError(f"the config needs a field {missing[0]!r}")
    # Which other fields there are depends on the parts that the held ones name.
    for field in sorted(overrides, key=lambda field: field not in held):
        value, like = overrides[field], held[field] if field in held else _default(config, field)
        *sections, name = field.split(".")
        if isinstance(value, _Flag) and value.bare and not isinstance(like, bool):
            raise InputError(f"{value.bare} needs a value, as in {_PREFIX}{field}=VALUE")
        try:
            with config.unlocked():
                section = functools.reduce(_section, sections, config)
                section[name] = _parsed(value, like) if isinstance(value, str) else value
        except (ValueError, SyntaxError, TypeError):
            kind = section.get_type(name) if name in section else type(like)
            raise InputError(
                f"{_PREFIX}{field} takes a value of type {kind.__name__}, got {value!r}"
            ) from None
    for name, declared in RunSettings.fields().items():
        if name in _REQUIRED and (fault := declared.fault(config[name])):
            raise InputError(f"{name} {fault}")
    plain(config)
    return config.lock()


def check(config: ConfigDict, stored: ConfigDict | None = None) -> None:
    """Refuses a config for every value that is out of range, and every field that nothing reads.

    Args:
      config: The config, whose task is imported for its settings.
      stored: The config of a run that exists. It was good enough to train with, so its faults pass.
    """
    settings = declared_for(config.task)
    known = [] if stored is None else settings.faults(stored)
    if stored is not None:  # The fields of a part that has been replaced are left over.
        old, new = flattened(stored.to_dict()), flattened(config.to_dict())
        known += [f"nothing reads the field {name}." for name in old if old[name] == new.get(name)]
    faults = [fault for fault in settings.faults(config) if not fault.startswith(tuple(known))]
    if settings is RunSettings:  # A task that declares nothing may read any field. A typo is known.
        faults = [
            fault for fault in faults if not re.fullmatch(r"nothing reads the field \S+", fault)
        ]
    if faults:
        raise InputError("\n".join(faults))


def _default(config: ConfigDict, field: str) -> Any:
    """Returns a value of the type that is declared for a field which the config lacks."""
    if "[" in field:
        raise InputError(f"give the whole list, as in {_PREFIX}{field.partition('[')[0]}=A,B")
    declared = RunSettings.fields(config)
    if field not in declared:  # Only now, since importing the task may import JAX.
        declared = read_by(config.task).fields(config)
    if field not in declared:
        meant = hint(field, {*declared, *flattened(config.to_dict())}, _PREFIX, cutoff=0.5)
        raise InputError(f"the config has no field {field!r}.{meant}")
    default, kind = declared[field].default, declared[field].type
    if kind in (int, float, str, bool):
        return kind()
    return None if default is inspect.Parameter.empty else default


def _section(config: ConfigDict, name: str) -> ConfigDict:
    if name not in config:
        config[name] = ConfigDict()
    return config[name]


def _parsed(text: str, like: Any) -> Any:
    if isinstance(like, str):
        return str(text)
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
        joined = ",".join(each.strip("()[]") for each in (*getattr(text, "earlier", ()), text))
        items = [item.strip(" '\"") for item in joined.split(",") if item.strip()]
        return type(like)(_parsed(item, like[0] if like else None) for item in items)
    try:  # A placeholder or an empty list shows no type to go by.
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return str(text)


def plain(config: ConfigDict) -> dict[str, Any]:
    """Returns the config as it reads back from JSON, without the version of its defaults."""
    fields = {name: value for name, value in config.to_dict().items() if name != VERSION_FIELD}
    try:
        return json.loads(json.dumps(fields, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"a config holds only what JSON can store: {error}") from None
