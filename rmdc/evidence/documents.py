"""Files that appear whole or not at all, and JSON documents that carry a format version."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rmdc.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """For a folder that the caller has locked: the next write replaces what a crash left behind."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:  # A full disk names no file, and needs its space back.
        partial.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def to_json(document: Mapping[str, Any]) -> bytes:
    return (json.dumps(document, indent=2) + "\n").encode()


def read(path: Path) -> Any:
    """Returns the content of any JSON file."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """Returns a JSON document of ours, in a format no later than `newest`."""
    return require_version(read(path), newest, path)


def require_version(document: Any, newest: int, path: Path) -> dict[str, Any]:
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} was not written by rmdc: it has no format_version")
    if version > newest:
        raise InputError(
            f"{path} has format {version}; this rmdc reads up to {newest}. Upgrade it."
        )
    return document
