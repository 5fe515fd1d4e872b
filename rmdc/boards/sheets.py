"""The rows of a CSV or JSON file as text under headings, whatever that text is."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rmdc.data_gen.reading import cells, columns, symbols
from rmdc.data_gen.reading.source import MAX_LINE_BYTES, Source, is_ignored

_JSON = re.compile(r'\s*(\{|\[\s*([\[{"\d]|$))')
_ARRAY_OF_ROWS = re.compile(r'\s*\[(?=\s*[{"]|\s*\n)')
_BETWEEN_RECORDS = re.compile(r"[\s,\]]*")


class Row(NamedTuple):
    line: int
    fields: dict[str, str]  # By heading, or else by number from 1.


def rows(source: Source, headings: Sequence[str]) -> Iterator[Row]:
    """A header is known by having one of `headings`."""
    is_json = source.head and _JSON.match(source.head[0].text)
    return _records(source) if is_json else _table(source, headings)


def named(keys: Sequence[str], names: Sequence[str]) -> list[str]:
    """The keys that have one of `names`, whatever their case, spacing and number."""

    def plain(text: str) -> str:
        return re.sub("[ -]", "_", text.strip().lower()).removesuffix("s")

    found = (key for name in names for key in keys if plain(key) == plain(name))
    return list(dict.fromkeys(found))


def _records(source: Source) -> Iterator[Row]:
    """JSON values one after another, or in one array."""
    line = source.head[0].number
    kept = [each.text for each in source.lines() if each.number >= line]
    text = "\n".join("" if is_ignored(each) else each for each in kept)
    opening = _ARRAY_OF_ROWS.match(text)
    at, counted, decoder = opening.end() if opening else 0, 0, json.JSONDecoder(parse_int=str)
    while (gap := _BETWEEN_RECORDS.match(text, at)) and (at := gap.end()) < len(text):
        line, counted = line + text.count("\n", counted, at), at
        try:
            record, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise source.error(line, f"not valid JSON: {error.msg}") from None
        except RecursionError:
            raise source.error(line, "this JSON is nested too deeply") from None
        values = record if isinstance(record, dict) else {"1": record}
        yield Row(line, {key: _text(value) for key, value in values.items()})


def _text(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps(value).replace("null", "0")
    return "" if value is None else str(value).strip()


def _table(source: Source, headings: Sequence[str]) -> Iterator[Row]:
    start, delimiter, has_header = _start(source, headings)
    number, is_row_open = 0, False

    def lines() -> Iterator[str]:
        """Inside a quoted field, a line is never a comment."""
        nonlocal number, is_row_open
        for line in source.lines():
            if is_row_open or (line.number >= start and not is_ignored(line.text)):
                number, is_row_open = number if is_row_open else line.number, True
                yield line.text.strip(" ") + "\n"

    csv.field_size_limit(MAX_LINE_BYTES)  # A language model's answer can be long.
    header: list[str] = []
    try:
        for raw in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True):
            fields, is_row_open = [field.strip() for field in raw], False
            if has_header and not header:
                header = fields
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise source.error(number, f"two columns are named {twice[0]!r}")
            elif header and any(fields[len(header) :]):
                counts = f"{len(fields)} fields under {len(header)} headings"
                raise source.error(number, f"{counts}; quote any field with {delimiter!r} in it")
            elif any(fields) and fields != header and not cells.is_rule(delimiter.join(fields)):
                keys = (columns.field_at(header, i) or str(i + 1) for i in range(len(fields)))
                yield Row(number, dict(zip(keys, fields, strict=True)))
    except csv.Error as error:
        raise source.error(number, f"not valid CSV ({error}); check its quotes") from None


def _start(source: Source, headings: Sequence[str]) -> tuple[int, str, bool]:
    """The table's first line, below any titles; its delimiter; and whether it is a header."""
    headers: list[tuple[int, str, bool]] = []
    for number, text in source.head:
        bare = re.sub('"[^"]*"', "", text).strip()
        delimiter = max(",;\t|:", key=bare.count)
        if delimiter not in bare and " " in bare and not named([bare], headings):
            delimiter = " "
        if any(symbols.apparent_length(word) >= 12 for word in cells.words(text)):
            # A title may have a heading among its words.
            headers = [header for header in headers if header[1] != " " or delimiter == " "]
            # With one column, a title cannot be told from a row that holds no board.
            return headers[-1] if headers else (number * (delimiter in text), delimiter, False)
        fields = [field.strip(' "') for field in text.split(delimiter)]
        if named(fields, headings) and (not headers or delimiter in bare.replace(" ", "")):
            headers.append((number, delimiter, True))
    return headers[-1] if headers else (0, ",", False)
