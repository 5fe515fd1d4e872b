"""The arguments in a problem's name, as in "colouring:nodes=60". Importing this needs no JAX."""

import re
from collections.abc import Sequence

from rmdc.errors import InputError


class Arguments:
    """What follows the colon in `name`. Only `fields` may be given, and with `ranges` as N-M."""

    def __init__(self, name: str, text: str, fields: Sequence[str], ranges: bool = False) -> None:
        self._name = name
        self._given: dict[str, tuple[int, int]] = {}
        for argument in filter(None, text.replace(" ", "").split(",")):
            match = re.fullmatch(r"([a-z]+)=([0-9]{1,9})(?:-([0-9]{1,9}))?", argument)
            if not match or match[1] not in fields or (match[3] and not ranges):
                forms = [f"{field}={n}" for field in fields for n in ("N", "N-M")[: 1 + ranges]]
                expected = " or ".join(filter(None, [", ".join(forms[:-1]), *forms[-1:]]))
                raise InputError(f"{name}: expected {expected}, got {argument!r}")
            if match[1] in self._given:
                raise InputError(f"{name}: {match[1]} is given twice")
            self._given[match[1]] = int(match[2]), int(match[3] or match[2])

    def span(self, field: str, default: tuple[int, int], low: int, high: int) -> tuple[int, int]:
        """Returns the least and the most of a range, both of which are from `low` to `high`."""
        least, most = self._given.get(field, default)
        for value in (least, most):
            if not low <= value <= high:
                raise InputError(f"{self._name}: {field} must be from {low} to {high}, got {value}")
        if least > most:
            raise InputError(f"{self._name}: write the smaller {field} first, as {most}-{least}")
        return least, most

    def number(self, field: str, default: int, low: int, high: int) -> int:
        """Returns one number, which is from `low` to `high`."""
        return self.span(field, (default, default), low, high)[0]
