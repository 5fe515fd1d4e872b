"""Formulas in DIMACS CNF: `p cnf VARIABLES CLAUSES`, then each clause's literals and a 0.

A variable is a cell, with 1 for false and 2 for true. `as_cnf` adds the comment `c solution BOARD`.
"""

import re

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.rows import Row
from rmdc.data_gen.reading.source import Line, Source, is_ignored
from rmdc.data_gen.reading.stated import MAX_CELLS, MAX_RULES
from rmdc.errors import InputError
from rmdc.kernels import host
from rmdc.kernels.clauses import Formula
from rmdc.kernels.encoding import MAX_LINKS
from rmdc.kernels.problem import Problem
from rmdc.kernels.rules import AtLeastOne, problem_of

_OPENING = re.compile(rb"^[ \t]*p[ \t]+\w*cnf", re.IGNORECASE | re.MULTILINE)
_SIZES = re.compile(r"\s*p\s+cnf\s+([0-9]{1,18})\s+([0-9]{1,18})\s*", re.IGNORECASE)
_LITERAL = re.compile(r"[-+]?[0-9]{1,18}")
_LITERALS = re.compile(r"[-0-9v\s,'\[\]]+")
_SOLUTION = re.compile(r"c solution ([12]+)\s*")
_VERDICT = re.compile(rb"^s (SATISFIABLE|UNSATISFIABLE|UNKNOWN)", re.MULTILINE)
_LABEL = re.compile(r"c (file|name) (.+)")


def matches(source: Source) -> bool:
    if re.search(r"\.cnf(\.\w\w2?)?$", source.name.lower()):
        return True
    is_dimacs = source.first_chunk and source.head and source.head[0].text.lstrip()[:1] in "cpCP"
    return bool(is_dimacs and source.first_chunk and _OPENING.search(source.first_chunk.data))


def read(source: Source, solutions: bool = False) -> Batch:
    """Reads a formula as one puzzle without clues."""
    variables, clauses, noted = _parse(source)
    rules = (AtLeastOne([(abs(n) - 1, 1 + (n > 0)) for n in clause]) for clause in clauses)
    problem, solution = problem_of(variables, 2, rules), None
    if solutions and noted and len(noted.text) == variables:  # Else it is another tool's comment.
        solution = [symbols.decode(noted.text)]
        if not host.check(list(solution[0]), problem=problem):
            raise source.error(noted.number, "the board of `c solution` breaks a clause")
    return Batch.from_bytes(problem, [bytes(variables)], [1], solution)._replace(file=source.name)


def as_cnf(instance: Instance) -> str:
    """Writes any problem, with its clues, as DIMACS CNF.

    With two values, variable `cell + 1` is true where the cell has the value 2. Otherwise, variable
    `cell * values + value` is true where the cell has that value. Cells count from 0 and values
    from 1. Any further variables serve the encoding. The file's comments repeat this.

    >>> from rmdc.kernels import AtLeastOne, problem_of
    >>> either = problem_of(2, 2, [AtLeastOne([(0, 2), (1, 1)])])
    >>> as_cnf(Instance(either, np.zeros(2, np.uint8))).splitlines()[-2:]
    ['p cnf 2 1', '1 -2 0']
    """
    problem, formula = instance.problem, Formula(instance.problem, instance.puzzle)
    meaning = f"{problem.values} * cell + value is true where the cell has that value"
    if problem.values == 2:
        meaning = "cell + 1 is true where the cell has the value 2"
    lines = [f"c name {' '.join(instance.name.split())}"] if instance.name else []
    lines.append(f"c For cells 0 to {problem.cells - 1}, variable {meaning}.")
    if instance.solution is not None and (problem.values, formula.variables) == (2, problem.cells):
        lines.append(f"c solution {symbols.to_text(instance.solution)}")
    lines.append(f"p cnf {formula.variables} {len(formula)}")
    lines += (" ".join(map(str, [*clause, 0])) for clause in formula)
    return "\n".join(lines) + "\n"


def as_literals(board: np.ndarray, values: int) -> list[int]:
    """Returns a full board as a literal for each of its cells' variables in `as_cnf`."""
    is_true = board == 2 if values == 2 else (board[:, None] == np.arange(values) + 1).ravel()
    return (np.where(is_true, 1, -1) * (np.arange(len(is_true)) + 1)).tolist()


