"""A folder of finished evaluations, each under the hash of all that went into it.

An entry also names every source file that was loaded when it was measured, and is used only while
none of them has changed. Installed packages are judged by size and time, and all else by content.
"""

import functools
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock

from rmdc import imports
from rmdc.evidence import documents, fields, report
from rmdc.evidence.hashes import file_sha256, json_sha256

_PACKAGE = Path(__file__).parents[1]


class Cache:
    """With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._opened, self._reused = folder, time.time_ns(), 0
        self._content, self._is_current = functools.cache(_content), functools.cache(self._current)
        # These decide which file a module's name stands for.
        self._search = [
            sys.executable,
            os.environ.get("PYTHONPATH"),
            str(_PACKAGE),
            str(Path.cwd()),
        ]

    def get(self, inputs: Mapping[str, Any], measure: Callable[[], report.Report]) -> report.Report:
        """Returns the stored report, or else measures and stores it.

        A text among `inputs` that names a file stands for that file's content too.
        """
        if self._folder is None:
            return measure()
        texts = (value for value in fields.flattened(inputs).values() if isinstance(value, str))
        contents = {text: self._content(text) for text in texts}
        path = self._folder / f"{json_sha256([inputs, contents, self._search])}.json"
        if path.exists():
            found = documents.read_versioned(path, report.FORMAT_VERSION)
            if self._is_current(self._folder / found.pop("code")):
                self._reused += 1
                return found
        self._folder.mkdir(parents=True, exist_ok=True)
        measured, files = measure(), _loaded_files()
        # A file that was edited meanwhile may not be the one that ran.
        if all(file.stat().st_mtime_ns < self._opened for file in files):
            code = {str(file): _stamp(file) for file in files}
            name = f"code-{json_sha256(code)}.json"
            with filelock.FileLock(self._folder / ".lock"):
                documents.write_atomically(self._folder / name, json.dumps(code).encode())
                documents.write_atomically(path, documents.to_json(measured | {"code": name}))
        return measured

    def tell_reuse(self) -> None:
        """Logs how many entries were reused."""
        if self._reused:
            log = logging.getLogger(__name__)
            log.info("Finished evaluations taken from %s: %d.", self._folder, self._reused)

    def _current(self, listing: Path) -> bool:
        try:
            code = json.loads(listing.read_bytes())
            return all(_stamp(Path(file)) == stamp for file, stamp in code.items())
        except (OSError, ValueError):
            return False


def _loaded_files() -> list[Path]:
    files = {Path(name).absolute() for name in imports.loaded_files()}
    return sorted(file for file in {*files, *_PACKAGE.glob("kernels/*.so")} if file.is_file())


def _stamp(file: Path) -> str:
    if "site-packages" in file.parts or file.is_relative_to(sys.base_prefix + "/lib"):
        return f"{(status := file.stat()).st_size} {status.st_mtime_ns}"
    return file_sha256(file)


def _content(text: str) -> str | None:
    path = os.path.expanduser(text)  # noqa: PTH111 (Path's raises for "~ text")
    return file_sha256(Path(path)) if os.path.isfile(path) else None  # noqa: PTH113 (and if long)
