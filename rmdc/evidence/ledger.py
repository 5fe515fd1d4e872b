"""An append-only file of registrations and verdicts. Each line holds the hash of the one before."""

import contextlib
import datetime
import json
from collections.abc import Iterator, Mapping
from typing import Any

from rmdc import storage
from rmdc.errors import InputError
from rmdc.evidence import documents
from rmdc.evidence.hashes import json_sha256
from rmdc.storage import Location, locks

FORMAT_VERSION = 2  # Since 2, an entry names its statistical method, and the runs that it pools.
FILE_NAME = "ledger.jsonl"
REGISTRATION, VERDICT = "registration", "verdict"  # The kinds of entry.
Entry = dict[str, Any]


class Ledger:
    """The checked entries of a sweep's folder. There are none if it has no ledger."""

    def __init__(self, root: Location) -> None:
        self.root, self.path = root, root / FILE_NAME
        self.entries: list[Entry] = []
        text = self.path.read_bytes() if self.path.exists() else b""
        for number, line in enumerate(text.splitlines(keepends=True), 1):
            try:
                entry = json.loads(line)
            except ValueError:
                entry = None
            # The version is read last, so that damage is not taken for a newer format.
            if not isinstance(entry, dict) or line != _line(self._chained(entry)):
                raise InputError(
                    f"{self.path} is altered: line {number} was changed, or one before it removed"
                )
            self.entries.append(documents.require_version(entry, FORMAT_VERSION, self.path))

    def find(self, kind: str, gate: str | None = None) -> list[Entry]:
        return [e for e in self.entries if e["kind"] == kind and gate in (None, e["gate"])]

    def append(self, kind: str, gate: str, content: Mapping[str, Any]) -> Entry:
        """Only inside `locked`. The file is replaced whole, so a crash leaves no half line."""
        time = datetime.datetime.now(datetime.UTC).isoformat()
        head = {"format_version": FORMAT_VERSION, "kind": kind, "gate": gate, "time": time}
        entries = [*self.entries, self._chained(json.loads(json.dumps(head | dict(content))))]
        storage.write(self.path, b"".join(map(_line, entries)))
        self.entries = entries
        return entries[-1]

    def _chained(self, entry: Entry) -> Entry:
        content = {key: value for key, value in entry.items() if key != "sha256"}
        content["previous"] = self.entries[-1]["sha256"] if self.entries else None
        return content | {"sha256": json_sha256(content)}


@contextlib.contextmanager
def locked(root: Location) -> Iterator[Ledger]:
    with locks.held(root / f".{FILE_NAME}.lock"):
        yield Ledger(root)


def _line(entry: Entry) -> bytes:
    return json.dumps(entry).encode() + b"\n"
