"""A folder of finished evaluations, each under the hash of all that went into it.

An entry also names every module that was loaded and every other file that was read up to its
measurement, and is used only while none of them has changed. Installed packages and folders are
judged by size and time, and all else by content.
"""

import functools
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from rmdc import imports, storage
from rmdc.errors import InputError
from rmdc.evidence import documents, fields, report
from rmdc.evidence.hashes import file_sha256, json_sha256
from rmdc.storage import locks

_PACKAGE = Path(__file__).parents[1]


class Cache:
    """With no folder, nothing is kept. `read` is a recording of `rmdc.reads`."""

    def __init__(self, folder: Path | None, read: Collection[str] = ()) -> None:
        self._read, self._in_keys = read, set[Path]()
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

        A text among `inputs` that names a file or a folder stands for its content too.
        """
        if self._folder is None:
            return measure()
        texts = (value for value in fields.flattened(inputs).values() if isinstance(value, str))
        contents = {text: self._content(text) for text in texts}
        self._in_keys |= {Path(text).absolute() for text in contents}
        path = self._folder / f"{json_sha256([inputs, contents, self._search])}.json"
        if path.exists():
            found = documents.read_versioned(path, report.FORMAT_VERSION)
            if self._is_current(self._folder / found.pop("code")):
                self._reused += 1
                return found
        self._folder.mkdir(parents=True, exist_ok=True)
        measured, files = measure(), self._files_used(self._folder)
        # A file that was edited meanwhile may not be the one that ran.
        if all(file.stat().st_mtime_ns < self._opened for file in files):
            code = {str(file): _stamp(file) for file in files}
            name = f"code-{json_sha256(code)}.json"
            with locks.held(self._folder / ".lock"):
                storage.write(self._folder / name, json.dumps(code).encode())
                storage.write(path, documents.to_json(measured | {"code": name}))
        return measured

    def tell_reuse(self) -> None:
        """Logs how many entries were reused."""
        if self._reused:
            log = logging.getLogger(__name__)
            log.info("Finished evaluations taken from %s: %d.", self._folder, self._reused)

    def _files_used(self, folder: Path) -> list[Path]:
        """Leaves out the inputs of other entries, and what changes without changing a result."""
        volatile = ("/proc", "/sys", "/dev", str(folder.absolute()))
        read = map(Path, [*self._read])
        files = {file for file in read if not any(map(file.is_relative_to, volatile))}
        code = {Path(name).absolute() for name in imports.loaded_files()}
        files = {*(files - self._in_keys), *code, *_PACKAGE.glob("kernels/*.so")}
        return sorted(file for file in files if file.is_file())

    def _current(self, listing: Path) -> bool:
        try:
            code = json.loads(listing.read_bytes())
            return all(_stamp(Path(file)) == stamp for file, stamp in code.items())
        except (OSError, ValueError):
            return False


def _stamp(file: Path) -> str:
    if "site-packages" in file.parts or file.is_relative_to(sys.base_prefix + "/lib"):
        return _size_and_time(file)
    return file_sha256(file)


def _size_and_time(file: Path) -> str:
    return f"{(status := file.stat()).st_size} {status.st_mtime_ns}"


def _content(text: str) -> str | None:
    if storage.is_url(text):
        return _versions(text)
    path = os.path.expanduser(text)  # noqa: PTH111 (Path's raises for "~ text")
    # Where a text such as "." or "/" holds the working folder, only what was read counts.
    if os.path.isdir(path) and not Path.cwd().is_relative_to(Path(path).resolve()):  # noqa: PTH112
        files = sorted(file for file in Path(path).rglob("*") if file.is_file())
        return json_sha256({str(file): _size_and_time(file) for file in files})
    return file_sha256(Path(path)) if os.path.isfile(path) else None  # noqa: PTH113 (and if long)


def _versions(url: str) -> str | None:
    try:
        place = storage.at(url)
        names = [""] if place.is_file() else storage.under(place)
        return json_sha256({name: storage.version(place / name) for name in names})
    except (InputError, OSError):  # What cannot be listed is no input of the evaluation.
        return None
