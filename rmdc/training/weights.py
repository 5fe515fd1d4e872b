"""Weights in safetensors, with the config that made them. Importing this needs no JAX."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rmdc.errors import InputError
from rmdc.evidence import arrays as array_files
from rmdc.evidence.hashes import arrays_sha256
from rmdc.settings import DEFAULTS_VERSION, VERSION_FIELD

FORMAT_VERSION = 1
FILE_NAME = "weights.safetensors"
SHIPPED = Path(__file__).parents[1] / "shipped"  # A work directory without its checkpoints.


@dataclasses.dataclass(frozen=True)
class Weights:
    """Parameters, with the config that made them and the version of its defaults."""

    params: dict[str, Any]
    config: dict[str, Any]
    defaults_version: int = DEFAULTS_VERSION

    @property
    def document(self) -> dict[str, Any]:
        """The config, as `rmdc.training.config.of_document` takes it."""
        return {"config": self.config, VERSION_FIELD: self.defaults_version}

    @property
    def versioned_config(self) -> dict[str, Any]:
        """The config, as the `read` of a task's settings takes it."""
        return self.config | {VERSION_FIELD: self.defaults_version}

    @property
    def sha256(self) -> str:
        return arrays_sha256(_flattened(self.params))

    @property
    def count(self) -> int:
        return sum(array.size for array in _flattened(self.params).values())


def to_bytes(weights: Weights) -> bytes:
    about = {"format_version": FORMAT_VERSION, "sha256": weights.sha256, **weights.document}
    return array_files.to_bytes(_flattened(weights.params), about)


def read(path: str | Path) -> Weights:
    """Reads a weights file, or that of a work directory."""
    path = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not path.is_file():
        is_unfinished = path.name == FILE_NAME and path.with_name("config.json").exists()
        hint = "; run its `rmdc train` command again to finish it" if is_unfinished else ""
        raise InputError(f"no weights at {path}{hint}")
    arrays, about = array_files.read(path, FORMAT_VERSION)
    if arrays_sha256(arrays) != about.get("sha256") or "config" not in about:
        raise InputError(f"{path} is damaged: its values do not match the hash stored with them")
    return Weights(_nested(arrays), about["config"], about.get(VERSION_FIELD, 1))


def _flattened(params: Mapping[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, value in params.items():
        if isinstance(value, Mapping):
            arrays |= _flattened(value, f"{prefix}{name}/")
        else:
            arrays[prefix + name] = np.asarray(value, order="C")
    return arrays


def _nested(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    params: dict[str, Any] = {}
    for path, array in arrays.items():
        *parents, name = path.split("/")
        level = params
        for parent in parents:
            level = level.setdefault(parent, {})
        level[name] = array
    return params
