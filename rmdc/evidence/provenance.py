"""Which code, libraries and machine produced a result."""

import json
import platform
import shutil
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from rmdc.kernels import library

_LIBRARIES = ("rmdc", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


def code() -> dict[str, Any]:
    """The commit of a checkout, or of an install from a git URL. A wheel has none."""
    root = Path(__file__).resolve().parents[2]
    if (root / ".git").exists() and shutil.which("git"):

        def git(*args: str) -> str:
            return subprocess.run(["git", *args], cwd=root, capture_output=True, text=True).stdout

        changes = git("status", "--porcelain", "--untracked-files=no")
        return {"commit": git("rev-parse", "HEAD").strip() or None, "modified": bool(changes)}
    installed = _installed("rmdc")
    origin = json.loads((installed and installed.read_text("direct_url.json")) or "{}")
    return {"commit": origin.get("vcs_info", {}).get("commit_id"), "modified": False}


def versions() -> dict[str, str]:
    """Leaves out what is not installed, as rmdc is not when it runs from a source tree."""
    libraries = {name: found.version for name in _LIBRARIES if (found := _installed(name))}
    return {"python": platform.python_version(), **libraries}


def hardware() -> dict[str, Any]:
    import jax

    return {
        "cpu": _cpu_name(),
        "cores": library.cores(),
        "system": f"{platform.system()} {platform.machine()}",
        "device": jax.devices()[0].device_kind,
        "devices": jax.device_count(),
    }


def _installed(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name)), None)


def _cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor())
