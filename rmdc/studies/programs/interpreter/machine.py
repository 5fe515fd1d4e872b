"""The interpreter's step limit, its own stack, and its scopes.

An operation is a generator. It yields a tree and a scope to have them evaluated, and is sent the
value. So a program's recursion does not use Python's stack, and each node costs one step. Work on
large values costs further steps, so the limit bounds time and memory.
"""

import dataclasses
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from typing import Any

from rmdc.data_gen.programs.tree import Tree
from rmdc.errors import InputError

MOST_BITS = 14_000  # Python will not print an integer much longer.
LONGEST_STRING = 100_000
DEEPEST_VALUE = 100


class Stopped(InputError):
    """The program reached a limit, raised an error, or left the subset that can be run."""


class Budget:
    def __init__(self, steps: int) -> None:
        self.limit, self.used = steps, 0

    def spend(self, steps: int) -> None:
        self.used += max(steps, 0)
        if self.used > self.limit:
            raise Stopped(f"it reached the limit of {self.limit:,} steps")

    def read(self, value: Any, depth: int = 0) -> Any:
        """Pays for going through all of a value, and gives it back."""
        if isinstance(value, int):
            self.spend(value.bit_length() // 256)
        elif isinstance(value, str):
            self.spend(len(value) // 16)
        elif isinstance(value, Collection):
            if depth > DEEPEST_VALUE:
                raise Stopped(f"a value holds itself, or is nested over {DEEPEST_VALUE} deep")
            self.spend(len(value))
            for item in value.items() if isinstance(value, dict) else value:
                self.read(item, depth + 1)
        return value

    def metered(self, items: Iterable[Any]) -> Iterator[Any]:
        """A lazy sequence, which has no length to pay for ahead."""
        for item in items:
            self.spend(1)
            yield self.read(item)


def within_limits(value: Any) -> Any:
    if isinstance(value, int):
        require_bits(value.bit_length())
    elif isinstance(value, str):
        require_length(len(value))
    return value


def require_bits(bits: int) -> None:
    if bits > MOST_BITS:
        raise Stopped(f"an integer would pass {MOST_BITS:,} bits")


def require_length(length: int) -> None:
    if length > LONGEST_STRING:
        raise Stopped(f"a string would pass {LONGEST_STRING:,} characters")


DEEPEST_STACK = 10_000


@dataclasses.dataclass
class Scope:
    names: dict[str, Any]
    outer: "Scope | None" = None
    is_comprehension: bool = False

    def holder(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope and name not in scope.names:
            scope = scope.outer
        return scope


Work = Generator[tuple[Tree, Scope], Any, Any]


class Jump(Exception):
    """A return, break or continue, on its way to the function or loop that it leaves."""

    def __init__(self, kind: str, value: Any) -> None:
        self.kind, self.value = kind, value


def finish(work: Work, start: Callable[[Tree, Scope], Work], budget: Budget) -> Any:
    """`start` gives the generator for a tree."""
    stack = [work]
    value: Any = None
    while stack:
        try:
            asked = stack[-1].throw(value) if isinstance(value, Jump) else stack[-1].send(value)
        except StopIteration as end:
            value = end.value
            stack.pop()
        except Jump as jump:
            value = jump.with_traceback(None)
            stack.pop()
        else:
            budget.spend(1)
            if len(stack) >= DEEPEST_STACK:
                raise Stopped(f"it recursed too deeply: {DEEPEST_STACK:,} nodes were waiting")
            stack.append(start(*asked))
            value = None
    if isinstance(value, Jump):
        raise value
    return value
