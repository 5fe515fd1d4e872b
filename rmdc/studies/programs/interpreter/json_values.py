"""A program's arguments and result as strict JSON. What JSON cannot hold is refused by name."""

import json
import math
from collections.abc import Iterable
from typing import Any

from rmdc.errors import InputError


def parse(text: str) -> Any:
    """Reads one argument."""
    try:
        return _plain(json.loads(text, object_pairs_hook=_object))
    except InputError as error:
        raise InputError(f"the argument {text!r:.60} holds {error}") from None
    except (ValueError, RecursionError):
        raise InputError(
            f"the argument {text!r:.60} is not JSON; write as in 10, true, '\"text\"' or '[1, 2]'"
        ) from None


def dumps(value: Any) -> str:
    """Writes a result. Tuples, ranges and sorted sets become lists, and keys become text."""
    try:
        return json.dumps(_plain(value))
    except InputError as error:
        raise InputError(f"its result holds {error}") from None


def _plain(value: Any) -> Any:
    match value:
        case float() if not math.isfinite(value):
            raise _refusal(f"the number {value}")
        case None | str() | int() | float():
            return value
        case list() | tuple() | range():
            return [_plain(item) for item in value]
        case set():
            return sorted(map(_plain, value), key=_order)
        case dict():
            return _object((_key(key), _plain(item)) for key, item in value.items())
        case complex():
            raise _refusal(f"the complex number {value}")
    if isinstance(value, Iterable) and not callable(value):
        raise _refusal("a lazy sequence")
    raise _refusal("a function" if callable(value) else f"a {type(value).__name__}")


def _key(key: Any) -> str:
    if isinstance(plain := _plain(key), list):
        raise _refusal(f"a sequence as a key, {key!r:.60}")
    return plain if isinstance(plain, str) else json.dumps(plain)


def _object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise _refusal(f"two keys that are both written {json.dumps(key):.60}")
        found[key] = value
    return found


def _order(item: Any) -> tuple[str, Any]:
    return type(item).__name__, [*map(_order, item)] if isinstance(item, list) else item


def _refusal(what: str) -> InputError:
    return InputError(f"{what}, which JSON cannot express")
