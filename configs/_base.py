"""What the shipped config files share."""

import functools
import operator
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from ml_collections import ConfigDict

from rmdc.errors import InputError
from rmdc.training.settings import RunSettings

Variant = TypeVar("Variant")


def config_of(settings: type[RunSettings], *changes: Mapping[str, Any]) -> ConfigDict:
    """Returns a task's defaults as a config, with each mapping of dotted fields applied in turn."""
    return changed(ConfigDict(settings.defaults()), *changes)


def changed(config: ConfigDict, *changes: Mapping[str, Any]) -> ConfigDict:
    """Sets dotted fields of a config, which may be options that it does not hold yet."""
    with config.unlocked():
        for fields in changes:
            for field, value in fields.items():
                *sections, name = field.split(".")
                functools.reduce(operator.getitem, sections, config)[name] = value
    return config


def chosen(variants: Mapping[str, Variant], name: str) -> Variant:
    """Returns one of a config file's `VARIANTS`, which `rmdc configs` lists."""
    if name not in variants:
        raise InputError(f"the variants are {', '.join(variants)}, got {name!r}")
    return variants[name]


def two_parts(
    variants: Mapping[str, Collection[str]], variant: str, outer: str, inner: str
) -> tuple[str, str]:
    """Reads a variant "OUTER[,INNER]". The last two arguments are what an error calls the parts."""
    first, _, second = variant.partition(",")
    if first not in variants:
        form = f"{outer}[,{inner}]".upper()
        raise InputError(f"the variant is {form} for {', '.join(variants)}; got {variant!r}")
    if second and second not in variants[first]:
        raise InputError(
            f"the {inner}s of {first} are {', '.join(variants[first])}; got {second!r}"
        )
    return first, second
