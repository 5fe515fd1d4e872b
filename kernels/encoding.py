"""Collects the groups of candidates and the hidden cells that state a problem's rules."""

from collections.abc import Iterable

import numpy as np

from rmdc.errors import InputError
from rmdc.kernels.links import AT_LEAST_ONE, EXACTLY_ONE, KINDS, NONE, PADDING, Links

MAX_LINKS = 2**22


class Encoder:
    """Groups over `cells` x `values` candidates, and over hidden cells that follow those."""

    def __init__(self, cells: int, values: int) -> None:
        self.cells, self.values, self.hidden = cells, values, 0
        self._members: list[int] = []
        self._sizes: list[int] = []
        self._kinds: list[int] = []
        self._forbidden: set[int] = set()

    def candidate(self, cell: int, value: int) -> int:
        """Returns the number of a cell's value, where values count from 1."""
        return cell * self.values + value - 1

    def require_room(self, links: int) -> None:
        """Refuses that many more links, before any time is spent on making them."""
        if len(self._members) + len(self._forbidden) + links > MAX_LINKS:
            raise InputError(f"the rules need more than {MAX_LINKS:,} members of groups in all")

    def group(self, kind: int, candidates: Iterable[int]) -> None:
        """Adds a group of different candidates."""
        members = list(candidates)
        self.require_room(len(members))
        if members:
            self._members += members
            self._sizes.append(len(members))
            self._kinds.append(kind)
        elif kind & AT_LEAST_ONE:
            self.forbid_all()

    def forbid(self, candidates: Iterable[int]) -> None:
        """Rules candidates out."""
        self._forbidden.update(candidates)

    def forbid_all(self) -> None:
        """Makes the problem one that no board solves."""
        self.forbid(range(self.values))

    def choice(self, options: int) -> list[int]:
        """Returns new hidden candidates, of which exactly one is chosen.

        More options than a cell has values are spread over several cells, each of which keeps its
        last candidate for "none of these". So every cell is as wide as the user's are.
        """
        self.require_room(2 * options + self.values)
        if options <= self.values:
            return self._cell(options)
        room = self.values - 1
        cells = (self._cell(min(room, options - at) + 1) for at in range(0, options, room))
        candidates = [candidate for cell in cells for candidate in cell[:-1]]
        self.group(EXACTLY_ONE, candidates)
        return candidates

    def links(self) -> Links:
        """Returns all the groups so far."""
        sizes, kinds = [*self._sizes, len(self._forbidden)], [*self._kinds, NONE]
        tags = np.repeat(KINDS * np.arange(len(sizes)) + kinds, sizes)
        table = np.stack([np.array([*self._members, *self._forbidden], np.int64), tags], -1)
        return Links(table if len(table) else np.full((1, 2), PADDING), len(sizes))

    def _cell(self, options: int) -> list[int]:
        first = (self.cells + self.hidden) * self.values
        self.hidden += 1
        self.forbid(range(first + options, first + self.values))
        return list(range(first, first + options))
