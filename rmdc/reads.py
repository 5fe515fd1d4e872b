"""Notices which files are read, by rmdc or by a user's code. Native code's own reads are missed."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_recordings: list[set[str]] = []


@contextlib.contextmanager
def recorded() -> Iterator[set[str]]:
    """Gives a set that gains the absolute path of each file opened for reading within the block."""
    _listen()
    _recordings.append(set())
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


@contextlib.contextmanager
def unrecorded() -> Iterator[None]:
    """Keeps what the block reads out of every recording."""
    paused, _recordings[:] = [*_recordings], []
    try:
        yield
    finally:
        _recordings[:] = paused


@functools.cache  # A hook cannot be removed, so there is just one.
def _listen() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _recordings:
            return
        path, _, flags = arguments
        if isinstance(path, int) or flags & (os.O_WRONLY | os.O_RDWR):
            return
        if not (name := os.fsdecode(path)).endswith((".pyc", "-cache")):  # Compiled code.
            with contextlib.suppress(OSError):  # The working folder may be gone.
                for files in _recordings:
                    files.add(str(Path(name).absolute()))

    sys.addaudithook(note)
