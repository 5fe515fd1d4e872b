"""The log of a run: `metrics.jsonl`, and the same figures as TensorBoard events."""

import json
import os
import time
from typing import Any

from tensorboardX.proto import event_pb2, summary_pb2
from tensorboardX.record_writer import masked_crc32c

from rmdc import storage
from rmdc.storage import Location, ObjectPath, locks
from rmdc.training.workdir import Workdir

Record = dict[str, Any]  # The step, the seconds so far, and each metric's mean since the last one.
_UPLOAD_SECONDS = 30


class Log:
    """Holds no file open and no thread, so a failed write is an error at the step that made it.

    An object in a store cannot be appended to. There, records wait until a `flush`, which comes
    with the first record after half a minute and writes both files anew.
    """

    def __init__(self, workdir: Workdir) -> None:
        self._workdir, self._flushed = workdir, time.monotonic()
        # TensorBoard follows files by name and only as they grow, so each start writes a new one.
        self._events = workdir.tensorboard / f"events.out.tfevents.{time.time_ns()}"
        self._uploads: dict[Location, bytearray] = {}

    def rewind(self, step: int) -> float:
        """Puts the log back as it was at that checkpoint, and gives its seconds of training."""
        lines = Workdir(self._workdir.checkpoint(step)).metrics.read_bytes() if step else b""
        records = [json.loads(line) for line in lines.splitlines()]
        self._workdir.tensorboard.mkdir(exist_ok=True)
        for earlier in self._workdir.tensorboard.glob("*events.out.tfevents.*"):
            storage.remove(earlier)
        seconds = records[-1]["seconds"] if records else 0.0
        began = time.time() - seconds
        events = [event_pb2.Event(wall_time=began, file_version="brain.Event:2")]
        events += [_event(record, began + record["seconds"]) for record in records]
        for path, content in self._paired(lines, b"".join(map(_framed, events))):
            storage.write(path, content)
            if isinstance(path, ObjectPath):
                self._uploads[path] = bytearray(content)
        return seconds

    def append(self, record: Record) -> None:
        """Adds a record to both files."""
        line = (json.dumps(record) + "\n").encode()
        for path, content in self._paired(line, _framed(_event(record, time.time()))):
            if isinstance(path, ObjectPath):
                self._uploads[path] += content
                continue
            locks.require_held(path)
            try:
                with path.open("ab") as stream:
                    stream.write(content)
            except OSError as error:  # A failed write does not name its file.
                raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        if time.monotonic() - self._flushed > _UPLOAD_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Brings the files in a store up to date. On a disk, they always are."""
        for path, content in self._uploads.items():
            storage.write(path, bytes(content))
        self._flushed = time.monotonic()

    def _paired(self, lines: bytes, events: bytes) -> list[tuple[Location, bytes]]:
        return [(self._workdir.metrics, lines), (self._events, events)]


def _event(record: Record, wall_time: float) -> event_pb2.Event:
    values = [
        summary_pb2.Summary.Value(tag=_tag(name), simple_value=value)
        for name, value in record.items()
        if name != "step" and value is not None
    ]
    summary = summary_pb2.Summary(value=values)
    return event_pb2.Event(wall_time=wall_time, step=record["step"], summary=summary)


def _tag(name: str) -> str:
    return name.replace(".", "/", 1) if name.startswith("validation.") else f"train/{name}"


def _framed(event: event_pb2.Event) -> bytes:
    """As a TFRecord: its length and its content, each followed by a checksum."""
    content = event.SerializeToString()
    parts = (len(content).to_bytes(8, "little"), content)
    return b"".join(part + masked_crc32c(part).to_bytes(4, "little") for part in parts)
