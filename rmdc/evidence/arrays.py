"""Named arrays in safetensors, with a versioned JSON document beside them."""

import json
from collections.abc import Mapping
from typing import Any

import ml_dtypes  # noqa: F401 (safetensors reads bfloat16 only once NumPy has been taught it)
import numpy as np
import safetensors
import safetensors.numpy

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import documents
from rmdc.storage import Location


def to_bytes(arrays: dict[str, np.ndarray], about: Mapping[str, Any]) -> bytes:
    # One key, because safetensors writes several in a random order.
    return safetensors.numpy.save(arrays, {"rmdc": json.dumps(about)})


def read(path: Location, newest: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The arrays and their document, in a format no later than `newest`."""
    try:
        with storage.on_disk(path) as file, safetensors.safe_open(file, "numpy") as stored:
            about = json.loads((stored.metadata() or {}).get("rmdc", "null"))
            about = documents.require_version(about, newest, path)
            return {name: stored.get_tensor(name) for name in stored.keys()}, about  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a readable safetensors file: {error}") from None
