"""The rules in which a user states a problem. Importing this needs no JAX.

Cells count from 0 and values from 1. Each rule can say whether full boards obey it, and can state
itself as groups of candidates. The two share no code, so that one checks the other.
"""

import abc
import collections
import dataclasses
import functools
import itertools
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from rmdc.errors import InputError
from rmdc.kernels.encoding import Encoder
from rmdc.kernels.links import AT_LEAST_ONE, AT_MOST_ONE, EXACTLY_ONE
from rmdc.kernels.problem import Problem, all_different, sizes

MAX_TABLE_ENTRIES = 2**20  # Rows times cells.
MOST_SETS = 128  # A sum with more sets of distinct values is stated by its partial sums.
MAX_WEIGHT = 10**9

Step = tuple[int, int, int]  # A partial sum, a cell's value, and the partial sum with it.


class Rule(abc.ABC):
    """One constraint on a board."""

    key: ClassVar[str]  # Its name in a rules file.

    @abc.abstractmethod
    def require_within(self, cells: int, values: int) -> None:
        """Refuses a cell or a value that a problem of this size does not have."""

    @abc.abstractmethod
    def holds(self, boards: np.ndarray) -> np.ndarray:
        """Returns whether each of the full boards `[..., cell]` obeys the rule."""

    @abc.abstractmethod
    def encode(self, encoder: Encoder) -> None:
        """Adds the rule's groups. A full board must decide each hidden cell by propagation."""


@dataclasses.dataclass(frozen=True)
class _OnCells(Rule):
    cells: Sequence[int]

    def __post_init__(self) -> None:
        cells = _integers(self.cells, f"the cells of {self.key}")
        if len(set(cells)) < len(cells):
            repeated = collections.Counter(cells).most_common(1)[0][0]
            raise InputError(f"{self.key} names cell {repeated} twice")
        vars(self).update(cells=cells)

    def require_within(self, cells: int, values: int) -> None:
        _require_within(self.cells, 0, cells - 1, "cell")

    def _values(self, boards: np.ndarray) -> np.ndarray:
        return boards[..., list(self.cells)].astype(np.int64)


@dataclasses.dataclass(frozen=True)
class AllDifferent(_OnCells):
    """No two of the cells have the same value."""

    key = "all_different"

    def holds(self, boards: np.ndarray) -> np.ndarray:
        return np.asarray(np.diff(np.sort(self._values(boards))).all(-1))

    def encode(self, encoder: Encoder) -> None:
        kind = EXACTLY_ONE if len(self.cells) == encoder.values else AT_MOST_ONE
        firsts = [encoder.candidate(cell, 1) for cell in self.cells]
        for offset in range(encoder.values):
            encoder.group(kind, [first + offset for first in firsts])


@dataclasses.dataclass(frozen=True)
class Sum(_OnCells):
    """The cells' values add up to `equals`. With `distinct`, they also all differ."""

    equals: int
    distinct: bool = False

    key = "sum"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.distinct, bool | np.bool_):
            raise InputError(f"distinct must be true or false, got {self.distinct!r:.60}")
        vars(self).update(equals=_integer(self.equals, "equals"), distinct=bool(self.distinct))

    def holds(self, boards: np.ndarray) -> np.ndarray:
        adds_up = self._values(boards).sum(-1) == self.equals
        return adds_up & AllDifferent(self.cells).holds(boards) if self.distinct else adds_up

    def encode(self, encoder: Encoder) -> None:
        if not len(self.cells) <= self.equals <= len(self.cells) * encoder.values:
            return encoder.forbid_all()
        sets = _sets(len(self.cells), self.equals, encoder.values) if self.distinct else None
        if sets is not None:
            return self._encode_sets(encoder, sets)
        if self.distinct:
            AllDifferent(self.cells).encode(encoder)
        self._encode_partial_sums(encoder)

    def _encode_sets(self, encoder: Encoder, sets: tuple[frozenset[int], ...]) -> None:
        """Each value is in exactly one of the cells, or else the chosen set lacks it."""
        if not sets:
            return encoder.forbid_all()
        chosen = encoder.choice(len(sets)) if len(sets) > 1 else []
        for value in range(1, encoder.values + 1):
            places = [encoder.candidate(cell, value) for cell in self.cells]
            if any(value in each for each in sets):
                lacking = [c for c, each in zip(chosen, sets, strict=False) if value not in each]
                encoder.group(EXACTLY_ONE, places + lacking)
            else:
                encoder.forbid(places)

    def _encode_partial_sums(self, encoder: Encoder) -> None:
        count, most = len(self.cells), encoder.values
        totals = [
            range(
                max(n, self.equals - (count - n) * most), min(n * most, self.equals - count + n) + 1
            )
            for n in range(count + 1)
        ]
        encoder.require_room(4 * most * sum(map(len, totals)))
        layers = (
            [(s, v, s + v) for s in befores for v in range(1, most + 1) if s + v in afters]
            for befores, afters in itertools.pairwise(totals)
        )
        _encode_steps(encoder, self.cells, layers)


