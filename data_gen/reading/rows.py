"""The one reader of rows: delimited text, JSON, Parquet and arrays, whatever their fields hold."""

import collections
import contextlib
import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from rmdc.data_gen.reading import cells, records
from rmdc.data_gen.reading.source import HEAD_LINES, MAX_LINE_BYTES, Line, Source, is_ignored
from rmdc.errors import InputError

WHOLE_LINE = "\x1f"  # The delimiter of a table with one column.
_DIGITS = re.compile("[0-9]+")
_NUMBER = re.compile("[0-9.]+")


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]  # By heading or dotted path, or else by number from 1.


class Table:
    """The rows of a source. `sample` previews the first ones, and leaves plain text unread.

    Args:
      source: The open file.
      is_heading: Whether a column's name is one that the caller knows.
      values: The parts of a line that look like the caller's data. A header has none.
      is_prose: Whether a row may be any text, so that it cannot be told from a title.
    """

    def __init__(
        self,
        source: Source,
        is_heading: Callable[[str], Any],
        values: Callable[[str], list[str]] = lambda text: [],
        is_prose: bool = False,
    ):
        self.source, self.sample, self.header = source, list[Row](), list[str]()
        self.delimiter: str | None = None  # None: words, between any separators.
        self.is_text = not records.matches(source)
        if not self.is_text:
            rows = itertools.starmap(Row, records.read(source, is_heading, values))
            self.sample = list(itertools.islice(rows, HEAD_LINES))
            self._rows: Iterator[Row] = itertools.chain(self.sample, rows)
            return
        csv.field_size_limit(MAX_LINE_BYTES)  # A language model's reply can be long.
        self._find_start(is_heading, values, is_prose)
        self._rows = (row for chunk in source.chunks for row in self.parse(chunk.lines()))
        with contextlib.suppress(InputError):  # The fault is reported when its row is read.
            lines = source.first_chunk.lines() if source.first_chunk else ()
            self.sample.extend(itertools.islice(self.parse(lines, iter(())), HEAD_LINES))

    def __iter__(self) -> Iterator[Row]:
        return self._rows

    def parse(self, lines: Iterable[Line], chunks: Iterator | None = None) -> Iterator[Row]:
        """Yields the rows that start in `lines`. A quoted field may go on in later chunks."""
        pending = iter(lines)

        def following() -> Iterator[str]:
            nonlocal pending
            yield from (line.text + "\n" for line in pending)
            for chunk in chunks or self.source.chunks:
                pending = chunk.lines()
                yield from (line.text + "\n" for line in pending)

        while line := next(pending, None):
            number, text = line
            is_title = len(text) <= self._title_length and _pattern(text) in self._patterns
            if number < self._start or is_title or is_ignored(text) or cells.is_rule(text):
                continue
            try:
                fields = _split(text, self.delimiter, following)
            except csv.Error as error:
                fault = f'a quote (") opens in this row and does not close its field ({error})'
                raise self.source.error(number, fault) from None
            if any(fields):
                named = dict(zip(self._keys(len(fields)), fields, strict=False))
                yield Row(number, records.with_runs_joined(named) if self.header else named)

    def _keys(self, count: int) -> list[str]:
        if count not in self._keys_by_count:
            numbers = range(-count, 0) if self._counts_from_end else range(1, count + 1)
            self._keys_by_count[count] = [*self.header, *map(str, numbers[len(self.header) :])]
        return self._keys_by_count[count]

    def _find_start(self, is_heading: Callable, values: Callable, is_prose: bool) -> None:
        """Settles the delimiter, the header, and the titles above the first row."""
        head = [line for line in self.source.head if not cells.is_rule(line.text)]
        above = list(itertools.takewhile(lambda line: not values(line.text), head))
        below = [text for _, text in head[len(above) :]]
        found = [(text, parts) for text in below if (parts := values(text))]
        votes = collections.Counter(_beside(max(parts, key=len), text) for text, parts in found)
        self.delimiter = votes.most_common(1)[0][0] if votes else None
        if is_prose and self.delimiter in (None, ":") and all(len(p) < 2 for _, p in found):
            self.delimiter = WHOLE_LINE
        marks = [self.delimiter, *",;\t|", *" " * (is_prose and not below)]
        header, self.delimiter = _header(above, below, marks, is_heading)
        self.header = _split(header.text, self.delimiter) if header else []

        def is_title(line: Line) -> bool:
            if header and (line <= header or is_prose or not below):
                return line <= header
            fields = _split(line.text, self.delimiter)
            has_words = re.search(r"[^\W\d]{2}", line.text) and not (self.delimiter and fields[1:])
            is_numbered = any(map(_NUMBER.fullmatch, fields)) and not has_words
            return not (is_numbered or _opens_quote(line) or len(fields) == len(self.header))

        has_titles = header or self.delimiter != WHOLE_LINE
        self.titles = titles = list(itertools.takewhile(is_title, above)) if has_titles else []
        last = _split(titles[-1].text, self.delimiter) if titles and self.delimiter else []
        is_header = below and len(last) == len(_split(below[0], self.delimiter)) > 1
        self.header = _distinct(self.header or (last if is_header else []))
        self._start = titles[-1].number + 1 if titles else 0
        # A title may come again, as in joined files or in "Puzzle 1", "Puzzle 2".
        self._patterns = {_pattern(line.text) for line in titles}
        self._title_length = max((len(line.text) + 9 for line in titles), default=0)
        self._keys_by_count: dict[int, list[str]] = {}
        # Labels of several words shift the values, which keep their place from the end.
        spans = [map(cells.words, text.partition(parts[0])[::2]) for text, parts in found]
        places = [set(map(len, side)) for side in zip(*spans, strict=True)]
        is_loose = self.delimiter is None and not self.header and bool(places)
        self._counts_from_end = is_loose and len(places[0]) > 1 and len(places[1]) == 1


