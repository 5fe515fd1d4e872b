"""A board as text: one symbol a cell, 1-9 then A-W, with `.` or `0` for a blank."""

import logging
import re
from collections.abc import Iterable

import numpy as np

from rmdc.errors import InputError
from rmdc.kernels.problem import Problem

SYMBOLS = ".123456789ABCDEFGHIJKLMNOPQRSTUVW"
INVALID = 255
PENCIL_MARKS = "these are pencil marks, which are not read; save the clues alone"
OTHER_BLANKS = frozenset("_?*-xX")
VALUE_OF = {"0": 0} | {s: v for v, symbol in enumerate(SYMBOLS) for s in (symbol, symbol.lower())}
_ALL = bytes(range(256))
_VALUE_OF_BYTE = bytes(VALUE_OF.get(chr(byte), INVALID) for byte in _ALL)
_SYMBOL_OF_VALUE = SYMBOLS.encode().ljust(256, b"?")
ROUNDED = re.compile(r"(?:\d[.,])?\d+[eE]\+(\d\d\d?)")
_NO_DIGITS = str.maketrans("", "", ".0123456789")
_FROM_ONE = {
    0: str.maketrans("0" + SYMBOLS[1:-1], SYMBOLS[1:]),
    2: str.maketrans(SYMBOLS[1:], SYMBOLS[:-1]),
}


def decode(text: str) -> bytes:
    """Returns each symbol's value, or INVALID."""
    return text.encode("ascii", "replace").translate(_VALUE_OF_BYTE)


def decode_array(symbols: np.ndarray) -> np.ndarray:
    """Decodes an array of ASCII codes, as `decode` does text."""
    return _translate(symbols, _VALUE_OF_BYTE)


def encode_array(boards: np.ndarray) -> np.ndarray:
    """Returns the ASCII code of each cell's symbol."""
    if boards.max(initial=0) > 9:
        return _translate(boards, _SYMBOL_OF_VALUE)
    # Arithmetic is vectorised, which a look-up is not. "." is two codes before "0".
    codes = np.bitwise_or(boards, np.uint8(ord("0")), order="C")
    if boards.min(initial=1) == 0:
        is_blank = (boards == 0).view(np.uint8)
        codes -= is_blank
        codes -= is_blank
    return codes


def windows(codes: np.ndarray, width: int) -> np.ndarray:
    """Views every run of `width` bytes as one element, so that indexing copies whole runs."""
    return np.ndarray(len(codes) - width + 1, f"V{width}", codes.data, strides=(1,))


def to_text(board: np.ndarray) -> str:
    """Writes one board on one line.

    >>> to_text(np.array([1, 0, 12]))
    '1.C'
    """
    return np.asarray(board, np.uint8).tobytes().translate(_SYMBOL_OF_VALUE).decode()


def has_blank(word: str) -> bool:
    return "." in word or "0" in word or not OTHER_BLANKS.isdisjoint(word)


def standard(word: str, first: int = 1) -> str:
    """Rewrites a board that has another mark for all its blanks, or whose values start at `first`.

    >>> standard("1__3"), standard("0--F", first=0), standard("211A", first=2)
    ('1..3', '1..G', '1..9')
    """
    marks = OTHER_BLANKS.intersection(word)
    if len(marks) == 1 and "." not in word and (first != 1 or "0" not in word):
        word = word.replace(min(marks), ".")
    return word if first == 1 else word.upper().translate(_FROM_ONE[first])


def first_value(words: Iterable[str], problem: Problem, name: str) -> int:
    """Returns how the first puzzles of the source `name` write the lowest value.

    That is 0 where another mark is the blank, and 2 in tokens, where 1 is the blank.
    """
    boards = [word.upper() for word in words if len(word) == problem.cells]
    seen, top, first = set("".join(boards)), problem.values, 1
    if any("0" in board and has_blank(board.replace("0", "")) for board in boards):
        if SYMBOLS[top] not in seen and all(b.count("0") * top <= len(b) for b in boards):
            first = 0
    elif problem.cells == top**2 and len(seen) > 2 and not has_blank("".join(seen)):
        ones, has_higher = min(b.count("1") for b in boards), SYMBOLS[top + 1 : top + 2] in seen
        first = 2 if ones > top * (2 - has_higher) or (has_higher and "1" not in seen) else 1
    top_is_blank = (0 < b.count("0") <= top < b.count(SYMBOLS[top]) / 2 for b in boards)
    if boards and problem.cells == top**2 and all(top_is_blank):
        raise InputError(f"{name} has values from 0, and {top} for a blank; add 1 modulo {top + 1}")
    shift = f"values from {first} to {top + first - 1}"
    if first == 0 and "." in seen and top <= 9:  # Here both marks may be meant as blanks.
        raise InputError(
            f"{name} has 0 beside another blank, and no {top}. If it has {shift}, add 1 to each; "
            "if 0 is a blank, write every blank in the same way"
        )
    if first != 1:
        logging.getLogger(__name__).info("%s has %s; they are read as 1 to %d.", name, shift, top)
    return first


def apparent_length(word: str) -> int:
    """Returns how many cells `word` seems meant to have, or 0 if it is unlike a board."""
    if rounded := ROUNDED.fullmatch(word):
        return int(rounded[1]) + 1
    others = word.translate(_NO_DIGITS)
    if len(word) > 150:  # Only a large board has many letters.
        return len(word) if decode(standard(word, 0)).count(INVALID) * 5 <= len(word) else 0
    has_foreign_blank = len(set(others)) == 1 and (others != word or len(word) > 25)
    return len(word) if len(others) * 5 <= len(word) or has_foreign_blank else 0


def fault(word: str, problem: Problem) -> str | None:
    """Says why `word` is no board of `problem`, in words that follow "the puzzle", or None."""
    values = decode(word)
    is_board = len(word) == problem.cells and not values.translate(None, _ALL[: problem.values + 1])
    if is_board and (problem.values <= 9 or "0" not in word or "." not in word):
        return None
    if not word:
        return "is missing"
    if ROUNDED.fullmatch(word):
        return (
            f"is {word}: a spreadsheet took it for a number and rounded its cells away to "
            "scientific notation. Import the original file with that column as text"
        )
    if len(word) != problem.cells:
        if "+" in word and len(word.replace("+", "")) == problem.cells:
            return "has a + before the digits that were placed, as HoDoKu writes; remove each +"
        if len(word) == 9**3:
            return f"has 9 places for each cell: {PENCIL_MARKS}"
        problem_found = f"{quoted(word)} has {len(word)} cells, expected {problem.cells}"
        return problem_found + lost_zeros_hint(word, problem.cells)
    if max(values) > problem.values:
        cell = next(cell for cell, value in enumerate(values) if value > problem.values)
        return f"has {word[cell]!r} in cell {cell + 1}; {allowed(problem)}"
    return "has both . and 0, but 0 is a blank: write the values as 1-9, then A, B, ..."


def lost_zeros_hint(word: str, length: int) -> str:
    could_have = len(word) < length and word.isdecimal() and word[0] != "0"
    return " (did a spreadsheet drop its leading zeros?)" if could_have else ""


def allowed(problem: Problem) -> str:
    last = SYMBOLS[problem.values]
    values = f"1-{last}" if problem.values <= 9 else f"1-9 or A-{last}"
    return f"a cell is {values}, or . or 0 for a blank"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 30 else f"{text[:24]} [...]")


def _translate(array: np.ndarray, table: bytes) -> np.ndarray:
    return np.frombuffer(bytearray(array.data).translate(table), np.uint8).reshape(array.shape)