@dataclasses.dataclass(frozen=True)
class Less(_OnCells):
    """The first of two cells has the smaller value."""

    key = "less"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.cells) != 2:
            raise InputError(f"less takes two cells, got {list(self.cells)!r:.60}")

    def holds(self, boards: np.ndarray) -> np.ndarray:
        return boards[..., self.cells[0]] < boards[..., self.cells[1]]

    def encode(self, encoder: Encoder) -> None:
        """For no value is the first cell at least that, and the second at most that."""
        low, high = (encoder.candidate(cell, 1) for cell in self.cells)
        for at in range(encoder.values):
            encoder.group(
                AT_MOST_ONE, [*range(low + at, low + encoder.values), *range(high, high + at + 1)]
            )


@dataclasses.dataclass(frozen=True)
class Table(_OnCells):
    """The cells' values, in order, are one of the rows of `allowed`."""

    allowed: Sequence[Sequence[int]]

    key = "table"

    def __post_init__(self) -> None:
        super().__post_init__()
        given, width = _items(self.allowed, "allowed"), len(self.cells)
        if len(given) * width > MAX_TABLE_ENTRIES:
            raise InputError(
                f"a table has at most {MAX_TABLE_ENTRIES:,} entries, got {len(given) * width:,}"
            )
        rows = tuple(_integers(row, "a row of allowed") for row in given)
        if (odd := next((row for row in rows if len(row) != width), None)) is not None:
            raise InputError(f"the table has {width} cells, but the row {list(odd)!r:.60}")
        vars(self).update(allowed=rows)

    def require_within(self, cells: int, values: int) -> None:
        super().require_within(cells, values)
        _require_within({value for row in self.allowed for value in row}, 1, values, "value")

    def holds(self, boards: np.ndarray) -> np.ndarray:
        allowed, found = set(self.allowed), self._values(boards)
        rows = found.reshape(int(np.prod(found.shape[:-1])), len(self.cells)).tolist()
        return np.array([tuple(row) in allowed for row in rows], bool).reshape(found.shape[:-1])

    def encode(self, encoder: Encoder) -> None:
        rows = list(dict.fromkeys(self.allowed))
        if not rows:
            return encoder.forbid_all()
        is_free = len(rows) == 1 or len(self.cells) == 1  # Each cell's own values say it all.
        chosen = [] if is_free else encoder.choice(len(rows))
        for cell, column in zip(self.cells, zip(*rows, strict=True), strict=True):
            _tie(encoder, cell, column, chosen)


@dataclasses.dataclass(frozen=True)
class _OnCandidates(Rule):
    candidates: Sequence[Sequence[int]]

    kind: ClassVar[int]

    def __post_init__(self) -> None:
        pairs = _pairs(self.candidates, self.key)
        if self.kind & AT_MOST_ONE and len(set(pairs)) < len(pairs):
            repeated = collections.Counter(pairs).most_common(1)[0][0]
            raise InputError(f"{self.key} names {list(repeated)} twice")
        vars(self).update(candidates=tuple(dict.fromkeys(pairs)))

    def require_within(self, cells: int, values: int) -> None:
        _require_within([cell for cell, _ in self.candidates], 0, cells - 1, "cell")
        _require_within([value for _, value in self.candidates], 1, values, "value")

    def holds(self, boards: np.ndarray) -> np.ndarray:
        cells, values = np.array(self.candidates, int).reshape(-1, 2).T
        chosen = (boards[..., cells] == values).sum(-1)
        return {AT_MOST_ONE: chosen <= 1, AT_LEAST_ONE: chosen >= 1, EXACTLY_ONE: chosen == 1}[
            self.kind
        ]

    def encode(self, encoder: Encoder) -> None:
        encoder.group(self.kind, [encoder.candidate(*pair) for pair in self.candidates])


class ExactlyOne(_OnCandidates):
    """Exactly one of the `(cell, value)` pairs is on the board."""

    key, kind = "exactly_one", EXACTLY_ONE


class AtMostOne(_OnCandidates):
    """At most one of the `(cell, value)` pairs is on the board."""

    key, kind = "at_most_one", AT_MOST_ONE


class AtLeastOne(_OnCandidates):
    """At least one of the `(cell, value)` pairs is on the board, as in a clause."""

    key, kind = "at_least_one", AT_LEAST_ONE


