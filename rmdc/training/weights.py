"""Weights in safetensors, with the config that made them. Importing this needs no JAX."""

import base64
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import arrays as array_files
from rmdc.evidence import fields, runs
from rmdc.evidence.hashes import arrays_sha256
from rmdc.settings import DEFAULTS_VERSION, VERSION_FIELD, version_of
from rmdc.storage import Location
from rmdc.training import migrations

FORMAT_VERSION = 2
FILE_NAME = runs.WEIGHTS
SHIPPED = Path(__file__).parents[1] / "shipped"  # A work directory without its checkpoints.
PRETRAINED = SHIPPED.with_name("pretrained")  # More of them, each under its name.
MOST_SEEN = 2**23  # The fingerprints lie in the header, which safetensors limits to 100 MB.


@dataclasses.dataclass(frozen=True)
class Weights:
    """Parameters, with what is known of the run that made them.

    Attributes:
      params: Nested dictionaries of arrays.
      config: The run's config, as JSON holds it.
      defaults_version: The version of the defaults for the fields that the config lacks.
      seen: The sorted fingerprints of the examples that were trained on, if they are known.
      format_version: That of the file. Format 1 had no place for `seen`.
      stored_sha256: The hash of the parameters as the file had them, before any migration.
    """

    params: dict[str, Any]
    config: dict[str, Any]
    defaults_version: int = DEFAULTS_VERSION
    seen: np.ndarray | None = None
    format_version: int = FORMAT_VERSION
    stored_sha256: str = ""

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
        """The hash by which reports name these weights."""
        return self.stored_sha256 or arrays_sha256(flattened(self.params))

    @property
    def count(self) -> int:
        """The number of parameters."""
        return sum(array.size for array in flattened(self.params).values())


def to_bytes(weights: Weights) -> bytes:
    """Returns the content of a weights file, whose arrays are the parameters alone."""
    arrays = flattened(weights.params)
    about = {"format_version": FORMAT_VERSION, "sha256": arrays_sha256(arrays), **weights.document}
    if weights.seen is not None and len(weights.seen) <= MOST_SEEN:
        about["seen"] = base64.b64encode(weights.seen.astype("<u8").tobytes()).decode()
    return array_files.to_bytes(arrays, about)


def named() -> dict[str, Path]:
    """Returns the folder of each model that comes with rmdc, by its name."""
    others = {folder.name: folder for folder in sorted(PRETRAINED.glob("[a-z]*"))}
    return {"shipped": SHIPPED, "sudoku": SHIPPED, **others}


def located(source: str | Location | None) -> Location:
    """Returns the weights file of a work directory, a file or a name. None is Sudoku's.

    A user's own run or file of the same name comes before a shipped model.
    """
    if source is not None and not isinstance(source, str | Location):
        raise InputError(f"weights are a path, got {source!r:.80}")
    try:
        path = SHIPPED if source is None else storage.at(source)
        is_named = isinstance(source, str) and source in named()
        if is_named and not any(p.is_file() for p in (path, path / FILE_NAME, path / runs.CONFIG)):
            path = named()[str(source)]
        path = path / FILE_NAME if path.is_dir() else path
    except (OSError, RuntimeError) as error:  # A name that is too long, or an unknown ~user.
        if storage.is_url(source):
            raise
        raise InputError(f"no weights at {source!s:.80}: {error!s:.80}") from None
    if not path.is_file():
        is_unfinished = path.name == FILE_NAME and (path.parent / runs.CONFIG).exists()
        hint = "; run its `rmdc train` command again to finish it" if is_unfinished else ""
        raise InputError(f"no weights at {path}{hint}")
    return path


def stamped(source: str | Location | None) -> tuple[Location, tuple[int | str, ...]]:
    """Returns the weights file, and values that change with it: together, a key for a cache."""
    return (path := located(source).resolve()), storage.version(path)


def read(source: str | Location | None) -> Weights:
    """Reads the weights that `located` finds."""
    arrays, about = array_files.read(path := located(source), FORMAT_VERSION)
    if arrays_sha256(arrays) != about.get("sha256") or not isinstance(about.get("config"), dict):
        raise InputError(f"{path} is damaged: its values do not match the hash stored with them")
    try:
        seen = np.frombuffer(base64.b64decode(about["seen"]), "<u8") if "seen" in about else None
    except (TypeError, ValueError):
        raise InputError(f"{path} is damaged: its fingerprints cannot be read") from None
    migrated = migrations.parameters(arrays) if about["format_version"] == 1 else arrays
    return Weights(
        nested(migrated),
        about["config"],
        version_of(about),
        seen,
        about["format_version"],
        stored_sha256="" if migrated is arrays else about["sha256"],
    )


def misfit(params: Mapping[str, Any], expected: Mapping[str, Any]) -> str | None:
    """Names a parameter that is missing, unknown or of another shape than in `expected`."""
    found, wanted = (
        {name: tuple(leaf.shape) for name, leaf in fields.flattened(each).items()}
        for each in (params, expected)
    )
    for name in {**wanted, **found}:
        if found.get(name) != wanted.get(name):
            has, needs = found.get(name, "missing"), wanted.get(name, "none")
            return f"the parameter {name} is {has}, and the network needs {needs}"
    return None


def flattened(params: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Turns nested dictionaries into arrays with names such as "mlp/kernel"."""
    leaves = fields.flattened(params, separator="/")
    return {name: np.asarray(leaf, order="C") for name, leaf in leaves.items()}


def nested(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Turns names such as "mlp/kernel" into nested dictionaries."""
    params: dict[str, Any] = {}
    for path, array in arrays.items():
        *parents, name = path.split("/")
        level = params
        for parent in parents:
            level = level.setdefault(parent, {})
        level[name] = array
    return params
