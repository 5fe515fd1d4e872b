"""Splits a line into the cells of a grid's row, or into words that may be whole boards."""

import functools
import re
from typing import Any

from rmdc.data_gen.reading import symbols

_BOX = r"|!\u2500-\u257f"
_DRAWN = re.compile(rf"[-=_*+.:',;\"\s{_BOX}]*")
_STROKE = re.compile(r"--|- -|==|__|\*\*|[\u2500\u2501\u2550]")
_FRAME = re.compile(rf"[/{_BOX}]")
_LIST_SYNTAX = re.compile(r"^\s*\[+|\][\s\],]*$|[\[\]\"']")
_WORD = re.compile(r"\d[.,]\d+[eE]\+\d+|[^\s,;:|\"'=\[\]]+")
_NUMBER = re.compile(r"-?[0-9]{1,2}(\.[0-9]*)?([eE]\+0[01])?")
_SYMBOL_OF: dict[float, str] = {**dict(enumerate(symbols.SYMBOLS)), 0: "0", -1: "-"}
_VALUE_OF = symbols.VALUE_OF | dict.fromkeys(symbols.OTHER_BLANKS, 0)


def is_rule(text: str) -> bool:
    """Says whether a line is only drawn: the edge of a box, or an underline."""
    is_drawn = bool(_DRAWN.fullmatch(text) and _STROKE.search(text))
    return is_drawn and text.count(".") * 2 < len(text.strip())


def words(text: str) -> list[str]:
    """Returns what stands between any of the usual separators and quotes."""
    return _WORD.findall(text)


def split(text: str) -> list[str]:
    """Returns a row's cells. Between delimiters, as from a spreadsheet, a cell may be empty.

    >>> split("5,3,,7"), split("| 5 3 . | 12 |"), split("53.|.7.")
    (['5', '3', '', '7'], ['5', '3', '.', '12'], ['5', '3', '.', '.', '7', '.'])
    """
    text = _LIST_SYNTAX.sub("", text)
    unframed = text.strip().removeprefix("|").removesuffix("|")
    for delimiter, inner in (("\t", text), (",", text), (";", text), ("|", unframed)):
        fields = [field.strip() for field in inner.split(delimiter)]
        short = sum(len(each) <= 2 or _is_number(each) or symbol(each) == "-" for each in fields)
        if len(fields) >= 4 and short * 4 >= len(fields) * 3:
            is_boxed = delimiter == "|" and all(len(field) == 2 for field in inner.split("|"))
            if not is_boxed:
                return fields
    spaced = _FRAME.sub(" ", text).strip("\t ,;").split()
    if len(spaced) >= 4 and all(len(cell) <= 2 or _is_number(cell) for cell in spaced):
        return spaced
    joined = "".join(spaced)
    return re.split("[,;]", joined) if re.search("[,;]", joined) else list(joined)


@functools.lru_cache(1024)
def symbol(cell: str) -> str:
    """Turns a cell's symbol or number into one character. A null and -1 give a dash."""
    if len(cell) <= 1 or cell.lower() in ("null", "none", "nan"):
        return "-" if cell[1:] else cell or "."
    return _SYMBOL_OF.get(float(cell) if _NUMBER.fullmatch(cell) else 0.5, "\ufffd")


def value(cell: str) -> int:
    """Returns a cell's value, or `symbols.INVALID` if it has none."""
    return _VALUE_OF.get(symbol(cell), symbols.INVALID)


def is_one_board(items: Any) -> bool:
    """Says whether this is a list of one board's cells or rows, and not of several boards."""
    if not isinstance(items, list) or not items or any(isinstance(i, dict) for i in items):
        return False
    if not any(isinstance(item, list) or value(str(item)) == symbols.INVALID for item in items):
        return True
    rows = [item if isinstance(item, list) else split(str(item)) for item in items[:33]]
    marks = {symbol(str(cell)) for row in rows for cell in row}
    is_square = sum(len(row) == len(items) for row in rows) * 2 > len(items) > 3
    is_small = len(items) == 16 and marks <= set(".-01234")  # These are sixteen 4x4 boards.
    fits_symbols = len(items) < len(symbols.SYMBOLS) and "\ufffd" not in marks
    return is_square and fits_symbols and not is_small


def _is_number(cell: str) -> bool:
    """Whether this is one cell as NumPy writes it. "12.0" and "3.0" may also be a few cells."""
    return symbol(cell) != "\ufffd" and cell[-1] != "." and cell[0] != "-" and "." in cell
