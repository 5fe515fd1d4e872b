"""A CPMpy model as a problem. Importing this needs neither CPMpy nor JAX.

Each variable is a cell, in the natural order of their names. A constraint becomes the rule that
states it most directly, or else a table of what CPMpy's own evaluation allows.
"""

import collections
import contextlib
import dataclasses
import itertools
import math
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rmdc import extras
from rmdc.errors import InputError
from rmdc.kernels import rules
from rmdc.kernels.problem import MAX_VALUES, Problem
from rmdc.kernels.rules import Rule

MAX_COMBINATIONS = 2**16  # Of the variables of one constraint that becomes a table.
MAX_ALL_COMBINATIONS = 2**21  # CPMpy evaluates each, so this keeps a model to some seconds.

Pair = tuple[int, int]  # A cell and a value.
Terms = dict[int | None, Any]  # What each value of a cell adds to a sum. None has the constant.


def is_model(given: Any) -> bool:
    """Returns whether this is a CPMpy model. Whoever has one has imported CPMpy."""
    return "cpmpy" in sys.modules and isinstance(given, sys.modules["cpmpy"].Model)


def from_cpmpy(model: Any) -> Problem:
    """Returns the problem of a `cpmpy.Model`, whose `variables` turn a board into its values.

    Raises:
      InputError: If the model has an objective, a variable with more than 32 values, or a
        constraint that no rule states and that is too large for a table.
    """
    extras.require("cpmpy", "cpmpy")
    if not is_model(model):
        raise InputError(f"expected a cpmpy.Model, got a {type(model).__name__}")
    if model.objective_ is not None:
        kind = "minimize" if model.objective_is_min else "maximize"
        raise InputError(
            f"rmdc does not optimise, and the model has {kind}({_shown(model.objective_)}); "
            "state a bound on it as a constraint"
        )
    try:
        variables = Variables(list(model.constraints))
        with variables.borrowed():
            stated = list(_Translator(variables).rules_for(variables.constraints))
    except RecursionError:
        raise InputError("an expression of the model is nested too deeply") from None
    problem = rules.problem_of(len(variables.names), variables.values, stated)
    return dataclasses.replace(problem, variables=variables)


