"""Random choices that are the same on every machine, and in every version of Python."""

import bisect
import itertools
import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Draws:
    """The stream of choices that a text seeds. Python promises to keep only `random()` as it is."""

    def __init__(self, key: str) -> None:
        source = random.Random()
        source.seed(key, version=2)
        self.uniform = source.random

    def between(self, least: int, most: int) -> int:
        """Returns a whole number, which may be either of the bounds."""
        return least + int(self.uniform() * (most - least + 1))

    def choice(self, items: Sequence[T]) -> T:
        """Returns one of the items."""
        return items[int(self.uniform() * len(items))]

    def weighted(self, weights: Iterable[float]) -> int:
        """Returns an index, with a chance in proportion to its weight."""
        totals = list(itertools.accumulate(weights))
        return bisect.bisect(totals, self.uniform() * totals[-1], hi=len(totals) - 1)

    def shuffled(self, items: Iterable[T]) -> list[T]:
        """Returns the items in a random order."""
        return sorted(items, key=lambda _: self.uniform())
