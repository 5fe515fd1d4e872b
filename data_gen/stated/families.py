"""The families of puzzles that bring their own rules, by name, and their streams of examples."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rmdc.data_gen import SPLIT_OF_BUCKET, split_number
from rmdc.data_gen.arguments import Arguments
from rmdc.data_gen.instances import Instance
from rmdc.data_gen.stated.cages import kenken, killer
from rmdc.data_gen.stated.draws import Draws
from rmdc.data_gen.stated.fingerprints import fingerprint
from rmdc.data_gen.stated.futoshiki import futoshiki
from rmdc.data_gen.stated.kakuro import kakuro
from rmdc.data_gen.stated.queens import queens
from rmdc.data_gen.stated.sat import sat
from rmdc.errors import InputError
from rmdc.kernels.contract import whole_number

_ATTEMPTS = 1000  # A split with a tenth of the puzzles misses this often once in 10**45.


class _Kind(NamedTuple):
    make: Callable[[Draws, int], Instance]
    field: str  # What its size is called.
    default: tuple[int, int]
    limits: tuple[int, int]
    has_one_solution: bool = True


_KINDS = {
    "killer": _Kind(killer, "side", default=(9, 9), limits=(9, 9)),
    "kakuro": _Kind(kakuro, "side", default=(6, 14), limits=(5, 16)),
    "kenken": _Kind(kenken, "side", default=(4, 9), limits=(3, 9)),
    "futoshiki": _Kind(futoshiki, "side", default=(5, 9), limits=(4, 9)),
    "queens": _Kind(queens, "side", default=(6, 10), limits=(4, 32), has_one_solution=False),
    "sat": _Kind(sat, "variables", default=(20, 75), limits=(5, 150), has_one_solution=False),
}
NAMES = tuple(_KINDS)


@dataclasses.dataclass(frozen=True)
class RuleFamily:
    """One of `NAMES`, with the least and the most of its sizes."""

    kind: str
    sizes: tuple[int, int]

    @property
    def name(self) -> str:
        """The shortest name that `family_named` reads as this family."""
        kind, span = _KINDS[self.kind], "-".join(map(str, dict.fromkeys(self.sizes)))
        return self.kind if self.sizes == kind.default else f"{self.kind}:{kind.field}={span}"

    @property
    def has_one_solution(self) -> bool:
        """Whether every puzzle has exactly one solution. Each has at least one."""
        return _KINDS[self.kind].has_one_solution


def family_named(name: str) -> RuleFamily | None:
    """Reads one of `NAMES`, perhaps with a size, as in "queens:side=20"; else returns None.

    >>> family_named("kenken:side=4-6").sizes
    (4, 6)
    """
    key, _, text = name.strip().lower().partition(":")
    if key not in _KINDS or text.isidentifier():  # The latter is in a user's module, as queens.py.
        return None
    kind = _KINDS[key]
    arguments, (low, high) = Arguments(name, text, fields=[kind.field], ranges=True), kind.limits
    return RuleFamily(key, arguments.span(kind.field, kind.default, low, high))


def instances(
    family: RuleFamily, seed: int, split: str, count: int, start: int = 0
) -> Iterator[Instance]:
    """Returns puzzles with a solution each, which are made as they are asked for.

    Args:
      family: What `family_named` gave.
      seed: With the family, the split and an example's number, it decides that example.
      split: "train", "validation" or "test". No fingerprint is in two of them.
      count: How many examples to make.
      start: The number of the first one.
    """
    split_number(split)
    seed, start = whole_number("seed", seed, 0, 2**64 - 1), whole_number("start", start, 0, 2**32)
    numbers = range(start, start + whole_number("count", count, 0, 2**32 - start))
    return (_example(family, seed, split, number) for number in numbers)


def _example(family: RuleFamily, seed: int, split: str, number: int) -> Instance:
    least, most = family.sizes
    draws = Draws(f"{family.kind} {least} {most} {seed} {split} {number}")
    for _ in range(_ATTEMPTS):
        found = _KINDS[family.kind].make(draws, draws.between(least, most))
        if SPLIT_OF_BUCKET[int(fingerprint(found)) % len(SPLIT_OF_BUCKET)] == split_number(split):
            return found._replace(name=f"{family.kind}-{seed}-{split}-{number}")
    raise InputError(f"{family.name} has too few puzzles for a {split} split: try a larger size")
