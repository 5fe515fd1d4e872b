"""JSON documents that carry a format version."""

import json
from collections.abc import Mapping
from typing import Any

from rmdc.errors import InputError
from rmdc.storage import Location


def to_json(document: Mapping[str, Any]) -> bytes:
    return (json.dumps(document, indent=2) + "\n").encode()


def read(path: Location) -> Any:
    """Returns the content of any JSON file."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def read_versioned(path: Location, newest: int) -> dict[str, Any]:
    """Returns a JSON document of ours, in a format no later than `newest`."""
    return require_version(read(path), newest, path)


def require_version(document: Any, newest: int, path: Location) -> dict[str, Any]:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} was not written by rmdc: it has no format_version")
    if version > newest:
        raise InputError(
            f"{path} has format {version}; this rmdc reads up to {newest}. Upgrade it."
        )
    return document
