"""What Python's operators, built-in functions and methods do, for the subset that can be run."""

import functools
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from rmdc.studies.programs.interpreter.machine import (
    Budget,
    Stopped,
    require_bits,
    require_length,
    within_limits,
)

_ARITHMETIC = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"},
    **{"**": "pow", "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor"},
}
_BINARY = {
    **{sign: getattr(operator, f"__{name}__") for sign, name in _ARITHMETIC.items()},
    **{f"{sign}=": getattr(operator, f"i{name}") for sign, name in _ARITHMETIC.items()},
    **{"<": operator.lt, "<=": operator.le, "==": operator.eq},
    **{">": operator.gt, ">=": operator.ge, "!=": operator.ne},
}
_UNARY: dict[str, Any] = {"-": operator.neg, "+": operator.pos, "~": operator.invert}
_FUNCTIONS: tuple[Any, ...] = (
    *(abs, all, any, bin, bool, chr, dict, divmod, enumerate, filter, float, hex, int, len, list),
    *(map, max, min, ord, range, repr, reversed, round, set, sorted, str, sum, tuple, zip),
)
FUNCTIONS = {function.__name__: function for function in _FUNCTIONS}
METHODS = {
    int: "bit_length",
    str: "count endswith find index isalnum isalpha isdigit islower isspace isupper join lower "
    "lstrip partition replace rfind rpartition rsplit rstrip split splitlines startswith strip "
    "upper",
    list: "append copy count extend index insert pop remove reverse sort",
    tuple: "count index",
    dict: "copy get items keys pop setdefault update values",
    set: "add copy discard remove",
}
# These do not go through the container that they belong to.
_QUICK = {"append", "add", "discard", "get", "items", "keys", "pop", "setdefault", "values"}
# And these do not go through their arguments.
_LAZY = {"bool", "len", "enumerate", "map", "reversed", "zip", "append"}
_LAYOUT = re.compile(r"(?:!(?P<conversion>[rs]))?(?::(?P<layout>(?:(?!\d{4})[^{}])*))?")


class PythonValues:
    is_ruby = False

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def is_true(self, value: Any) -> bool:
        return bool(value)

    def integer(self, literal: str) -> int:
        return within_limits(int(literal, 0))

    def unary(self, sign: str, value: Any) -> Any:
        return not self.is_true(value) if sign == "not" else known(_UNARY, sign)(value)

    def binary(self, sign: str, left: Any, right: Any) -> Any:
        read = self.budget.read
        if sign in ("is", "is not"):
            if not any(side is None or isinstance(side, bool) for side in (left, right)):
                raise Stopped("`is` compares only with None, True and False")
            return (left is right) == (sign == "is")
        if sign in ("in", "not in"):
            container = right if isinstance(right, dict | set) else read(right)
            return (read(left) in container) == (sign == "in")
        if not (sign == "+=" and isinstance(left, list)):
            read(left)
        self._foresee(sign.removesuffix("="), left, read(right))
        return within_limits(known(_BINARY, sign)(left, right))

    def _foresee(self, sign: str, left: Any, right: Any) -> None:
        """Stops before an operator builds something far larger than its operands."""
        if sign == "%" and isinstance(left, str):
            raise Stopped("formatting with % is outside the subset")
        if isinstance(left, int) and isinstance(right, int):
            if sign in ("**", "<<") and left:
                require_bits(right * (left.bit_length() - 1) if sign == "**" else right)
        elif sign == "*":
            items, times = (right, left) if isinstance(left, int) else (left, right)
            if isinstance(times, int) and isinstance(items, str):
                require_length(len(items) * times)
            elif isinstance(times, int) and isinstance(items, list | tuple):
                self.budget.spend(len(items) * times)

    def item(self, container: Any, key: Any) -> Any:
        value = container[self.budget.read(key)]
        if isinstance(key, slice):
            self.budget.spend(len(value) // 16)
        return value

    def set_item(self, container: Any, key: Any, value: Any) -> None:
        if isinstance(key, slice):
            self.budget.spend(len(container) // 16)
            self.budget.read(value)
        container[self.budget.read(key)] = value

    def unpack(self, value: Any, count: int) -> list[Any]:
        items = list(self.budget.metered(value))
        if len(items) != count:
            raise Stopped(f"{len(items)} values cannot be unpacked into {count}")
        return items

    def text(self, value: Any, suffix: str | None) -> str:
        asked = _LAYOUT.fullmatch(suffix or "")
        if not asked:
            raise Stopped(f"the format {suffix!r:.60} is outside the subset")
        self.budget.read(value)
        if asked["conversion"]:
            value = repr(value) if asked["conversion"] == "r" else str(value)
        return format(value, asked["layout"] or "")

    def function(self, name: str) -> Callable[..., Any]:
        return functools.partial(self._apply, name, known(FUNCTIONS, name), None)

    def method(self, owner: Any, name: str) -> Callable[..., Any]:
        if name not in METHODS.get(type(owner), "").split():
            raise Stopped(f"{type(owner).__name__}.{name:.60} is outside the subset")
        return functools.partial(self._apply, name, getattr(owner, name), owner)

    def _apply(self, name: str, function: Any, owner: Any, /, *args: Any, **named: Any) -> Any:
        if name not in _QUICK:
            self.budget.read(owner)
        if name not in _LAZY:
            for value in (*args, *named.values()):
                self.budget.read(value)
        if key := named.get("key"):  # Sorting compares what the key gives.
            named["key"] = lambda item: self.budget.read(key(item))
        second = [*args[1:], *named.values(), 0][0]
        if name == "sum" and not isinstance(second, int | float):
            raise Stopped("sum adds only numbers")
        if name == "round":
            require_bits(abs(named.get("ndigits", second) or 0))
        if name == "replace":
            require_length(owner.count(args[0]) * len(args[1]))
        if name == "join":
            args = (list(args[0]), *args[1:])
            require_length(len(owner) * (len(args[0]) - 1))
        result = function(*args, **named)
        is_new_iterator = owner is None and isinstance(result, Iterator)
        return self.budget.metered(result) if is_new_iterator else within_limits(result)


def known(table: dict[str, Any], name: str) -> Any:
    if name not in table:
        raise Stopped(f"{name!r:.60} has no value here, and is not built in")
    return table[name]