@dataclasses.dataclass(frozen=True)
class WeightedSum(Rule):
    """The weights of the `(cell, value)` pairs on the board add up to within the bounds given."""

    candidates: Sequence[Sequence[int]]
    weights: Sequence[int]
    at_least: int | None = None
    at_most: int | None = None

    key = "weighted_sum"

    def __post_init__(self) -> None:
        pairs, weights = _pairs(self.candidates, self.key), _integers(self.weights, "weights")
        if len(weights) != len(pairs):
            raise InputError(f"there are {len(pairs)} pairs, but {len(weights)} weights")
        _require_within(weights, -MAX_WEIGHT, MAX_WEIGHT, "weight")
        given = {name: getattr(self, name) for name in ("at_least", "at_most")}
        if not (bounds := {name: _integer(n, name) for name, n in given.items() if n is not None}):
            raise InputError("it needs at_least, at_most or both")
        vars(self).update(bounds, candidates=tuple(pairs), weights=weights)

    def require_within(self, cells: int, values: int) -> None:
        AtLeastOne(self.candidates).require_within(cells, values)

    def holds(self, boards: np.ndarray) -> np.ndarray:
        cells, values = np.array(self.candidates, int).reshape(-1, 2).T
        total = (boards[..., cells] == values) @ np.array(self.weights, np.int64)
        least, most = self.bounds
        return (least <= total) & (total <= most)

    def encode(self, encoder: Encoder) -> None:
        added: dict[int, list[int]] = collections.defaultdict(lambda: [0] * encoder.values)
        for (cell, value), weight in zip(self.candidates, self.weights, strict=True):
            added[cell][value - 1] += weight
        layers, (least, most), totals = [], self.bounds, {0}
        lowest, highest = (sum(map(extreme, added.values())) for extreme in (min, max))
        room = 0
        for weights in added.values():
            lowest, highest = lowest - min(weights), highest - max(weights)  # Of the cells to come.
            encoder.require_room(room := room + 4 * len(totals) * len(weights))
            steps = [(s, v, s + w) for s in sorted(totals) for v, w in enumerate(weights, 1)]
            steps = [step for step in steps if least - highest <= step[2] <= most - lowest]
            # The totals that end within the bounds, whatever follows, all count as one of them.
            safe = {after for *_, after in steps if least - lowest <= after <= most - highest}
            merged = dict.fromkeys(safe, min(safe, default=0))
            layers.append([(s, v, merged.get(after, after)) for s, v, after in steps])
            totals = {after for *_, after in layers[-1]}
        if not any(least <= total <= most for total in totals):
            return encoder.forbid_all()
        for at in reversed(range(len(layers))):  # Drops the steps that lead nowhere.
            layers[at] = [step for step in layers[at] if step[2] in totals]
            totals = {before for before, *_ in layers[at]}
        _encode_steps(encoder, list(added), layers)

    @property
    def bounds(self) -> tuple[int, int]:
        """The least and the most. A missing or huge bound becomes one that no sum passes."""
        far = MAX_WEIGHT * len(self.weights) + 1
        least = -far if self.at_least is None else min(max(self.at_least, -far), far)
        return least, far if self.at_most is None else min(max(self.at_most, -far), far)


RULES = (AllDifferent, Sum, Less, Table, ExactlyOne, AtMostOne, AtLeastOne, WeightedSum)


def problem_of(cells: int, values: int, rules: Iterable[Rule]) -> Problem:
    """Describes a problem by any rules. An error names a rule by its number, counted from 1.

    >>> problem_of(cells=3, values=4, rules=[Sum([0, 1], equals=5), Less([1, 2])]).cells
    3

    Args:
      cells: How many cells a board has.
      values: How many values a cell may take, at most 32.
      rules: The rules, which the problem keeps, so that answers can be checked against them.
    """
    (cells, values), stated = sizes(cells, values), tuple(_items(rules, "rules"))
    encoder, is_plain = Encoder(cells, values), all(type(r) is AllDifferent for r in stated)
    for number, rule in enumerate(stated, 1):
        if not isinstance(rule, Rule):
            raise InputError(f"rule {number} must be a Rule, such as Sum, got {rule!r:.60}")
        try:
            rule.require_within(cells, values)
            if values > 1 and not is_plain:
                rule.encode(encoder)
        except InputError as error:
            raise InputError(f"rule {number} ({rule.key}): {error}") from None
    if is_plain:
        groups = [rule.cells for rule in stated if isinstance(rule, AllDifferent)]
        encoder.require_room(len(groups) * max(map(len, groups), default=0))
        encoder.require_room(sum(len(group) ** 2 for group in groups))  # The pairs that differ.
        return Problem(all_different(cells, values, groups).groups, cells, values, rules=stated)
    if values == 1 and not all(rule.holds(np.ones(cells, int)) for rule in stated):
        encoder.forbid_all()  # There is one board, and no room in a hidden cell for a choice.
    return Problem(encoder.links(), cells, values, encoder.hidden, stated)


