"""Finds the rows in JSON, Parquet and arrays, for `rows.Table`, and flattens what is nested."""

import collections
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from rmdc.data_gen.reading import cells
from rmdc.data_gen.reading.source import MAX_LINE_BYTES, Source, is_ignored

MAX_DEPTH = 32
TOO_DEEP = f"a record may be nested {MAX_DEPTH} deep"
# Lists that are laid out as a grid, a row on each line, are left to the reader of grids.
_JSON = re.compile(
    r"""[\s\[]*+\{\s*["}] | \s*\[\s*("[^"]{16}|\]\s*$) | \s*\["([^"]{4,}|[A-Z]+)",\ ?" | (\s*\[){4}
    | \s*\[\[[^\n'\],]*,[^\n'\]]*\]+,\ ?\[ | (\s*\[)+\n\s*[^\s\[,]+,\n
    | \s*(?=.*\\n)"([^"\\\n]|\\.)*+"\n""",
    re.VERBOSE,
)
_ARRAY_OF_ROWS = re.compile(r'\s*\[(?=\s*(\{|"[^"]{26}|\[\s*\[))')
_BETWEEN = re.compile(r"[\s,\]]*")


def matches(source: Source) -> bool:
    opening = "".join(line.text + "\n" for line in source.head[:5])
    return source.records is not None or _JSON.match(opening) is not None


def read(source: Source, is_heading: Callable, values: Callable) -> Iterator[tuple[int, dict]]:
    """Yields each row's number and its fields. See `rows.Table` for the arguments."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)  # A board may be a long number.
    parsed = ((line, value) for line, value, _ in json_values(source, decoder))
    found = parsed if source.records is None else enumerate(source.records, 1)
    first = list(itertools.islice(found, 2))
    is_document = len(first) == 1 and source.records is None  # It may hold all the rows.
    if is_document and (rows := _unwrapped(source, first[0][1], is_heading, values)) is not None:
        first, source.unit = list(enumerate(rows, 1)), "record"
    for line, record in itertools.chain(first, found):
        is_list = isinstance(record, list) and not cells.is_one_board(record)
        if is_list and any(values(repr(item).replace("'", "")) for item in record):
            record = {str(number): item for number, item in enumerate(record, 1)}
        yield line, with_runs_joined(flat(source, line, record))


@functools.lru_cache(64)
def runs(keys: tuple[str, ...]) -> dict[str, list[str]]:
    """Returns the sets of 16 or more columns that differ only in a number, such as c0 to c80."""
    groups = collections.defaultdict(list)
    for key in keys:
        groups[re.sub("[0-9]+", "", key).strip("_ ") or "cells"].append(key)
    return {stem: run for stem, run in groups.items() if len(set(run)) == len(run) >= 16}


def with_runs_joined(fields: dict[str, Any]) -> dict[str, Any]:
    """Makes one list of the cells of a board that has a column for each."""
    for stem, run in runs(tuple(fields)).items() if len(fields) >= 16 else ():
        fields[stem] = [fields.pop(key) for key in run]
    return fields


def flat(source: Source, line: int, value: Any, path: str = "", depth: int = 0) -> dict[str, Any]:
    """Names nested fields by their dotted paths. A list of objects gives a list for each path."""
    if depth > MAX_DEPTH:
        raise source.error(line, TOO_DEEP)
    if isinstance(value, dict):
        if _is_message(value):
            value = {str(value["role"]): value["content"]}
        fields: dict[str, Any] = {} if value else {path or "1": None}
        for key, item in value.items():
            key = f"{path}.{key}" if path else key
            is_plain = isinstance(item, str)
            fields.update({key: item} if is_plain else flat(source, line, item, key, depth + 1))
        return fields
    if not isinstance(value, list) or not {list, dict} & set(map(type, value)):
        return {path or "1": value}
    items = [{} if item is None else flat(source, line, item, path, depth + 1) for item in value]
    last = {key: each for item in items for key, each in item.items()}
    is_chat = all(map(_is_message, value))  # Then the last message of each role counts.
    return last if is_chat else {key: [item.get(key) for item in items] for key in last}


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and "content" in value


def _unwrapped(source: Source, document: Any, is_heading: Callable, values: Callable) -> Any:
    """The rows in a document, in any of the layouts of pandas; None if it is a row itself."""
    fields = flat(source, 1, document)
    if not isinstance(document, dict):
        return document if isinstance(document, list) and not cells.is_one_board(document) else None
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names, rows = list(map(str, document["columns"])), document["data"]
        return [dict(zip(names, r, strict=False)) if isinstance(r, list) else r for r in rows]
    parts = list(document.values())
    are_alike = all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts)
    if are_alike and any(map(is_heading, document)) and not any(map(is_heading, parts[0])):
        return [{key: part[row] for key, part in document.items()} for row in parts[0]]
    if parts[1:] and (are_alike or all(map(str.isdecimal, document))):
        return parts  # A row under each key.
    lists = {k: v for k, v in fields.items() if isinstance(v, list) and not cells.is_one_board(v)}
    data = [key for key, value in fields.items() if values(repr(value)[:100_000])]
    found = [key for key in data or filter(is_heading, fields) if key in lists]
    if not found or any(is_heading(key) and "." not in key for key in set(data) - set(lists)):
        return None
    count, prefix = len(lists[found[0]]), found[0][: found[0].rfind(".") + 1]
    if any(len(lists[key]) != count for key in found):
        listed = ", ".join(found[:8])
        raise source.error(1, f"there are several lists of rows ({listed}); keep one in a file")
    while not all(key.startswith(prefix) for key in found):
        prefix = prefix[: prefix.rfind(".", 0, -1) + 1]
    columns = {k.removeprefix(prefix): v for k, v in fields.items() if isinstance(v, list)}
    return [{k: v[row] for k, v in columns.items() if len(v) == count} for row in range(count)]


def json_values(source: Source, decoder: json.JSONDecoder) -> Iterator[tuple[int, Any, str]]:
    """Yields the values that stand one after another or in one array, with their lines and text.

    It holds little more than a chunk and a value.
    """
    text, line, tried = "", 0, 0
    for chunk in itertools.chain(source.chunks, [None]):
        at = 0
        if chunk:
            text += "".join("\n" if is_ignored(each) else each + "\n" for _, each in chunk.lines())
            if not line:
                line, at = chunk.first_line, m.end() if (m := _ARRAY_OF_ROWS.match(text)) else 0
            if len(text) < min(2 * tried, MAX_LINE_BYTES):  # Keeps the time linear.
                continue
        while (start := _BETWEEN.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line, at = line + text.count("\n", at, start), start
            try:
                value, at = decoder.raw_decode(text, start)
            except RecursionError:
                raise source.error(line, TOO_DEEP) from None
            except json.JSONDecodeError as error:
                if error.pos < len(text):
                    line += text.count("\n", start, error.pos)
                    raise source.error(line, f"not valid JSON: {error.msg}") from None
                break  # The value goes on in the next chunk.
            except ValueError as error:
                raise source.error(line, str(error).partition(": ")[0]) from None
            is_joined_array = isinstance(value, list) and value and isinstance(value[0], dict)
            if is_joined_array:
                yield from ((line, each, "") for each in value)
            else:
                yield line, value, text[start:at]
            line += text.count("\n", start, at)
        line, text = line + text.count("\n", at, start), text[start:]
        if (tried := len(text)) > MAX_LINE_BYTES:
            raise source.error(line, f"a record may have {MAX_LINE_BYTES:,} characters")
    if text:
        raise source.error(line, "the file ends inside the record that starts here")
