"""The board in one field of a row: a line, a grid, lists, a prompt or a language model's reply."""

import itertools
import re
from typing import Any

from rmdc.data_gen.reading import cells, symbols
from rmdc.data_gen.reading.rows import Row
from rmdc.data_gen.reading.source import Source
from rmdc.kernels.problem import Problem

_SPACES = dict.fromkeys([*b""",;|/[](){}"'`=&$\\""", *range(0x2500, 0x2580)], " ")
_FLOAT = re.compile(r"([0-9]{4,})\.0")
_PROSE = re.compile(r"[a-zA-Z]{3}.*\s|\s.*[a-zA-Z]{3}|[a-z]\(", re.DOTALL)
_MARKUP = re.compile(
    r"\\begin\{\w+\}(\{[lcr| ]*\})?|\\end\{\w+\}|\\n|\\[a-z]+|(?<!\*)\*\*(?!\*)"
    r"|(?i:\br(ow)? ?\d\d?\)?\**:)|(?<=\|) ?:?-{2,}:? ?(?=\|)|^ *(- |\d\d?[.):] )(?=.*\d)",
    re.MULTILINE,
)
_BLOCK = re.compile(r"```(?:[a-z]*\n)?(.*?)(?:```|\Z)|\\boxed\s*\{", re.DOTALL)


def spelt(value: Any, count: int) -> str:
    """Writes a whole field on one line, a symbol to a cell. A sound board has `count` symbols.

    >>> spelt([[1, None], [12, 0]], 4), spelt("1 .|. 2", 4)
    ('1-C0', '1..2')
    """
    text = "" if value is None else str(value)
    if len(text) > 40 * count + 500 or symbols.ROUNDED.fullmatch(text):  # No drawing is that long.
        return text
    text = re.sub(r"np\.\w+", "", text).replace("''", " . ")
    lines, spellings = text.splitlines(), []
    for kept in ([line for line in lines if not cells.is_rule(line)], lines):
        words = " ".join(kept).translate(_SPACES).split()
        word = "".join(words)
        if len(word) > len(words) > max(count // 2, 1):  # Cells stand apart, and some are long.
            word = "".join(map(cells.symbol, words))
        spellings.append(match[1] if (match := _FLOAT.fullmatch(word)) else word)
        if len(spellings[-1]) == count or len(kept) == len(lines):
            break
    return min(spellings, key=lambda word: abs(len(word) - count))


def written(value: Any, problem: Problem) -> str:
    """Returns the puzzle that a field holds, or that a prompt quotes, on one line."""
    word = spelt(value, problem.cells)
    if len(word) != problem.cells and isinstance(value, str) and _PROSE.search(value[:2000]):
        found = boards_in(value, problem)
        found = [each for each in found if symbols.has_blank(each)] or found
        return found[0] if len(found) == 1 else word
    return word


def board(
    source: Source, row: Row, key: str, problem: Problem, first: int, what: str = "puzzle"
) -> bytes:
    """Returns the values of the board in a row's field `key`, whose lowest is written `first`."""
    value = row.fields.get(key)
    is_plain = first == 1 and isinstance(value, str) and not value.endswith(".0")
    word = str(value)
    if not is_plain or symbols.fault(word, problem):
        word = symbols.standard(written(value, problem), first)
        if fault := symbols.fault(word, problem):
            parts = [word, *str(value).split()]
            if isinstance(value, str) and not any(map(symbols.apparent_length, parts)):
                fault = symbols.fault(value, problem) or fault
                if value and source.unit == "line":
                    fault += ". Start a line with # to skip it"
            elif "\ufffd" in word and len(word) != problem.cells:
                fault = f"{symbols.quoted(str(value))} is not one board of {problem.cells} cells"
            shift = f" (the file's values start at {first})" * (first != 1)
            raise source.error(row.line, f"the {what} {fault}{shift}")
    return symbols.decode(word)


def answers(reply: Any, problem: Problem) -> list[str]:
    """Returns the boards in a reply's last <answer> block, code fence or \\boxed{}, or else in all.

    What stands before </think>, or after a <think> that does not close, is no answer.
    """
    if isinstance(reply, str):
        if not (reply.endswith(".0") or symbols.fault(reply, problem)):
            return [reply]
        reply = re.split("(?i)</think(?:ing)?>", reply)[-1]
        *before, reply = re.split("(?i)<answer>", reply)
        reply = re.split("(?i)</answer>" if before else "(?i)<think(?:ing)?>", reply)[0]
        for block in list(_BLOCK.finditer(reply))[-1:]:
            reply = _to_closing_brace(reply[block.end() :]) if block[1] is None else block[1]
    word = spelt(reply, problem.cells)
    if len(word) == problem.cells and not _PROSE.search(str(reply)[:2000].replace("None", "")):
        return [word]
    return boards_in(reply, problem) if isinstance(reply, str) else []


def boards_in(text: str, problem: Problem) -> list[str]:
    """Returns the distinct boards that stand between the words of a text."""
    letters = symbols.SYMBOLS[10 : problem.values + 1]
    cell = rf"[0-9xX{letters}{letters.lower() * (problem.values > 10)}]++|null|None"
    prose = rf"(?<![^\W_])(?!(?:{cell})(?![^\W_]))[^\W_]++[.?*]*|[:<>!]|[^\0-\x7f\u2500-\u257f]"
    found, count, side = [], problem.cells, round(problem.cells**0.5)
    for part in re.split(prose, _MARKUP.sub(" ", text), flags=re.ASCII):
        if len(part) >= count:
            lines = [line for line in part.splitlines() if line.translate(_SPACES).strip()]
            drawn = [line for line in lines if not cells.is_rule(line)]
            runs = itertools.groupby(drawn, lambda line: len(spelt(line, side)) == side)
            grids = ["\n".join(run) for is_row, run in runs if is_row]
            for piece in dict.fromkeys([part, *grids, *lines, *part.split()]):
                for each in {piece, piece.rstrip().removesuffix(".")} if piece[count - 1 :] else ():
                    found.append(spelt(each, count))
    return [w for w in dict.fromkeys(found) if len(w) == count and symbols.apparent_length(w)]


def _to_closing_brace(text: str) -> str:
    depth = 1
    for brace in re.finditer("[{}]", text):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return text[: brace.start()]
    return text
