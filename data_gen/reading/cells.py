"""Splits a line into the cells of a grid's row, or into words that may be whole boards."""

import re

from rmdc.data_gen.reading import symbols

_BOX = r"|!\u2500-\u257f"
_RULE = re.compile(rf"(?=.*(--|==|__|\*\*|[\u2500\u2501\u2550]))[-=_*+.:',;\"\s{_BOX}]*")
_FRAME = re.compile(rf"[/{_BOX}]")
_LIST_SYNTAX = re.compile(r"^\s*\[+|\][\s\],]*$|[\[\]\"']")
_WORD = re.compile(r"\d[.,]\d+[eE]\+\d+|[^\s,;:|\"'=\[\]]+")
_NUMBER = re.compile(r"([0-9]{1,2})(?:\.0+)?")
_VALUE_OF = symbols.VALUE_OF | {"": 0, "-1": 0}


def is_rule(text: str) -> bool:
    """Whether a line is only drawn: the edge of a box, or an underline."""
    return _RULE.fullmatch(text) is not None and text.count(".") * 2 < len(text.strip())


def words(text: str) -> list[str]:
    """What stands between any of the usual separators and quotes."""
    return _WORD.findall(text)


def split(text: str) -> list[str]:
    """A row's cells. Between delimiters, as from a spreadsheet, a cell may be empty.

    >>> split("5,3,,7"), split("| 5 3 . | 12 |"), split("53.|.7.")
    (['5', '3', '', '7'], ['5', '3', '.', '12'], ['5', '3', '.', '.', '7', '.'])
    """
    text = _LIST_SYNTAX.sub("", text)
    for delimiter, inner in (("\t", text), (",", text), (";", text), ("|", _unframed(text))):
        fields = [field.strip() for field in inner.split(delimiter)]
        short = sum(len(field) <= 2 or bool(_NUMBER.fullmatch(field)) for field in fields)
        if len(fields) >= 4 and short * 4 >= len(fields) * 3:
            is_boxed = delimiter == "|" and all(len(field) == 2 for field in inner.split("|"))
            if not is_boxed:
                return fields
    spaced = _FRAME.sub(" ", text).strip("\t ,;").split()
    if len(spaced) >= 4 and all(len(cell) <= 2 for cell in spaced):
        return spaced
    joined = "".join(spaced)
    return re.split("[,;]", joined) if re.search("[,;]", joined) else list(joined)


def value(cell: str) -> int:
    """A cell's value, from its symbol or its number; `symbols.INVALID` if it has none."""
    if cell in _VALUE_OF:
        return _VALUE_OF[cell]
    number = _NUMBER.fullmatch(cell)
    return int(number[1]) if number else symbols.INVALID


def _unframed(text: str) -> str:
    return text.strip().removeprefix("|").removesuffix("|")