def from_literals(text: str, problem: Problem) -> np.ndarray | None:
    """Returns the board of a model of `as_cnf`, if the text is a literal for each variable.

    A cell with no true variable, or with several, is left blank.
    """
    count = problem.cells * (1 if problem.values == 2 else problem.values)
    if len(text) < 2 * count or not _LITERALS.fullmatch(text):
        return None
    words = _LITERAL.findall(text)
    literals = sorted(map(int, words[: -1 if words[-1:] == ["0"] else None]), key=abs)
    is_whole = list(map(abs, literals)) == list(range(1, max(count, len(literals)) + 1))
    if not is_whole or (min(literals) > 0 and words[-1] != "0" and count < 3):  # "1 2" is a board.
        return None
    is_true = np.array(literals[:count]).reshape(problem.cells, -1) > 0
    if problem.values == 2:
        return is_true.ravel().astype(np.uint8) + 1
    return ((is_true.argmax(-1) + 1) * (is_true.sum(-1) == 1)).astype(np.uint8)


def has_answers(source: Source) -> bool:
    """Returns whether this is what a SAT solver printed."""
    is_dimacs = source.head and source.head[0].text.split()[:1] in (["c"], ["s"])
    return bool(is_dimacs and source.first_chunk and _VERDICT.search(source.first_chunk.data))


def answers(source: Source) -> list[Row]:
    """Returns a row for each `s` line, with the `v` lines after it and the labels before it."""
    rows, labels = list[Row](), dict[str, str]()
    for number, text in source.lines():
        mark, _, rest = text.strip().partition(" ")
        if mark == "s":
            rows.append(Row(number, {**labels, "prediction": []}))
            labels = {}
        elif mark == "v" and rows:
            rows[-1].fields["prediction"].append(rest)
        elif label := _LABEL.fullmatch(text):
            labels[label[1]] = label[2]
        elif not (mark.startswith("c") or is_ignored(text)):
            found = symbols.quoted(text.strip())
            raise source.error(number, f"expected an `s` line and then `v` lines, got {found}")
    return [Row(at, row | {"prediction": " ".join(row["prediction"])}) for at, row in rows]


def _parse(source: Source) -> tuple[int, list[list[int]], Line | None]:
    clauses: list[list[int]] = [[]]
    variables = declared = sizes_line = literals = 0
    noted, has_ended = None, False
    for number, text in source.lines():
        words = text.split()
        if not words or words[0][0] in "cC" or is_ignored(text):
            noted = Line(number, match[1]) if (match := _SOLUTION.fullmatch(text)) else noted
        elif not sizes_line:
            (variables, declared), sizes_line = _sizes(source, number, text), number
        elif words[0] == "%" or has_ended:  # SATLIB's files end with % and 0.
            has_ended = True
            if not set(words) <= {"%", "0"}:
                raise source.error(number, f"{symbols.quoted(text.strip())} follows the closing %")
        elif (literals := literals + len(words)) > MAX_LINKS:
            raise source.error(number, f"a formula has at most {MAX_LINKS:,} literals and zeros")
        else:
            for word in words:
                if not _LITERAL.fullmatch(word) or abs(literal := int(word)) > variables:
                    expected = f"a literal is a whole number from -{variables} to {variables}"
                    raise source.error(number, f"{expected}, got {symbols.quoted(word)}")
                if literal:
                    clauses[-1].append(literal)
                else:
                    clauses.append([])
            if len(clauses) > declared + 1:
                raise source.error(number, f"{declared} clauses are announced, but more follow")
    if not sizes_line:
        raise InputError(f"{source.name} has no line `p cnf VARIABLES CLAUSES`")
    if clauses.pop():  # The file may have been cut short inside its last clause.
        raise source.error(number, "the last clause does not end with 0")
    if len(clauses) != declared:
        fault = f"{declared} clauses are announced, but {len(clauses)} follow"
        raise source.error(sizes_line, fault)
    return variables, clauses, noted


def _sizes(source: Source, number: int, text: str) -> tuple[int, int]:
    if not (sizes := _SIZES.fullmatch(text)):
        found = symbols.quoted(text.strip())
        raise source.error(number, f"expected `p cnf VARIABLES CLAUSES`, got {found}")
    variables, clauses = int(sizes[1]), int(sizes[2])
    if not 1 <= variables <= MAX_CELLS:
        raise source.error(number, f"a formula has 1 to {MAX_CELLS:,} variables, got {variables:,}")
    if clauses > MAX_RULES:
        raise source.error(number, f"a formula has at most {MAX_RULES:,} clauses, got {clauses:,}")
    return variables, clauses
