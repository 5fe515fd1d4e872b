"""The rules file: JSON, or JSON Lines with a problem on each line.

{"name": "small", "cells": 4, "values": 3, "puzzle": "..1.", "rules": [
  {"all_different": [0, 1, 2]}, {"sum": [1, 3], "equals": 5, "distinct": true}]}
"""

import collections
import dataclasses
import itertools
import json
import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from rmdc.data_gen.instances import Instance
from rmdc.data_gen.reading import cells, records, symbols
from rmdc.data_gen.reading.batch import Batch
from rmdc.data_gen.reading.source import Source
from rmdc.errors import InputError
from rmdc.kernels import host
from rmdc.kernels.problem import MAX_VALUES, Problem
from rmdc.kernels.rules import RULES, Rule, problem_of, rules_of
from rmdc.settings import hint

FORMAT_VERSION = 1
MAX_CELLS = 100_000
MAX_CANDIDATES = 400_000  # Cells times values.
MAX_RULES = 1_000_000
_BATCH = 4096
_NEEDED = ("cells", "values", "rules")
_KEYS = (*_NEEDED, "puzzle", "solution", "name", "format_version")
_KINDS: dict[str, Any] = {kind.key: kind for kind in RULES}
_SIZES = (rb'"cells"\s*:\s*"?-?\d{1,9}\b', rb'"values"\s*:\s*"?-?\d{1,9}\b')
_RULES = (rb'"rules"\s*:\s*\[\s*[{\]]', rf'\{{\s*"({"|".join(_KINDS)})"\s*:\s*\['.encode())
_RULES_BEGIN = re.compile(r'(?<!\\)"rules"\s*:\s*\[\s*')
_COMMA = re.compile(r"\s*,\s*")


def matches(source: Source) -> bool:
    """Other JSON may have a key of the same name, so it takes two signs, one of them of rules."""
    if not source.first_chunk or not source.head or source.head[0].text.lstrip()[:1] not in "[{":
        return False
    data = source.first_chunk.data
    sizes, rules = (sum(bool(re.search(s, data)) for s in signs) for signs in (_SIZES, _RULES))
    return (rules > 0 and sizes + rules > 1) or (sizes == 2 and b'"rules"' in data)


def read(source: Source, solutions: bool = False) -> Iterator[Batch]:
    """Yields a batch for each problem, or for several in a row with the same rules and name."""
    batches = (batch for batch, _ in _problems(source, solutions, is_strict=True))
    for _, run in itertools.groupby(batches, lambda batch: (batch.problem, batch.name)):
        while some := list(itertools.islice(run, _BATCH)):
            yield Batch.joined(some)


def with_other_keys(source: Source) -> Iterator[tuple[Batch, dict[str, Any]]]:
    """Yields each problem with its record less the rules, where that may also hold predictions."""
    for batch, record in _problems(source, solutions=False, is_strict=False):
        yield batch, {key: record[key] for key in record if key not in (*_NEEDED, "format_version")}


def as_json(instance: Instance) -> str:
    """Writes a problem with its clues as one line of a rules file, without the line's end.

    >>> from rmdc.kernels import Less
    >>> print(as_json(Instance(problem_of(2, 3, [Less([0, 1])]), np.array([0, 2]))))
    {"format_version":1,"cells":2,"values":3,"puzzle":".2","rules":[{"less":[0,1]}]}
    """
    problem, puzzle, solution, name = instance
    record = {
        "format_version": FORMAT_VERSION,
        "name": name or None,
        "cells": problem.cells,
        "values": problem.values,
        "puzzle": symbols.to_text(puzzle) if puzzle.any() else None,
        "rules": [_written(rule) for rule in rules_of(problem)],
        "solution": None if solution is None else symbols.to_text(solution),
    }
    given = {key: value for key, value in record.items() if value is not None}
    return json.dumps(given, separators=(",", ":"))


def _written(rule: Rule) -> dict[str, Any]:
    if type(rule) not in RULES:
        raise InputError(f"a rules file has no way to state a {type(rule).__name__}")
    members, *options = vars(rule).items()
    given = {key: value for key, value in options if value is not False and value is not None}
    return {rule.key: members[1], **given}


def _problems(source: Source, solutions: bool, is_strict: bool) -> Iterator[tuple[Batch, Any]]:
    last, problem = "", None
    for line, record, text in records.json_values(source, _DECODER):
        try:
            _require_keys(record, is_strict)
            # As text, since Python takes true for 1.
            stated = repr([record[key] for key in _NEEDED])
            if problem is None or stated != last:
                last, problem = stated, _problem(record)
            boards = [_board(record, "puzzle", problem)]
            known = [_board(record, "solution", problem)] if solutions else None
            if known and all(known[0]):
                _require_obeys(np.frombuffer(known[0], np.uint8), problem)
        except RecursionError:
            raise source.error(line, records.TOO_DEEP) from None
        except InputError as error:
            raise source.error(line + _lines_before(error, text), str(error)) from None
        name = "" if record.get("name") is None else str(record["name"])
        yield Batch.from_bytes(problem, boards, [line], known)._replace(name=name), record


