"""Describes configs and their fields, for `rmdc configs` and the manual's reference."""

import inspect
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from rmdc.evidence.fields import flattened
from rmdc.settings import VERSION_FIELD, Field
from rmdc.training import config as configs
from rmdc.training.settings import read_by


class Entry(NamedTuple):
    """A config file."""

    summary: str
    variants: list[str]


class Row(NamedTuple):
    """A field of one config."""

    name: str
    value: str  # As `--config.FIELD=VALUE` takes it.
    is_unset: bool  # Whether the config lacks the field, so that its value is the default.
    description: str


def shipped() -> dict[str, Entry]:
    """Returns each shipped config's first paragraph and its `VARIANTS`."""
    found = {name: configs.definitions(path) for name, path in configs.shipped().items()}
    return {
        name: Entry(" ".join(each["__doc__"].split("\n\n")[0].split()), [*each.get("VARIANTS", ())])
        for name, each in found.items()
    }


def fields(config: ConfigDict) -> list[Row]:
    """Returns every field that the config holds, and every one that its task and parts declare."""
    held, declared = flattened(config.to_dict()), read_by(config.task).fields(config)
    rows = []
    for name in {**declared, **held}:
        field = declared.get(name, Field(None))
        is_former = config.get(VERSION_FIELD) == 1 and field.former is not None
        value = held.get(name, field.former if is_former else field.default)
        allowed = field.allowed() and f" It is {field.allowed()}."
        rows.append(Row(name, _text(value), name not in held, (field.meaning + allowed).strip()))
    return rows


def _text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_text, value)) or "()"
    if value is inspect.Parameter.empty:
        return "(required)"
    return str(value).lower() if isinstance(value, bool) else str(value) or '""'
