"""Points JAX's cache of compiled code at the user's cache folder, without importing JAX."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import platformdirs

_TROUBLE = re.compile(r"Error (reading|writing) persistent compilation cache entry for '([\w.-]*)")


@contextlib.contextmanager
def compiled_code() -> Iterator[None]:
    """JAX's own variables win, and an empty JAX_COMPILATION_CACHE_DIR turns the cache off."""
    default = platformdirs.user_cache_path("rmdc") / "jax"
    folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(default))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # XLA's own caches, unlike JAX's, fail the compilation when they cannot be written.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES", "none")
    if not folder:
        os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    show = warnings.showwarning

    def show_or_repair(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        trouble = _TROUBLE.match(str(message))
        if not trouble:
            show(message, *args, **kwargs)
        elif trouble[1] == "reading":
            # JAX never replaces an entry, so one that a kill cut short would cost a compilation
            # for ever. The warning names the function, but not which of its entries.
            with contextlib.suppress(OSError):
                for entry in Path(folder).glob(f"{trouble[2]}-*-cache"):
                    entry.unlink()

    warnings.filterwarnings("always", _TROUBLE.pattern)
    warnings.showwarning = show_or_repair
    try:
        yield
    finally:
        warnings.showwarning = show
