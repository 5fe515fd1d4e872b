"""Configs as flat `section.field` names, and where two of them differ."""

import json
from collections.abc import Mapping
from typing import Any

ABSENT = "(absent)"


def flattened(config: Mapping[str, Any], separator: str = ".", prefix: str = "") -> dict[str, Any]:
    """Returns the values in nested mappings, each under the joined names that lead to it."""
    fields: dict[str, Any] = {}
    for name, value in config.items():
        if isinstance(value, Mapping):
            fields |= flattened(value, separator, f"{prefix}{name}{separator}")
        else:
            fields[prefix + name] = value
    return fields


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[str, str]]:
    """Each field that differs, with its two values as JSON."""
    before, after = flattened(old), flattened(new)

    def text(side: dict[str, Any], field: str) -> str:
        return json.dumps(side[field], ensure_ascii=False) if field in side else ABSENT

    return {
        field: (text(before, field), text(after, field))
        for field in sorted(before | after)
        if before.get(field, ...) != after.get(field, ...)
    }


def described(changes: Mapping[str, tuple[str, str]]) -> str:
    return ", ".join(f"{field} ({old} against {new})" for field, (old, new) in changes.items())
