"""Where Ruby's values behave otherwise than Python's, and its methods that can be run."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

from rmdc.studies.programs.interpreter.machine import Stopped, within_limits
from rmdc.studies.programs.interpreter.python_values import PythonValues

_NUMBERS = (int, float)
_ORDER = ("<", "<=", ">", ">=")


@dataclasses.dataclass(frozen=True)
class Range:
    """Not a `range`, which equals any other with the same items."""

    first: int
    last: int
    sign: str

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.first, self.last + (self.sign == "..")))


class RubyValues(PythonValues):
    is_ruby = True

    def is_true(self, value: Any) -> bool:
        return value is not None and value is not False

    def integer(self, literal: str) -> int:
        is_octal = literal[:1] == "0" and literal.replace("_", "").isdigit()
        return within_limits(int(literal, 8 if is_octal else 0))

    def unary(self, sign: str, value: Any) -> Any:
        if sign != "not" and type(value) not in _NUMBERS:
            raise _outside(sign, value)
        return super().unary(sign, value)

    def binary(self, sign: str, left: Any, right: Any) -> Any:
        if sign in ("==", "!="):
            return _equal(self.budget.read(left), self.budget.read(right)) == (sign == "==")
        if sign not in _ORDER:
            sign = sign.removesuffix("=")  # `a += b` makes a new value.
        kinds = type(left), type(right)
        if sign == "<<" and kinds[0] is list:
            left.append(right)
            return left
        if kinds == (int, int) and not (sign == "**" and right < 0):  # That is a Rational.
            return super().binary("//" if sign == "/" else sign, left, right)
        if (
            kinds in ((int, float), (float, int), (float, float))
            or (sign == "+" and kinds == (list, list))
            or (sign in ("+", *_ORDER) and kinds == (str, str))
            or (sign == "*" and kinds in ((str, int), (list, int)) and right >= 0)
        ):
            return super().binary(sign, left, right)
        raise _outside(sign, left, right)

    def item(self, container: Any, key: Any) -> Any:
        if type(container) is dict and type(key) in (int, str):
            return container.get(key)
        if type(container) in (list, str) and type(key) is int:
            return container[key] if -len(container) <= key < len(container) else None
        raise _outside("[]", container, key)

    def set_item(self, container: Any, key: Any, value: Any) -> None:
        self.item(container, key)  # The same kinds of key.
        if type(container) is list and key >= len(container):
            self.budget.spend(key - len(container))
            container += [None] * (key + 1 - len(container))
        container[key] = value

    def unpack(self, value: Any, count: int) -> list[Any]:
        return [*(value[:count] if type(value) is list else [value]), *[None] * count][:count]

    def text(self, value: Any, suffix: str | None = None) -> str:
        if value is None or type(value) is bool:
            return "" if value is None else str(value).lower()
        if type(value) in (int, str) or (type(value) is float and 1e-4 <= abs(value) < 1e15):
            return str(value)
        raise _outside("to_s", value)

    def function(self, name: str) -> Callable[..., Any]:
        raise Stopped(f"{name!r:.60} has no value here")

    def send(self, owner: Any, name: str, args: list[Any], block: Callable[..., Any] | None) -> Any:
        if block:
            return self._iterate(owner, name, args, block)
        is_list, is_text = type(owner) is list, type(owner) is str
        match name, args:
            case "nil?", []:
                return owner is None
            case "to_s", []:
                return self.text(owner)
            case "abs" | "to_i" | "to_f" | "zero?", [] if type(owner) in _NUMBERS:
                of_number: dict[str, Any] = {"abs": abs, "to_i": int, "to_f": float}
                return owner == 0 if name == "zero?" else of_number[name](owner)
            case "even?" | "odd?", [] if type(owner) is int:
                return owner % 2 == (name == "odd?")
            case "length" | "size" | "empty?", [] if type(owner) in (list, str, dict):
                return not owner if name == "empty?" else len(owner)
            case "first" | "last", [] if is_list:
                return self.item(owner, 0 if name == "first" else -1)
            case "push", _ if is_list:
                owner.extend(args)
                return owner
            case "pop", [] if is_list:
                return owner.pop() if owner else None
            case "reverse", [] if is_list or is_text:
                return self.budget.read(owner)[::-1]
            case "chars", [] if is_text:
                return list(self.budget.metered(owner))
            case "include?", [wanted] if is_list:
                return any(self.binary("==", item, wanted) for item in self.budget.metered(owner))
            case "key?", [key] if type(owner) is dict and type(key) in (int, str):
                return key in owner
            case "join", [] | [str()] if is_list:
                return super().method("".join(args), "join")(
                    self.budget.metered(map(self.text, owner))
                )
            case "to_a", [] if type(owner) in (list, Range):
                return owner if is_list else list(self.budget.metered(owner))
            case "sum" | "min" | "max" | "sort", [] if type(owner) in (list, Range):
                return _reduced(name, list(self.budget.metered(owner)))
        raise _outside(name, owner, *args)

    def _iterate(self, owner: Any, name: str, args: list[Any], block: Callable[..., Any]) -> Any:
        items: Any = owner
        match name, args:
            case "times", [] if type(owner) is int:
                name, items, args = "each", range(owner), []
            case "upto" | "downto", [last] if type(owner) is type(last) is int:
                step = 1 if name == "upto" else -1
                name, items, args = "each", range(owner, last + step, step), []
            case _ if type(owner) not in (list, Range):
                raise _outside(name, owner, *args)
        match name, args:
            case "each" | "each_with_index", []:
                for place, item in enumerate(items):
                    block(item) if name == "each" else block(item, place)
                return owner
            case "map", []:
                return [block(item) for item in items]
            case "select" | "reject", []:
                return [item for item in items if self.is_true(block(item)) == (name == "select")]
            case "any?" | "all?", []:
                return (any if name == "any?" else all)(self.is_true(block(item)) for item in items)
            case "inject" | "reduce", [] | [_]:
                rest = iter(items)
                return functools.reduce(block, rest, args[0] if args else next(rest, None))
        raise _outside(name, owner, *args)


def _reduced(name: str, items: list[Any]) -> Any:
    """Not on floats, which Ruby sums with a correction."""
    kinds = set(map(type, items))
    if not (kinds <= {int} or (kinds == {str} and name != "sum")):
        raise Stopped(f"{name} takes only integers, or strings to order")
    if name in ("min", "max"):
        return (min if name == "min" else max)(items, default=None)
    return within_limits(sum(items)) if name == "sum" else sorted(items)


def _equal(left: Any, right: Any) -> bool:
    """In Ruby, true is not 1."""
    if type(left) is type(right) is list:
        return len(left) == len(right) and all(map(_equal, left, right))
    if type(left) is type(right) is dict:
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in left)
    return (type(left) is bool) == (type(right) is bool) and left == right


def _outside(name: str, *values: Any) -> Stopped:
    kinds = " and ".join("nil" if value is None else type(value).__name__ for value in values)
    return Stopped(f"{name:.60} on {kinds} is outside the subset")