class Variables:
    """The variables of some constraints. A cell's value 1 stands for its entry of `lowest`."""

    def __init__(self, constraints: list[Any]) -> None:
        self.constraints, self.by_name = constraints, dict[str, list[Any]]()
        for variable in _variables_in(constraints):  # CPMpy knows a variable by its name.
            self.by_name.setdefault(variable.name, []).append(variable)
        if not self.by_name:
            raise InputError("the model has no variables")
        self.names = sorted(self.by_name, key=_naturally)
        self.bounds = [self._bounds(name) for name in self.names]
        self.values = max(high - low + 1 for low, high in self.bounds)
        lows, highs = zip(*self.bounds, strict=True)
        is_shared = max(highs) - min(lows) < self.values
        self.lowest = [min(lows)] * len(lows) if is_shared else list(lows)

    def of(self, board: np.ndarray) -> dict[str, int | bool]:
        """Returns each variable's value on a full board."""
        return {
            name: (bool if self.by_name[name][0].is_bool() else int)(value - 1 + low)
            for name, value, low in zip(self.names, board.tolist(), self.lowest, strict=True)
        }

    def board(self, values: dict[str, Any]) -> np.ndarray | None:
        """Returns the board with those values, or None if one is missing or fits no cell."""
        try:
            given = [float(values[name]) for name in self.names]
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        board = np.array(given) - self.lowest + 1
        return board.astype(np.uint8) if np.isin(board, range(1, self.values + 1)).all() else None

    def assign(self, board: np.ndarray | None) -> None:
        """Leaves a board in the variables, as CPMpy's solvers do. None clears them."""
        values = {} if board is None else self.of(board)
        for name in self.names:
            self.set(name, values.get(name))

    def set(self, name: str, value: int | None) -> None:
        for variable in self.by_name[name]:
            variable._value = value  # This is how each of CPMpy's solver interfaces does it.

    def holds(self, boards: np.ndarray) -> np.ndarray:
        """Returns whether CPMpy finds that each full board `[..., cell]` satisfies the model."""
        from cpmpy.expressions.utils import argval, flatlist

        def is_satisfied(board: np.ndarray) -> bool:
            values = zip(board.astype(int) - 1 + self.lowest, self.bounds, strict=True)
            self.assign(board)
            is_within = all(low <= value <= high for value, (low, high) in values)
            return is_within and all(map(argval, flatlist(self.constraints)))

        with self.borrowed():
            verdicts = [is_satisfied(board) for board in boards.reshape(-1, len(self.names))]
        return np.array(verdicts, bool).reshape(boards.shape[:-1])

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Gives the variables their values back afterwards."""
        before = {name: self.by_name[name][0].value() for name in self.names}
        try:
            yield
        finally:
            for name, value in before.items():
                self.set(name, value)

    def _bounds(self, name: str) -> tuple[int, int]:
        (low, high), *others = {(int(each.lb), int(each.ub)) for each in self.by_name[name]}
        if others:
            raise InputError(f"two variables are named {name}, and their domains differ")
        if high - low >= MAX_VALUES:
            raise InputError(f"{name} goes from {low} to {high}; the limit is {MAX_VALUES} values")
        return low, high


class _Translator:
    """Turns constraints into rules. Each method for one kind returns None if it does not apply."""

    def __init__(self, variables: Variables) -> None:
        self.variables, self.combinations = variables, 0
        self.cell_of = {name: cell for cell, name in enumerate(variables.names)}
        self.domains = [
            range(low - lowest + 1, high - lowest + 2)
            for (low, high), lowest in zip(variables.bounds, variables.lowest, strict=True)
        ]

    def rules_for(self, constraints: list[Any]) -> Iterator[Rule]:
        for cell, domain in enumerate(self.domains):
            if len(domain) < self.variables.values:
                yield rules.Table([cell], [[value] for value in domain])
        yield from self._stated(constraints)

    def _stated(self, constraint: Any) -> Iterator[Rule]:
        if isinstance(constraint, list | tuple | np.ndarray) or _name(constraint) == "and":
            parts = constraint.args if _name(constraint) == "and" else constraint
            yield from (rule for part in parts for rule in self._stated(part))
            return
        if type(constraint).__name__ == "DirectConstraint":
            raise InputError(f"DirectConstraint {constraint.name} is for one solver alone")
        ways = (self._clause, self._different, self._table, self._comparison, self._listed)
        for way in ways:
            if (found := way(constraint)) is not None:
                yield from found
                return
        parts = constraint.decompose() if hasattr(constraint, "decompose") else None
        if parts is not None and all(each.name in self.cell_of for each in _variables_in(parts)):
            with contextlib.suppress(InputError):  # The message should name what the user wrote.
                yield from list(self._stated(parts))
                return
        count = math.prod(len(self.domains[cell]) for cell in self._scope(constraint))
        raise InputError(
            f"{_kinds(constraint)} is not supported over so many variables: {_shown(constraint)} "
            f"has {count:,} combinations of values, and a table takes {MAX_COMBINATIONS:,}"
        )

    def _clause(self, constraint: Any) -> list[Rule] | None:
        if (pairs := self._literals(constraint, True)) is None:
            return None
        if len(cells := self._scope(constraint)) == 1 and self.variables.values > 2:
            return [rules.Table(cells, [[value] for _, value in pairs])]
        return [rules.AtLeastOne(pairs)]

    def _literals(self, expression: Any, wanted: bool) -> list[Pair] | None:
        """Returns the candidates, any one of which gives the expression that truth value."""
        if (unary := self._unary(expression)) is not None:
            return [pair for pair, value in unary.items() if bool(value) == wanted]
        signs = {
            ("or", True): itertools.repeat(True),
            ("and", False): itertools.repeat(False),
            ("->", True): (False, True),
            ("not", wanted): (not wanted,),
        }.get((_name(expression), wanted))
        parts = list(map(self._literals, expression.args, signs)) if signs else [None]
        return None if None in parts else [pair for part in parts for pair in part or ()]

    def _different(self, constraint: Any) -> list[Rule] | None:
        name = _name(constraint)
        if name not in ("alldifferent", "!=") and not name.startswith("alldifferent_except"):
            return None
        members, excepted = constraint.args if "except" in name else (constraint.args, ())
        cells = self._plain(members)
        if cells is not None and not len(excepted) and self._are_aligned(cells):
            return [rules.AllDifferent(cells)]
        places = collections.defaultdict(list)
        for member in members:
            if (unary := self._unary(member)) is None:
                return None
            for pair, value in unary.items():
                places[value].append(pair)
        groups = [pairs for value, pairs in places.items() if value not in excepted]
        if any(len(set(pairs)) < len(pairs) for pairs in groups):
            return None
        is_complete = len(places) == len(members) and not len(excepted)
        kind = rules.ExactlyOne if is_complete else rules.AtMostOne
        return [kind(pairs) for pairs in groups if len(pairs) > 1 or is_complete]

    def _table(self, constraint: Any) -> list[Rule] | None:
        if _name(constraint) != "table" or (cells := self._plain(constraint.args[0])) is None:
            return None
        rows = np.asarray(constraint.args[1]) - [self.variables.lowest[cell] - 1 for cell in cells]
        return [rules.Table(cells, rows[((rows >= 1) & (rows <= self.variables.values)).all(-1)])]

    def _comparison(self, constraint: Any) -> list[Rule] | None:
        bounds = {"==": (0, 0), "<=": (None, 0), "<": (None, -1), ">=": (0, None), ">": (1, None)}
        if (name := _name(constraint)) not in bounds:
            return None
        cells = self._plain(constraint.args)
        if name in ("<", ">") and cells is not None and self._are_aligned(cells):
            return [rules.Less(cells if name == "<" else cells[::-1])]
        terms: Terms = collections.defaultdict(int)
        if not all(map(self._add, constraint.args, (1, -1), (terms, terms))):
            return None
        constant = terms.pop(None, 0) + sum(min(each) for c, each in terms.items() if c is not None)
        least, most = (None if bound is None else bound - constant for bound in bounds[name])
        weights = {
            (cell, value): weight - min(each)
            for cell, each in terms.items()
            if cell is not None
            for value, weight in zip(self.domains[cell], each, strict=True)
            if weight > min(each)
        }
        return [self._sum(weights, least, most)]

    def _sum(self, weights: dict[Pair, int], least: int | None, most: int | None) -> Rule:
        """Returns the simplest rule for positive weights."""
        simple = {(1, 1): rules.ExactlyOne, (None, 1): rules.AtMostOne, (1, None): rules.AtLeastOne}
        if set(weights.values()) <= {1} and (least, most) in simple:
            return simple[least, most](list(weights))
        cells = list(dict.fromkeys(cell for cell, _ in weights))
        plain = {(c, value): at for c in cells for at, value in enumerate(self.domains[c]) if at}
        if cells and weights == plain and least is not None and least == most:
            return rules.Sum(cells, least + sum(self.domains[cell][0] for cell in cells))
        return rules.WeightedSum(list(weights), list(weights.values()), least, most)

    def _add(self, expression: Any, factor: int, terms: Terms) -> bool:
        """Adds a multiple of the expression, if it is a sum of terms with one variable each."""
        name = _name(expression)
        arguments: Any = expression.args if name else None
        if name == "count" and not self._scope(arguments[1]):
            name, arguments = "sum", [each == arguments[1] for each in arguments[0]]
        if name == "mul" and isinstance(arguments[0], int):
            name, arguments = "wsum", ([arguments[0]], [arguments[1]])
        if name in ("sum", "wsum", "sub", "-"):
            signs = {"sum": [1] * len(arguments), "sub": [1, -1], "-": [-1]}
            weights, parts = arguments if name == "wsum" else (signs[name], arguments)
            pairs = zip(parts, weights, strict=True)
            return all(w == int(w) and self._add(each, factor * int(w), terms) for each, w in pairs)
        unary = self._unary(expression)
        if unary is None or any(value != int(value) for value in unary.values()):
            return False
        added = np.array([factor * int(value) for value in unary.values()], object)
        cell = next(iter(self._scope(expression)), None)
        terms[cell] += added[0] if cell is None else added
        return True

    def _listed(self, constraint: Any) -> list[Rule] | None:
        """Tries every combination, and states the allowed ones or, if those are most, the rest."""
        cells = self._scope(constraint)
        domains = [self.domains[cell] for cell in cells]
        if (count := math.prod(map(len, domains))) > MAX_COMBINATIONS:
            return None
        self.combinations += count
        if self.combinations > MAX_ALL_COMBINATIONS:
            raise InputError(
                f"with {_kinds(constraint)}, in {_shown(constraint)}, the model's tables have more "
                f"than {MAX_ALL_COMBINATIONS:,} combinations of values"
            )
        rows: dict[bool, list[tuple[int, ...]]] = {True: [], False: []}
        for row in itertools.product(*domains):
            rows[bool(self._value(constraint, cells, row))].append(row)
        if len(rows[False]) * 3 > len(rows[True]):
            return [rules.Table(cells, rows[True])]
        if len(cells) == 2:
            return [rules.AtMostOne(list(zip(cells, row, strict=True))) for row in rows[False]]
        return [
            rules.AtLeastOne(
                [
                    (c, v)
                    for c, own in zip(cells, row, strict=True)
                    for v in self.domains[c]
                    if v != own
                ]
            )
            for row in rows[False]
        ]

    def _unary(self, expression: Any) -> dict[Pair, Any] | None:
        """Returns its value under each candidate of its one variable. A constant takes cell 0's."""
        from cpmpy.exceptions import IncompleteFunctionError

        if len(cells := self._scope(expression) or [0]) > 1:
            return None
        try:
            return {
                (cells[0], v): self._value(expression, cells, [v]) for v in self.domains[cells[0]]
            }
        except IncompleteFunctionError:  # As of a division by zero, which its comparison decides.
            return None

    def _value(self, expression: Any, cells: Sequence[int], row: Sequence[int]) -> Any:
        from cpmpy.expressions.utils import argval

        for cell, value in zip(cells, row, strict=True):
            self.variables.set(self.variables.names[cell], value - 1 + self.variables.lowest[cell])
        return argval(expression)

    def _scope(self, expression: Any) -> list[int]:
        return sorted({self.cell_of[each.name] for each in _variables_in(expression)})

    def _plain(self, members: Any) -> list[int] | None:
        """Returns the members' cells, if they are different variables and nothing more."""
        are_plain = all(_is_variable(each) and not hasattr(each, "_bv") for each in members)
        cells = [self.cell_of[each.name] for each in members] if are_plain else []
        return cells if len(set(cells)) == len(members) else None

    def _are_aligned(self, cells: list[int]) -> bool:
        return len({self.variables.lowest[cell] for cell in cells}) < 2