def _require_keys(record: Any, is_strict: bool) -> None:
    if not isinstance(record, dict):
        raise InputError(
            f"a problem is an object with cells, values and rules, got {_shown(record)}"
        )
    version = record.get("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        known = f"this rmdc reads format_version {FORMAT_VERSION}"
        raise InputError(f"{known}, got {_shown(version)}; upgrade rmdc if the file is newer")
    absent = [key for key in _KEYS if key not in record]  # A near miss is always a mistake.
    keys = [
        k for k in record if is_strict or k in _KEYS or hint(k[:60].lower(), absent, cutoff=0.85)
    ]
    _require_only(keys, _KEYS, _NEEDED, "a problem")
    if isinstance(record.get("name"), list | dict):
        raise InputError(f"name must be text, got {_shown(record['name'])}")


def _require_only(
    given: Collection[str], known: Collection[str], needed: Collection[str], owner: str
) -> None:
    if (unknown := next((key for key in given if key not in known), None)) is not None:
        advice = hint(unknown[:60].lower(), known, cutoff=0.6) or f" It has {', '.join(known)}."
        raise InputError(f"{owner} has no key {_shown(unknown)}.{advice}")
    if missing := next((key for key in needed if key not in given), None):
        raise InputError(f'{owner} needs the key "{missing}"')


def _problem(record: dict[str, Any]) -> Problem:
    count, values, stated = (record[key] for key in _NEEDED)
    count, values = (int(n) if type(n) is float and n.is_integer() else n for n in (count, values))
    if type(count) is not int or not 1 <= count <= MAX_CELLS:
        raise InputError(
            f"cells must be a whole number from 1 to {MAX_CELLS:,}, got {_shown(count)}"
        )
    if type(values) is not int:
        raise InputError(f"values must be how many values a cell may take, got {_shown(values)}")
    if values <= MAX_VALUES and count * values > MAX_CANDIDATES:
        raise InputError(f"cells times values may be {MAX_CANDIDATES:,}, got {count * values:,}")
    if not isinstance(stated, list):
        raise InputError(f"rules must be a list, got {_shown(stated)}")
    if len(stated) > MAX_RULES:
        raise InputError(f"a problem has at most {MAX_RULES:,} rules, got {len(stated):,}")
    return problem_of(count, values, [_rule(number, each) for number, each in enumerate(stated, 1)])


def _rule(number: int, stated: Any) -> Rule:
    keys = [key for key in stated if key in _KINDS] if isinstance(stated, dict) else []
    if len(keys) != 1:
        words = stated if isinstance(stated, dict) and not keys else ()
        advice = next(filter(None, (hint(key[:60].lower(), _KINDS) for key in words)), "")
        raise InputError(
            f"rule {number} must be an object with one of the keys {', '.join(_KINDS)}, "
            f"got {_shown(stated)}.{advice}"
        )
    key, kind = keys[0], _KINDS[keys[0]]
    options = dataclasses.fields(kind)[1:]
    needed = [option.name for option in options if option.default is dataclasses.MISSING]
    try:
        _require_only(stated, [key, *(option.name for option in options)], needed, "it")
        return kind(stated[key], **{name: each for name, each in stated.items() if name != key})
    except InputError as error:
        raise InputError(f"rule {number} ({key}): {error}") from None


def _board(record: dict[str, Any], key: str, problem: Problem) -> bytes:
    """Reads a symbol for each cell, or a list of numbers, flat or in rows."""
    given = record.get(key)
    if given is None or given == "":
        return bytes(problem.cells)
    if isinstance(given, list):
        flat = (cell for row in given for cell in (row if isinstance(row, list) else [row]))
        word = "".join(cells.symbol(str(cell)) for cell in flat)
        if "0" in word and "-" in word:
            raise InputError(f"the {key} has 0 beside another blank, but values count from 1")
    else:
        word = "".join(str(given).split())
    if fault := symbols.fault(word := symbols.standard(word), problem):
        raise InputError(f"the {key} {fault}")
    return symbols.decode(word)


def _require_obeys(solution: np.ndarray, problem: Problem) -> None:
    if not host.check(solution, problem=problem):
        number, rule = next(r for r in enumerate(problem.rules, 1) if not r[1].holds(solution))
        raise InputError(f"rule {number} ({rule.key}): the solution breaks it")


def _lines_before(error: InputError, text: str) -> int:
    """Counts a record's lines before the rule that the error names, if it names one."""
    named, begun = re.match(r"rule (\d+)", str(error)), _RULES_BEGIN.search(text)
    if not named or not begun or "\n" not in text:
        return 0
    at = begun.end()
    for _ in range(int(named[1]) - 1):
        at = _COMMA.match(text, _DECODER.raw_decode(text, at)[1]).end()  # type: ignore[union-attr]
    return text.count("\n", 0, at)


def _shown(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 70 else f"{text[:64]} [...]"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would keep the last of two keys, and so lose a rule."""
    if len(found := dict(pairs)) < len(pairs):
        repeated = collections.Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {_shown(repeated)} twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)