def all_hold(rules: Sequence[Rule], boards: np.ndarray) -> np.ndarray:
    """Returns whether each of the full boards `[..., cell]` obeys every rule."""
    if boards.size == boards.shape[-1]:  # One board's clauses take less time without NumPy.
        pairs = set(enumerate(boards.ravel().tolist()))
        rules = [r for r in rules if type(r) is not AtLeastOne or pairs.isdisjoint(r.candidates)]
    verdicts = (rule.holds(boards) for rule in rules)
    return functools.reduce(np.logical_and, verdicts, np.ones(boards.shape[:-1], bool))


def rules_of(problem: Problem) -> tuple[Rule, ...]:
    """Returns a problem's rules as they were stated, or else its groups of cells that differ."""
    if problem.rules:
        return problem.rules
    if not problem.is_all_different or problem.groups.ndim > 2:
        raise InputError("this problem has only its groups, and not the rules that they came from")
    groups = ([cell for cell in group if cell >= 0] for group in problem.groups.tolist())
    return tuple(AllDifferent(group) for group in groups if group)


def _encode_steps(encoder: Encoder, cells: Sequence[int], layers: Iterable[list[Step]]) -> None:
    """Each cell chooses a step from one partial sum to the next, where the last step arrived."""
    arrivals: dict[int, list[int]] = {}
    for cell, steps in zip(cells, layers, strict=True):
        befores, values, afters = zip(*steps, strict=True)
        chosen = encoder.choice(len(steps))
        _tie(encoder, cell, values, chosen)
        departures = _by_key(befores, chosen)
        for total in departures if len(departures) > 1 else ():
            _, is_missed = encoder.choice(2)
            encoder.group(EXACTLY_ONE, [is_missed, *arrivals[total]])
            encoder.group(EXACTLY_ONE, [is_missed, *departures[total]])
        arrivals = _by_key(afters, chosen)


def _tie(encoder: Encoder, cell: int, column: Sequence[int], chosen: list[int]) -> None:
    """For each value, either the cell has another one, or the chosen option has this one."""
    own = {value: encoder.candidate(cell, value) for value in range(1, encoder.values + 1)}
    used = sorted(set(column))
    encoder.forbid(own[value] for value in own.keys() - used)
    for value, options in _by_key(column, chosen).items() if len(used) > 1 else ():
        encoder.group(EXACTLY_ONE, [own[other] for other in used if other != value] + options)


def _by_key(keys: Sequence[int], candidates: list[int]) -> dict[int, list[int]]:
    found = collections.defaultdict(list)
    for key, candidate in zip(keys, candidates, strict=False):
        found[key].append(candidate)
    return found


@functools.lru_cache(maxsize=2**16)
def _sets(size: int, total: int, most: int) -> tuple[frozenset[int], ...] | None:
    """Returns the sets of `size` values up to `most` with that total, or None if they are many."""
    least = size * (size + 1) // 2
    if size > most or not least <= total <= least + size * (most - size):
        return ()
    if not size:
        return (frozenset(),)
    without, within = _sets(size, total, most - 1), _sets(size - 1, total - most, most - 1)
    if without is None or within is None or len(without) + len(within) > MOST_SETS:
        return None
    return (*without, *(each | {most} for each in within))


def _pairs(given: Any, key: str) -> list[tuple[int, ...]]:
    pairs = [_integers(pair, f"a member of {key}") for pair in _items(given, key)]
    if (odd := next((pair for pair in pairs if len(pair) != 2), None)) is not None:
        raise InputError(f"{key} takes [cell, value] pairs, got {list(odd)!r:.60}")
    return pairs


def _items(given: Any, name: str) -> list[Any]:
    if isinstance(given, str | bytes | dict) or not np.iterable(given):
        raise InputError(f"{name} must be a list, got {given!r:.60}")
    return list(given)


def _integers(given: Any, name: str) -> tuple[int, ...]:
    return tuple(n if type(n) is int else _integer(n, name) for n in _items(given, name))


def _integer(given: Any, name: str) -> int:
    if isinstance(given, bool) or not isinstance(given, numbers.Real) or given % 1:
        raise InputError(f"{name}: expected a whole number, got {given!r:.60}")
    return int(given)  # type: ignore[call-overload]


def _require_within(given: Iterable[int], least: int, most: int, noun: str) -> None:
    if (wrong := next((n for n in given if not least <= n <= most), None)) is not None:
        raise InputError(f"a {noun} is from {least} to {most}, got {wrong}")
