"""Where a command's results go: standard output, or a file that appears whole or not at all."""

import contextlib
import contextvars
import os
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from rmdc import imports, reads, storage
from rmdc.errors import InputError
from rmdc.storage import Location

_words = contextvars.ContextVar[Sequence[str]]("words", default=())
_read = contextvars.ContextVar[Collection[str]]("read", default=())
_partials: dict[Path, Path] = {}  # The half-written file of each target that is open.


@contextlib.contextmanager
def open_output(
    path: str | Path | None, inputs: Iterable[str | Location] = ()
) -> Iterator[BinaryIO]:
    """Gives a binary stream to `path`, or to standard output for None and "-".

    The file takes its name only when the block ends without an error. Enter this before long work,
    so that a bad path fails early.

    Args:
      path: The file, which `require_writable` must allow.
      inputs: What the command reads beyond the files that its command line names.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if Path(path).exists() and not Path(path).is_file():  # A device or a pipe is not replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    require_writable(path, inputs)
    target = Path(path).resolve()  # Write through a link, and leave the link in place.
    partial = _partials[target] = target.with_name(f".rmdc-{os.urandom(6).hex()}.partial")
    try:
        try:
            stream = partial.open("xb")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
        with stream:
            if target.exists():
                shutil.copymode(target, partial)
            yield stream
        _require_unread(path, _read.get())  # The work may have read more than was known.
        partial.replace(target)
    finally:
        del _partials[target]
        if partial.exists():
            partial.unlink()


def open_if_given(
    path: str | None, inputs: Iterable[str | Location] = ()
) -> contextlib.AbstractContextManager[BinaryIO | None]:
    """Opens an optional output as `open_output` does, and gives None if there is no path."""
    return open_output(path, inputs) if path else contextlib.nullcontext()


def require_writable(path: str | Path | None, inputs: Iterable[str | Location] = ()) -> None:
    """Refuses a file or a folder that is an input, weights, a ledger or a part of a run."""
    from rmdc.evidence import protection

    if path is None or path == "-":
        return
    if storage.is_url(path):
        raise InputError(f"only work directories may be in object storage; write {path} locally")
    target = Path(path).resolve()
    if target in _partials:
        raise InputError(f"two results cannot both go to {path}; give each a file")
    with reads.unrecorded():  # It looks into the file that would be replaced.
        protection.require_outside(Path(path))
    if not target.is_file():
        return
    others = list(_words.get())
    if str(path) in others:  # Once, it is this output's own flag.
        others.remove(str(path))
    named = (name for word in others for name in _files_in(word))
    _require_unread(path, [*inputs, *named, *imports.loaded_files(), *_read.get()])
    if not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: the file is read-only")


def picture_form(flag: str, path: str) -> str:
    """Returns the format that a picture's file name asks for, once it is known to be writable."""
    if (form := Path(path).suffix.lower()[1:]) not in ("png", "svg", "pdf"):
        raise InputError(f"--{flag} must end in .png, .svg or .pdf, got {path!r}")
    require_writable(path)
    return form


@contextlib.contextmanager
def command_line(words: Sequence[str]) -> Iterator[None]:
    """Makes an input of each file that the block reads, or that these arguments and flags name."""
    with contextlib.ExitStack() as stack:
        stack.callback(_words.reset, _words.set(words))
        stack.callback(_read.reset, _read.set(stack.enter_context(reads.recorded())))
        yield


def discard_partial_files() -> None:
    """Removes half-written outputs, for a process that is about to end at once."""
    for partial in [*_partials.values()]:
        partial.unlink(missing_ok=True)


def _require_unread(path: str | Path, inputs: Iterable[str | Location]) -> None:
    if Path(path).exists() and any(_is_same_file(source, Path(path)) for source in [*inputs]):
        raise InputError(f"{path} is also an input; write the results to another file")


def _files_in(word: str) -> set[str]:
    """A word may be FILE, --flag=FILE, FILE:VARIANT or module:attribute."""
    value = word.partition("=")[2]
    names = {word, value, word.rpartition(":")[0], value.rpartition(":")[0]}
    return names | {name.replace(".", "/") + ".py" for name in names if ":" in word}


def _is_same_file(source: str | Location, target: Path) -> bool:
    try:
        status = os.fstat(0) if source == "-" else Path(str(source)).expanduser().stat()
        return os.path.samestat(status, target.stat())
    except (OSError, ValueError, RuntimeError):  # One of them is no file.
        return False
