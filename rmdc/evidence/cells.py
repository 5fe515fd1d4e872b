"""A folder of finished evaluations, each under the hash of all that went into it."""

import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import filelock

from rmdc.evidence import documents, fields, provenance, report
from rmdc.evidence.hashes import file_sha256, json_sha256


class Cells:
    """With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._hashes = folder, dict[Path, str]()
        self._commits: list[str | None] = []  # Of the cells that were reused.

    def get(self, inputs: Mapping[str, Any], measure: Callable[[], report.Report]) -> report.Report:
        """A text among `inputs` that names a file stands for that file's content too."""
        if self._folder is None:
            return measure()
        texts = (value for value in fields.flattened(inputs).values() if isinstance(value, str))
        contents = {text: self._content(text) for text in texts}
        path = self._folder / f"{json_sha256([inputs, contents])}.json"
        if path.exists():
            found = documents.read_versioned(path, report.FORMAT_VERSION)
            self._commits.append(found["commit"])
            return found
        self._folder.mkdir(parents=True, exist_ok=True)
        measured = measure()
        with filelock.FileLock(self._folder / ".lock"):
            documents.write_atomically(path, documents.to_json(measured))
        return measured

    def tell_reuse(self) -> None:
        log = logging.getLogger(__name__)
        if self._commits:
            log.info("Finished cells taken from %s: %d.", self._folder, len(self._commits))
            if {*self._commits} != {provenance.code()["commit"]}:
                log.warning("Some come from another commit. Remove that folder to redo them.")

    def _content(self, text: str) -> str | None:
        path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for "~ text")
        if path not in self._hashes and os.path.isfile(path):  # noqa: PTH113 (and for long text)
            self._hashes[path] = file_sha256(path)
        return self._hashes.get(path)
