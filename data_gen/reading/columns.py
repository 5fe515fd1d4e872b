"""Tells what a table's columns hold, by their names and by their boards."""

import collections
import functools
import re
from collections.abc import Sequence

from rmdc.data_gen.reading import cells, fields, layout, symbols
from rmdc.data_gen.reading.rows import Row, Table
from rmdc.data_gen.reading.source import Source
from rmdc.kernels.problem import Problem

# A column has the first role that a word of its name gives: `expected_output` is a key.
_ROLES = (
    ("key", "expected gold truth groundtruth gt true correct reference ref target label key"),
    ("prediction", "prediction predicted pred response resp completion generation generated"),
    ("prediction", "guess guesse reply replie attempt assistant extracted"),
    ("puzzle", "input initial start starting prompt user unsolved given"),
    ("prediction", "model llm"),
    ("solution", "solution answer solved"),
    ("output", "output final"),
    ("puzzle", "puzzle question quiz quizze problem sudoku board grid"),
)
_NO_ROLE = {"id", "no", "not", "invalid"}  # As in `puzzle_id`, or the reply "no solution".
_PUZZLE_NAMES = ("puzzle", "question", "quiz", "quizze", "sudoku", "board", "grid", "input")
_LIST = re.compile(r"\[(?:[-0-9.,\[\]' ]|None|null){45,}+|\[(?:\d ){15}[\d ]*")
_BOARDS = ("open", "damaged", "full")


def name_words(key: str) -> list[str]:
    """Returns the words of a column's name in lower case, without a plural's s.

    >>> name_words("finalBoards_2")
    ['final', 'board']
    """
    return [word.lower().removesuffix("s") for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", key)]


@functools.lru_cache(1024)
def role(key: str) -> str | None:
    """Says what a column holds by its name. In a dotted path, the last telling part decides."""
    for words in map(name_words, reversed(re.sub(r"\.(board|grid)$", "", key).split("."))):
        is_name = len(words) < 5 and _NO_ROLE.isdisjoint(words)
        for name, telling in _ROLES:
            if is_name and not set(words).isdisjoint(telling.split()):
                return name
    return None


def table(source: Source, problem: Problem | None, column: str = "", prose: bool = False) -> Table:
    """Opens a table of boards, whose header may name `column`. See `Table` for `prose`."""

    def is_board(word: str) -> bool:
        count = problem.cells if problem else 16
        is_long = symbols.apparent_length(word) >= max(min(12, count), count // 4)
        return is_long or bool(problem and not symbols.fault(word, problem))

    def values(text: str) -> list[str]:
        return _LIST.findall(text) or list(filter(is_board, cells.words(text)))

    def is_heading(key: str) -> bool:
        return bool(role(key)) or key.lower() == column.lower() != ""

    return Table(source, is_heading, values, prose)


def keys(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row.fields))


def likeliest(rows: Sequence[Row], problem: Problem | None) -> tuple[Problem, int]:
    """Returns the problem of which the rows hold the most cells, and how many rows hold one."""

    def count(problem: Problem) -> int:
        words = ((fields.written(v, problem) for v in row.fields.values()) for row in rows)
        return sum(any(_is_sound(word, problem) for word in row) for row in words)

    counts = {each: count(each) for each in layout.candidates(problem)}
    best = max(counts, key=lambda each: counts[each] * each.cells)
    if not counts[best]:  # The longest field is nearest to what was meant.
        lengths = [len(fields.spelt(v, 625)) for row in rows[:1] for v in row.fields.values()]
        best = layout.nearest(list(counts), max(lengths, default=0))
    return best, counts[best]


def boards(rows: Sequence[Row], key: str | None, problem: Problem) -> list[str]:
    return [fields.written(row.fields.get(key or ""), problem) for row in rows]


def kind(words: Sequence[str], problem: Problem) -> str:
    """Says what most of a column holds: "open", "full" or "damaged" boards, "other" or "empty"."""

    def of(word: str) -> str:
        if _is_sound(word, problem):
            return "open" if symbols.has_blank(word) or word.count("1") * 2 > len(word) else "full"
        is_near = problem.cells / 2 < symbols.apparent_length(word) < problem.cells * 1.5
        return "damaged" if is_near else "other"

    votes = collections.Counter(of(word) for word in words if word)
    if votes["open"] and votes["open"] + votes["full"] > votes["damaged"] + votes["other"]:
        return "open" if votes["open"] * 4 > votes["full"] else "full"
    return votes.most_common(1)[0][0] if votes else "empty"


def puzzles(source: Source, words: dict[str, list[str]], problem: Problem) -> str | None:
    """Returns the column that is named as the puzzles', or else the one that has blanks."""
    kinds = {key: kind(column, problem) for key, column in words.items()}
    named = [key for key in kinds if role(key) == "puzzle" and kinds[key] in _BOARDS]
    exact = [key for name in _PUZZLE_NAMES for key in named if name_words(key) == [name]]
    found = [key for key in named or kinds if kinds[key] == "open"]
    found = [key for key in found if role(key) in ("puzzle", None)] or found

    def keeps(clues: str, other: str) -> bool:
        pairs = zip("".join(words[clues]), "".join(words[other]), strict=False)
        return all(a == b or symbols.has_blank(a) for a, b in pairs)

    # A board that is partly solved keeps the clues of its puzzle.
    least = [key for key in found if all(keeps(key, other) for other in found)]
    if found and not (least or exact):
        raise source.error(
            source.head[0].number if source.head else 1,
            f"columns {found[0]} and {found[1]} both hold boards with blanks; put one puzzle on "
            "a line, or add a header that names one column `puzzle`",
        )
    if exact and (name_words(exact[0]) == ["puzzle"] or not least):
        return exact[0]
    return next(iter(least or named), None)


def _is_sound(word: str, problem: Problem) -> bool:
    return any(not symbols.fault(symbols.standard(word, first), problem) for first in (1, 0, 2))
