"""Where a command's results go: standard output, or a file that appears whole or not at all."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from rmdc.errors import InputError


@contextlib.contextmanager
def open_output(path: str | Path | None, inputs: Iterable[str | Path] = ()) -> Iterator[BinaryIO]:
    """A binary stream to `path`, or to standard output for None and "-".

    The file takes its name only when the block ends without an error. It may not be one of
    `inputs`, where "-" is standard input. Enter this before long work, so a bad path fails early.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    target = Path(path)
    if target.exists() and not target.is_file():  # A device or a pipe must not be replaced.
        with target.open("wb") as stream:
            yield stream
        return
    if any(_is_same_file(source, target) for source in inputs):
        raise InputError(f"{path} is also an input; write the results to another file")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: the file is read-only")

    target = target.resolve()  # Write through a link, and leave the link in place.
    partial = target.with_name(f".rmdc-{os.urandom(6).hex()}.partial")
    try:
        stream = partial.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    try:
        with stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _is_same_file(source: str | Path, target: Path) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return os.path.samestat(status, target.stat())
    except (OSError, ValueError):  # One of them is no file.
        return False
