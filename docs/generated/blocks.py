"""Finds the generated blocks of the manual, and fills each with what its function returns.

A block is a function of a module in this folder that is marked `@block` and returns Markdown. A
page shows it between the lines `<!-- generated: MODULE.FUNCTION -->` and `<!-- end -->`.
"""

import functools
import importlib
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[2]

Block = Callable[[], str]

_START = re.compile(r"^<!-- generated: (\S+) -->$", re.MULTILINE)
_WHOLE = re.compile(
    rf"{_START.pattern}(?:(?!<!-- generated: ).)*?^<!-- end -->$", re.MULTILINE | re.DOTALL
)
_marked: dict[str, Block] = {}


def block(function: Block) -> Block:
    """Makes a function available to the pages, under the name `MODULE.FUNCTION`."""
    _marked[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


@functools.cache
def defined() -> dict[str, Block]:
    """Returns the blocks of every module in this folder, by name."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f".{module.name}", __package__)
    return _marked


def pages() -> list[Path]:
    """Returns the files that may show blocks."""
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def names(text: str) -> list[str]:
    """Returns the names of the blocks that a page shows."""
    return _START.findall(text)


def filled(text: str) -> str:
    """Returns a page with every block generated afresh."""
    closed = _WHOLE.findall(text)
    for name in names(text):
        if name not in defined():
            raise ValueError(f"no module of docs/generated defines the block {name}")
        if closed.count(name) != names(text).count(name):
            raise ValueError(f"the block {name} has no line <!-- end -->")

    def fresh(match: re.Match[str]) -> str:
        return f"<!-- generated: {match[1]} -->\n\n{defined()[match[1]]().strip()}\n\n<!-- end -->"

    return _WHOLE.sub(fresh, text)
