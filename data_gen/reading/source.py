"""A file, standard input or a typed puzzle, as numbered lines that come a chunk at a time."""

import bz2
import contextlib
import gzip
import io
import itertools
import lzma
import os
import re
import sys
import unicodedata
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from rmdc.data_gen.reading import symbols
from rmdc.errors import InputError

CHUNK_BYTES = 1 << 21
MAX_LINE_BYTES = 1 << 26
MAX_EXPANSION = 500  # Of a compressed file, beyond its first two chunks.
HEAD_LINES = 100
_HEAD_LINE_CHARACTERS = 20_000
_UNPACKERS: dict[str, Callable] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_OTHER_FORMATS = {
    r"version https://git-lfs": "a Git LFS pointer, not the data; run `git lfs pull`",
    r"(?i)\s*<(\?xml|!doctype|html|opensudoku)": "XML or HTML, which is not read; save it as CSV",
}
# What NFKC would turn into the syntax of JSON or CSV is left as it is.
_NOT_ASCII = re.compile(r"[^\0-\x7f\uff02\uff0c\uff1b\uff3c\uff5c]+")
# "#N/A" and "#NUM!" are no comments: a spreadsheet writes them where a value used to be.
_COMMENT = re.compile(r"\s*(#(?!N/A|[A-Z/0]+[!?])|//|```)")
_NO_DATA = re.compile(r"\.|__MACOSX$|readme|licen[cs]e|.*\.md$", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    text: str


class Chunk(NamedTuple):
    """Whole lines, as UTF-8, which spares the fast path any decoding."""

    first_line: int
    data: bytes
    ends: np.ndarray  # Where each line's newline is.

    def lines(self) -> Iterator[Line]:
        cut = self.ends[: 2 * HEAD_LINES][-1] + 1  # A preview decodes no more than this.
        parts = (self.data[at].decode().split("\n")[:-1] for at in (slice(cut), slice(cut, None)))
        return map(Line._make, enumerate(itertools.chain.from_iterable(parts), self.first_line))


class Source:
    """Text that is read once. `head` previews its first lines, without blanks and comments.

    A binary file has `records` in place of text, and a `.npy` file has its `array` too.
    """

    def __init__(self, name: str, stream: BinaryIO):
        self.name, self.unit = name, "line"
        self.head: list[Line] = []
        self.first_chunk: Chunk | None = None
        self.array: np.ndarray | None = None
        self.records: Iterator[Any] | None = None
        self.chunks: Iterator[Chunk] = iter(())
        suffix = Path(name).suffix.lower()
        if suffix in (".npy", ".parquet"):
            self.unit = "record"
            self.records = self._parquet(stream) if suffix == ".parquet" else self._npy()
            return
        chunks = self._read(stream, _UNPACKERS.get(suffix))
        while not self.head and (chunk := next(chunks, None)):
            self.first_chunk, self.chunks = chunk, itertools.chain([chunk], chunks)
            lines = () if chunk.data.isspace() else chunk.lines()
            content = (line for line in lines if not is_ignored(line.text))
            self.head = [
                Line(number, text[:_HEAD_LINE_CHARACTERS])
                for number, text in itertools.islice(content, HEAD_LINES)
            ]
        for opening, what in _OTHER_FORMATS.items():
            if self.head and re.match(opening, self.head[0].text):
                raise InputError(f"{name} is {what}")

    def lines(self) -> Iterator[Line]:
        return itertools.chain.from_iterable(chunk.lines() for chunk in self.chunks)

    def error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {line}: {message}")

    @contextlib.contextmanager
    def _reading(self, *errors: type[Exception]) -> Iterator[None]:
        try:
            yield
        except errors as error:
            raise InputError(f"cannot read {self.name}: {error}") from None

    def _check_expansion(self, size: int, packed: int) -> None:
        if size > 2 * CHUNK_BYTES + MAX_EXPANSION * packed:
            limit = f"unpacks to more than {MAX_EXPANSION} times its size"
            raise InputError(f"{self.name} {limit}; if that is right, save it without compression")

    def _npy(self) -> Iterator[Any]:
        with self._reading(OSError, ValueError):  # This reads no pickle.
            self.array = np.atleast_1d(np.lib.format.open_memmap(self.name, "r"))
        return (
            np.asarray(row, str if row.dtype.kind == "S" else None).tolist() for row in self.array
        )

    def _parquet(self, stream: BinaryIO) -> Iterator[Any]:
        from pyarrow import ArrowException, parquet

        with self._reading(OSError, ArrowException):
            file, size = parquet.ParquetFile(stream), 0
            for batch in file.iter_batches(HEAD_LINES):
                size += batch.nbytes + batch.num_rows
                self._check_expansion(size, os.fstat(stream.fileno()).st_size)
                yield from batch.to_pylist()

    def _read(self, file: BinaryIO, unpacker: Callable | None) -> Iterator[Chunk]:
        stream, first_line = unpacker(file) if unpacker else file, 1
        while True:
            with self._reading(OSError, EOFError, zlib.error, lzma.LZMAError):
                data = stream.read(CHUNK_BYTES)
                data += (rest := stream.readline(MAX_LINE_BYTES) if data else b"")
                if unpacker:
                    self._check_expansion(stream.tell(), file.tell())
            if not data:
                return
            if b"\0" in data:
                kinds = "UTF-8 text (also as .gz, .xz or .bz2), .npy or .parquet"
                raise InputError(f"{self.name} is not plain text; save it as {kinds}")
            if len(rest) == MAX_LINE_BYTES:
                line = first_line + data.count(b"\n", 0, -1)
                raise self.error(line, f"a line may have {MAX_LINE_BYTES:,} bytes")
            if b"\r" in data:
                data = b"\n".join(data.splitlines()) + b"\n"
            if not data.isascii():  # NFKC undoes a word processor's ellipses and no-break spaces.
                text = data.decode(errors="replace").replace("\ufeff", "")
                data = _NOT_ASCII.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text).encode()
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
    except ValueError as error:
        raise InputError(f"cannot read {name!r}: {error}") from None
    with stream:
        yield Source(name, stream)


def files_in(folder: str | os.PathLike[str]) -> list[Path]:
    """Lists the files in and below a folder by name, but for hidden ones and documentation."""

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = (name for name in folders if not _NO_DATA.match(name))
        found += [Path(parent, name) for name in names if not _NO_DATA.match(name)]
    if not found:
        raise InputError(f"the folder {os.fspath(folder)} has no files of puzzles")
    return sorted(found)


def is_typed(source: str) -> bool:
    """Says whether a string is a puzzle, sound or not, rather than the name of a file."""
    if source == "-" or os.path.lexists(source):
        return False
    if "\n" in source or re.match(r'[\s\[]*\{\s*"', source):
        return True
    if re.fullmatch(r"\.(?!x+$)[a-z]{2,}2?", Path(source).suffix) and len(source) < 150:
        return False
    return symbols.apparent_length(re.sub(r"[\s,;:|/\[\]]|-(?=1)", "", source)) >= 3


def is_ignored(text: str) -> bool:
    """Says whether a line is blank or a comment. A tab is not blank: it parts empty cells."""
    return not text.strip(" \f\x1a") or _COMMENT.match(text) is not None