def _header(
    above: list[Line], below: list[str], marks: list[str | None], is_heading: Callable
) -> tuple[Line | None, str | None]:
    """The line with the most known headings, and the mark that splits it. Else the first mark."""
    width = len(_split(below[0], marks[0])) if below else 0
    ranked = []
    for line in itertools.takewhile(lambda line: not _opens_quote(line), above):
        for mark in (mark for mark in marks if mark == marks[0] or str(mark) in line.text):
            names = _split(line.text, mark)
            known = sum(bool(is_heading(name)) for name in names) + bool(records.runs(tuple(names)))
            is_split = mark not in (None, " ", WHOLE_LINE) and len(names) > 1
            fits = width in (0, len(names)) or (is_split and str(mark) in "".join(below))
            if known and fits and not (_NUMBER.fullmatch(names[0]) and len(names) < 16):
                # A lone heading stands below any title, and a row of several above any reply.
                place = line.number if below and not is_split else -line.number
                ranked.append(((is_split, known, sum(map(bool, names)), place), line, mark))
    return max(ranked, key=lambda each: each[0])[1:] if ranked else (None, marks[0])


def _distinct(names: list[str]) -> list[str]:
    """A key for each column: its heading, with or as its number where that is not enough."""
    counts = collections.Counter(names)
    unnamed = " ({})" if any(map(str.isdecimal, names)) else "{}"
    return [
        unnamed.format(n) if not name else name if counts[name] == 1 else f"{name} ({n})"
        for n, name in enumerate(names, 1)
    ]


def _split(text: str, delimiter: str | None, following: Callable | None = None) -> list[str]:
    """The fields of a row. Without the `following` lines, faulty quotes are let pass."""
    if delimiter is None:
        return cells.words(text)
    has_inner_quotes = delimiter == WHOLE_LINE and re.match(r'(?! *"(?:[^"]|"")*+"? *$)', text)
    if has_inner_quotes or ('"' not in text and delimiter != " "):
        return [field.strip() for field in text.split(delimiter)]
    text = re.sub(r'" +(?=[,;\t|]|$)', '"', text) if '" ' in text else text
    lines = itertools.chain([text.lstrip(" ") + "\n"], following() if following else ())
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=bool(following))
    return [field.strip() for field in next(reader)]


def _opens_quote(line: Line) -> bool:
    return line.text.count('"') % 2 == 1 and re.search(r'(^|[,;\t|]) *"', line.text) is not None


def _beside(value: str, text: str) -> str | None:
    """The delimiter that stands next to a value, if any does."""
    before, _, after = text.partition(value)
    neighbours = after.lstrip(" '\"")[:1] + before.rstrip(" '\"=")[-1:]
    return next((mark for mark in neighbours if mark in ",;\t|:"), None)


def _pattern(text: str) -> str:
    """A title without its number. A line of numbers alone stays as it is."""
    text = text.strip().lower()
    return _DIGITS.sub("0", text) if re.search(r"[^\W\d]", text) else text