def _is_variable(given: Any) -> bool:
    return isinstance(given, sys.modules["cpmpy.expressions.variables"]._NumVarImpl)


def _name(expression: Any) -> str:
    """Returns the name of an operator or a constraint, and nothing for a variable or a number."""
    return "" if _is_variable(expression) else getattr(expression, "name", "")


def _parts(given: Any) -> Iterator[Any]:
    """Yields every expression in it. CPMpy's own walk drops variables that share a name."""
    waiting, seen = [given], set()
    while waiting:
        if isinstance(item := waiting.pop(), np.ndarray):
            waiting += item.ravel().tolist() if item.dtype == object else ()
        elif isinstance(item, list | tuple):
            waiting += item
        elif hasattr(item, "is_bool") and id(item) not in seen:
            seen.add(id(item))
            yield getattr(item, "_bv", item)  # A negated Boolean is a view of its variable.
            waiting += () if _is_variable(item) else item.args


def _variables_in(given: Any) -> Iterator[Any]:
    return filter(_is_variable, _parts(given))


def _kinds(constraint: Any) -> str:
    """Names the global constraints and functions in it, or else its own operator."""
    found = [type(each).__name__ for each in _parts(constraint) if hasattr(each, "decompose")]
    return " with ".join(dict.fromkeys(found)) or f"`{constraint.name}`"


def _naturally(name: str) -> list[Any]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", name))]


def _shown(expression: Any) -> str:
    text = " ".join(str(expression).split())
    return text if len(text) <= 80 else f"{text[:74]} [...]"
