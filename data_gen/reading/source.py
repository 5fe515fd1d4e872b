"""A file, standard input or a typed puzzle, as numbered lines that come a chunk at a time."""

import contextlib
import io
import itertools
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from rmdc.data_gen.reading import symbols
from rmdc.errors import InputError

CHUNK_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 24
HEAD_LINES = 100
_HEAD_LINE_CHARACTERS = 10_000
# "#N/A" and "#NUM!" are no comments: a spreadsheet writes them where a value used to be.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|```)")


class Line(NamedTuple):
    number: int
    text: str


class Chunk(NamedTuple):
    """Whole lines, as UTF-8, which spares the fast path any decoding."""

    first_line: int
    data: bytes
    ends: np.ndarray  # Where each line's newline is.

    def lines(self) -> Iterator[Line]:
        return map(Line._make, enumerate(self.data.decode().split("\n")[:-1], self.first_line))


class Source:
    """Text that is read once. `head` previews its first lines, without blanks and comments."""

    def __init__(self, name: str, stream: BinaryIO):
        self.name = name
        chunks = self._read(stream)
        seen: list[Chunk] = []
        self.head: list[Line] = []
        while not self.head and (chunk := next(chunks, None)):
            seen = [chunk]
            content = (line for line in chunk.lines() if not is_ignored(line.text))
            self.head = [
                Line(number, text[:_HEAD_LINE_CHARACTERS])
                for number, text in itertools.islice(content, HEAD_LINES)
            ]
        self.chunks = itertools.chain(seen, chunks)

    def lines(self) -> Iterator[Line]:
        return itertools.chain.from_iterable(chunk.lines() for chunk in self.chunks)

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {message}")

    def _read(self, stream: BinaryIO) -> Iterator[Chunk]:
        first_line = 1
        while data := stream.read(CHUNK_BYTES):
            rest = stream.readline(MAX_LINE_BYTES)
            data += rest
            if b"\0" in data:
                raise InputError(f"{self.name} is not plain text; save it as UTF-8 text or CSV")
            if len(rest) == MAX_LINE_BYTES:
                line = first_line + data.count(b"\n", 0, -1)
                raise self.error(line, f"a line may have {MAX_LINE_BYTES:,} bytes")
            if b"\r" in data:
                data = b"\n".join(data.splitlines()) + b"\n"
            if not data.isascii():  # NFKC undoes a word processor's ellipses and no-break spaces.
                text = unicodedata.normalize("NFKC", data.decode(errors="replace"))
                data = text.replace("\ufeff", "").encode()
            if not data.endswith(b"\n"):
                data += b"\n"
            ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
            yield Chunk(first_line, data, ends)
            first_line += len(ends)


@contextlib.contextmanager
def open_source(source: str | os.PathLike[str]) -> Iterator[Source]:
    """Opens a path, "-" for standard input, or a string that holds the puzzles themselves."""
    if isinstance(source, str) and is_typed(source):
        yield Source("the given text", io.BytesIO(source.encode(errors="replace")))
        return
    is_stdin = source == "-"
    name = "standard input" if is_stdin else os.fspath(source)
    file = sys.stdin.fileno() if is_stdin else source
    try:
        stream = open(file, "rb", closefd=not is_stdin)  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None
    with stream:
        yield Source(name, stream)


def is_typed(source: str) -> bool:
    """Whether a string is a puzzle, sound or not, rather than the name of a file."""
    if source == "-" or os.path.lexists(source):
        return False
    if "\n" in source:
        return True
    if re.fullmatch(r"\.[a-z]{2,}", Path(source).suffix) and len(source) < 150:
        return False
    return symbols.apparent_length(re.sub(r"[\s,;:|/\[\]]|-(?=1)", "", source)) >= 3


def is_ignored(text: str) -> bool:
    """Whether a line is blank or a comment. A tab is not blank: it separates empty cells."""
    return not text.strip(" \f\x1a") or _COMMENT.match(text) is not None
