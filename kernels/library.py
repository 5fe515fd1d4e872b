"""Finds the compiled C++ libraries and says how they should run. Importing this needs no JAX."""

import ctypes
import functools
import importlib.util
import os

from rmdc.errors import InputError


@functools.cache
def load(name: str) -> ctypes.CDLL | None:
    """Returns the library built from `csrc/<name>/`, or None if there was no compiler."""
    spec = importlib.util.find_spec(f"rmdc.kernels._{name}")
    return ctypes.CDLL(spec.origin) if spec else None


def cores() -> int:
    """Returns the number of cores that this process may use."""
    has_affinity = hasattr(os, "sched_getaffinity")
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1


def threads() -> int:
    """Returns how many threads split a batch: `RMDC_THREADS`, or else one for each core."""
    asked = os.environ.get("RMDC_THREADS")
    if not asked:
        return cores()
    if not asked.isdecimal() or int(asked) < 1:
        raise InputError(f"RMDC_THREADS must be a whole number from 1, got {asked!r}")
    return int(asked)


def portable() -> bool:
    """Returns whether `RMDC_PORTABLE=1` asks for the code that needs no vector extensions."""
    return os.environ.get("RMDC_PORTABLE") == "1"
