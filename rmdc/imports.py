"""Finds the user's code that a config or a flag names. Importing this needs no JAX."""

import collections
import contextlib
import functools
import importlib
import importlib.util
import inspect
import operator
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from rmdc.errors import InputError

_NAME = r"(?!__)[^\W\d]\w*"
_PATH = re.compile(rf"(__main__|{_NAME}(?:\.{_NAME})*):({_NAME}(?:\.{_NAME})*)")


def is_path(text: str) -> bool:
    """Returns whether the text has the form "module:attribute"."""
    return _PATH.fullmatch(text) is not None


def attribute(path: str, what: str = "") -> Any:
    """Returns what "module:attribute" names, without calling it.

    The working folder is searched after the installed packages, so that a user's file cannot break
    a library. If a package of the same name lacks the attribute, the user's file is taken. `what`
    precedes the path in an error.
    """
    if not (match := _PATH.fullmatch(path)):
        raise InputError(f"cannot import {what}{path!r}: write it as module:attribute")
    name, get = match[1], operator.attrgetter(match[2])
    search_working_folder()
    own_file = Path(*name.split(".")).with_suffix(".py")
    # Some standard modules act when they are imported, and none of them holds a part for rmdc.
    is_standard = name.partition(".")[0] in sys.stdlib_module_names
    try:
        if not is_standard:
            module = importlib.import_module(name)
            if hasattr(module, match[2].partition(".")[0]) or not own_file.is_file():
                return get(module)
        if own_file.is_file():
            return get(module_at(own_file.resolve()))
    except InputError:
        raise
    except Exception as error:  # The module is the user's input, whatever it raises.
        place = place_of(error, own_file)
        raise InputError(f"cannot import {what}{path!r}{place}: {error}") from None
    raise InputError(f"{path} is in Python's standard library, which has nothing for rmdc to run")


def loaded_files() -> list[str]:
    """Returns the file of every module that has been imported."""
    names = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    return [name for name in names if isinstance(name, str)]


def reached(start: Any) -> Iterator[Any]:
    """Yields an object, and the objects and names that its code leads to, without running it.

    It follows names through functions, classes, modules and tables. It does not enter rmdc, the
    standard library, or any installed package but that of `start`.
    """
    home, seen = _package_of(getattr(start, "func", start)), {}
    waiting: collections.deque[Any] = collections.deque([start])
    while waiting:
        if id(item := waiting.popleft()) in seen:
            continue
        seen[id(item)] = item
        yield item
        if isinstance(item, functools.partial):
            waiting += [item.func, *item.args, *item.keywords.values()]
        elif type(item) is dict:
            waiting += filter(callable, item.values())
        elif inspect.isfunction(item) or inspect.ismethod(item) or inspect.isclass(item):
            waiting += _named_by(item) if _is_users(item, home) else []
        elif _is_users(type(item), home):
            waiting.append(type(item))


def _named_by(item: Any) -> list[Any]:
    if inspect.isclass(item):
        members = (getattr(each, "__func__", each) for each in vars(item).values())
        return [*item.__bases__, *filter(callable, members)]
    codes, names = [item.__code__], []
    for code in codes:
        names += code.co_names
        codes += filter(inspect.iscode, code.co_consts)
    found = [*map(item.__globals__.get, names), *inspect.getclosurevars(item).nonlocals.values()]
    for module in filter(inspect.ismodule, found):  # The list grows, as for rmdc.studies.x.build.
        found += [
            each for each in map(vars(module).get, names) if not any(each is x for x in found)
        ]
    names += [getattr(each, "__name__", "") for each in found if inspect.isclass(each)]
    returned = item.__annotations__.get("return", "")
    objects = [each for each in found if not isinstance(each, str)]
    objects.append(getattr(item, "__self__", None))
    return [*names, getattr(returned, "__name__", returned), *objects]


def _package_of(item: Any) -> str:
    return str(getattr(item, "__module__", "")).partition(".")[0]


def _is_users(item: Any, home: str) -> bool:
    if (package := _package_of(item)) == "rmdc" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == home or "site-packages" not in file


def search_working_folder() -> None:
    """Puts the working folder at the end of the module search path."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


@contextlib.contextmanager
def beside(file: Path) -> Iterator[None]:
    """Lets a config file import the files beside it, even where a package has taken their name.

    Only the names in its own import statements are affected, so that a user's `random.py` cannot
    break a library that the config happens to import first.
    """
    search_working_folder()
    folder, path = file.resolve().parent, sys.path
    named = set(re.findall(r"^\s*(?:from|import) +(\w+)", file.read_text(), re.MULTILINE))
    own = {name: folder / f"{name}.py" for name in named - {file.stem, *sys.stdlib_module_names}}
    sys.path, taken = [*path, str(folder)], {}
    try:
        for name, sibling in own.items():
            if sibling.is_file() and _file_of(name) != sibling:
                taken[name] = sys.modules.get(name)
                with beside(sibling):
                    sys.modules[name] = module_at(sibling)
        yield
    finally:
        sys.path = path
        for name, module in taken.items():
            sys.modules.pop(name, None)
            sys.modules.update({name: module} if module else {})


def _file_of(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin).resolve() if spec and spec.origin else None


@functools.cache
def module_at(file: Path) -> ModuleType:
    """Imports a file under a name of its own, for when an installed package has taken its name."""
    spec = importlib.util.spec_from_file_location(f"_rmdc_{len(sys.modules)}_{file.stem}", file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextlib.contextmanager
def blamed(part: Any, method: str = "", advice: str = "") -> Iterator[None]:
    """Turns an error in a user's part into an `InputError` that gives the file and the line.

    Args:
      part: A class, an instance of one, or a function. An error in one of rmdc's own is left alone.
      method: The method of it that is called.
      advice: A sentence to end the message with.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        owner = part if hasattr(part, "__qualname__") else type(part)
        if owner.__module__.partition(".")[0] == "rmdc":
            raise
        file = getattr(sys.modules.get(owner.__module__), "__file__", None)
        place = f" ({Path(file).name}{place_of(error, Path(file))})" if file else ""
        name = ".".join(filter(None, (owner.__name__, method)))
        reason = str(error).partition("\n")[0].rstrip(".")
        message = f"{name}{place} raised {type(error).__name__}: {reason}. {advice}"
        raise InputError(message.strip()) from error


def place_of(error: Exception, file: Path) -> str:
    """Returns ", line N" for the last line of `file` that led to the error, or ""."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == file.resolve()]
    return f", line {lines[-1]}" if lines else ""
