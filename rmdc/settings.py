"""Typed settings, which say once what each field of a config means and may hold.

A section of a config is a subclass of `Settings`. Some of its fields name a *part*, such as a
network or a decoder, which is either built in or a user's own `module:attribute`. The fields beside
the name go to the part, so a user's part can have fields of its own. Importing this needs no JAX.

>>> class Train(Settings):
...     batch_size: int = setting(32, "The examples in one step.", least=1)
>>> Train.read({"batch_size": 8}).batch_size
8
>>> Train.faults({"batch_size": 0}, "train.")
['train.batch_size must be at least 1, got 0']
"""

import contextlib
import dataclasses
import difflib
import inspect
import math
import numbers
import pkgutil
import sys
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, Self

from rmdc import imports
from rmdc.errors import InputError

# A default may change only with this number. A stored run names the version that it began with, and
# its config is read with the defaults of that version.
DEFAULTS_VERSION = 2
VERSION_FIELD = "defaults_version"
# The key under which a section is told of the parts that its neighbours name, for `set_in`.
_GUESTS = "_parts named elsewhere"

_TYPES: dict[Any, tuple[Any, str]] = {
    bool: (numbers.Integral, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
    tuple: (tuple | list, "a list"),
}


def version_of(document: Mapping[str, Any]) -> int:
    """Returns the version of the defaults in a stored document. One that names none has 1."""
    return document.get(VERSION_FIELD, 1)


@dataclasses.dataclass(frozen=True, eq=False)
class Kind:
    """One kind of replaceable part.

    Attributes:
      noun: What such a part is called, as in "a decoder".
      built_in: Each built-in class or function by its name. Text stands for a `module:attribute`
        that is imported when it is first needed.
      accepts: Whether something is a part of this kind. It must decide without calling it, because
        the name may come from a stranger's weights.
      contract: What `accepts` asks for, to finish the sentence "It must be ...".
      supplied: The parameters that rmdc gives such a part, which are not settings.
      methods: The methods that such a part usually has, so that an error can name a missing one.
    """

    noun: str
    built_in: Mapping[str, Any]
    accepts: Callable[[Any], bool]
    contract: str
    supplied: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()


def resolve(name: Any, kind: Kind) -> Callable[..., Any]:
    """Returns the built-in part with this name, or a user's once it is known to be of this kind.

    From Python, `name` may also be the user's class or function itself.
    """
    part = name
    if isinstance(name, str):
        if name in kind.built_in:
            part = kind.built_in[name]
            return pkgutil.resolve_name(part) if isinstance(part, str) else part
        if ":" not in name:
            names = f"{', '.join(kind.built_in)}, or module:attribute"
            raise InputError(f"{name!r} is not {kind.noun}: choose from {names}")
        part = imports.attribute(name)
    if not kind.accepts(part):
        absent = [each for each in kind.methods if not hasattr(part, each)]
        lacks = sorted(getattr(part, "__abstractmethods__", ())) or absent
        detail = f" It lacks {' and '.join(lacks)}." if isinstance(part, type) and lacks else ""
        shown = getattr(name, "__name__", name)
        raise InputError(f"{shown} is not {kind.noun}. It must be {kind.contract}.{detail}")
    if any(isinstance(each, dataclasses.Field) for each in vars(part).values()):
        raise InputError(f"{part.__name__} declares settings, so it needs @dataclasses.dataclass")
    return part


def make(name: Any, kind: Kind, settings: Mapping[str, Any]) -> Any:
    """Calls a part with those of `settings` that it has a parameter for."""
    part = resolve(name, kind)
    with imports.blamed(part):
        return part(**arguments(part, settings))


def arguments(part: Callable[..., Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns those of `settings` that a part has a parameter for."""
    return {key: settings[key] for key in _parameters(part) if key in settings}


class Field(NamedTuple):
    """What is known about one field of a config."""

    default: Any
    meaning: str = ""
    type: Any = None
    least: float = -math.inf
    most: float = math.inf
    choices: Collection[Any] = ()
    kind: Kind | None = None
    is_option: bool = False
    former: Any = None  # The default of version 1, if that was another.
    set_in: str = ""

    def allowed(self) -> str:
        """Returns the values that the field may hold in words, or "" if any will do."""
        if self.kind:
            return f"{', '.join(self.kind.built_in)} or module:attribute"
        if self.choices:
            return f"one of {', '.join(str(choice) or repr(choice) for choice in self.choices)}"
        if self.most < math.inf:
            return f"from {self.least} to {self.most}"
        return f"at least {self.least}" if self.least > -math.inf else ""

    def fault(self, value: Any, is_strict: bool = True) -> str | None:
        """Says what is wrong with a value. The bounds and choices of a list hold for each item."""
        kind, *inner = typing.get_origin(self.type) or self.type, *typing.get_args(self.type)
        if kind in _TYPES and not isinstance(value, _TYPES[kind][0]):
            return f"must be {_TYPES[kind][1]}, got {value!r}"
        if kind is tuple:
            item = self._replace(type=inner[0] if inner else None)
            return next(filter(None, (item.fault(each, is_strict) for each in value)), None)
        is_outside = isinstance(value, numbers.Real) and not self.least <= float(value) <= self.most
        if is_strict and (is_outside or (self.choices and value not in self.choices)):
            return f"must be {self.allowed()}, got {value!r}"
        return None


def setting(
    default: Any,
    meaning: str,
    *,
    least: float = -math.inf,
    most: float = math.inf,
    choices: Collection[Any] = (),
    kind: Kind | None = None,
    is_option: bool = False,
    former: Any = None,
    set_in: str = "",
) -> Any:
    """Declares a field of a `Settings` class, or of a part that is a dataclass or a Flax module.

    Args:
      default: The value in a config that lacks the field.
      meaning: One sentence, for `rmdc configs` and the reference.
      least: The smallest value allowed.
      most: The largest value allowed.
      choices: The only values allowed.
      kind: The kind of part that the field names.
      is_option: Whether the field stays out of a config until a user sets it. A field that is newer
        than some stored run must, so that the command that began that run still resumes it.
      former: The default for a run that began under version 1 of the defaults, if it differs.
      set_in: The neighbouring section that holds the named part's fields, if this one does not.
    """
    about = Field(default, meaning, None, least, most, choices, kind, is_option, former, set_in)
    return dataclasses.field(default=default, metadata={"about": about})


def option(default: Any, meaning: str, **limits: Any) -> Any:
    """Declares a field that stays out of a config until a user sets it; see `setting`."""
    return setting(default, meaning, is_option=True, **limits)


@typing.dataclass_transform(frozen_default=True, kw_only_default=True)
class Settings:
    """A section of a config, as a frozen and hashable dataclass. Its fields may be sections too."""

    _of_parts: tuple[tuple[str, Any], ...]

    def __init_subclass__(cls) -> None:
        cls.__annotations__ = {**inspect.get_annotations(cls), "_of_parts": tuple}
        cls._of_parts = dataclasses.field(default=(), repr=False)
        dataclasses.dataclass(cls, frozen=True, kw_only=True)

    @classmethod
    def read(cls, section: Any, where: str = "", version: int = DEFAULTS_VERSION) -> Self:
        """Reads a `ConfigDict` or a dictionary, with defaults for the fields that it lacks.

        Only the types are checked, so that a stored run opens whatever it was trained with. A new
        config goes through `faults` first.

        Args:
          section: The fields' values.
          where: What precedes a field's name in an error, such as "train.".
          version: The version of the defaults, unless `section` is a config that names its own.
        """
        if isinstance(section, cls):
            return section
        section = _as_dict(section)
        if (version := section.get(VERSION_FIELD, version)) == 1:
            former = {name: field.former for name, field in _declared(cls).items()}
            section = {k: v for k, v in former.items() if v is not None} | dict(section)
        if faults := list(cls._field_faults(section, where, is_strict=False)):
            raise InputError("\n".join(faults))
        given = {name: _frozen(section[name]) for name in cls._own(section) if name in section}
        for name, inner in cls._sections().items():
            given[name] = inner.read(cls._inner(section, name), f"{where}{name}.", version)
        declared = {name: given.pop(name) for name in _parameters(cls) if name in given}
        return cls(**declared | {"_of_parts": tuple(given.items())})

    @classmethod
    def faults(cls, section: Any, where: str = "") -> list[str]:
        """Returns a sentence for every value that is wrong, and every field that nothing reads."""
        section = _as_dict(section)
        if found := list(cls._field_faults(section, where, is_strict=True)):
            return found
        try:
            cls.read(section, where)
        except InputError as error:  # From a `__post_init__` that compares fields.
            return [str(error)]
        return []

    @classmethod
    def fields(cls, section: Any = None, where: str = "") -> dict[str, Field]:
        """Returns every field by its dotted name, with those of the parts that `section` names."""
        section = _as_dict(section)
        found = {where + name: field for name, field in cls._own(section).items()}
        for name, inner in cls._sections().items():
            found |= inner.fields(cls._inner(section, name), f"{where}{name}.")
        return found

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Returns the nested fields that every config of this class holds, with their defaults."""
        held = {
            name: field.type.defaults() if _is_section(field.type) else field.default
            for name, field in _declared(cls).items()
            if not field.is_option
        }
        return {name: value for name, value in held.items() if value != {}}

    def part(self, field: str, **supplied: Any) -> Any:
        """Makes the part that `field` names, from the fields beside it and from `supplied`."""
        kind = _declared(type(self))[field].kind
        assert kind is not None, f"{field} names no part"
        return make(getattr(self, field), kind, self.as_dict() | supplied)

    def as_dict(self) -> dict[str, Any]:
        """Returns this section's fields, those of its parts included."""
        declared = {name: getattr(self, name) for name in _parameters(type(self))}
        return declared | dict(self._of_parts)

    def replace(self, **changes: Any) -> Self:
        """Returns a copy with some fields changed."""
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]

    @classmethod
    def _sections(cls) -> dict[str, type["Settings"]]:
        types = {name: field.type for name, field in _declared(cls).items()}
        return {name: each for name, each in types.items() if _is_section(each)}

    @classmethod
    def _own(cls, section: Mapping[str, Any]) -> dict[str, Field]:
        """The fields that are not sections. Those that only a part has come last."""
        declared = _declared(cls)
        own = {name: field for name, field in declared.items() if not _is_section(field.type)}
        for chosen, kind in (*section.get(_GUESTS, ()), *cls._named(section)):
            for key, of_part in _declared(resolve(chosen, kind)).items():
                if key not in (*declared, *kind.supplied):
                    own[key] = of_part._replace(is_option=True)
        return own

    @classmethod
    def _named(cls, section: Mapping[str, Any], set_in: str = "") -> Iterator[tuple[str, Kind]]:
        for name, field in _declared(cls).items():
            chosen = section.get(name, field.default)
            if field.kind and field.set_in == set_in and isinstance(chosen, str):
                yield chosen, field.kind

    @classmethod
    def _inner(cls, section: Mapping[str, Any], name: str) -> Any:
        """Returns a section of `section`, with the parts that take their fields from it."""
        if not isinstance(inner := section.get(name, {}), Mapping):
            return inner
        guests = []
        for other, settings in cls._sections().items():
            for chosen, kind in settings._named(_as_dict(section.get(other)), set_in=name):
                with contextlib.suppress(InputError):  # The section that names it reports this.
                    resolve(chosen, kind)
                    guests.append((chosen, kind))
        return {**inner, _GUESTS: guests}

    @classmethod
    def _field_faults(
        cls, section: Mapping[str, Any], where: str, is_strict: bool
    ) -> Iterator[str]:
        sections, has_parts = cls._sections(), True
        for name, field in _declared(cls).items():
            if field.kind and isinstance(section.get(name), str):
                try:
                    resolve(section[name], field.kind)
                except InputError as error:
                    section, has_parts = {**section, name: field.default}, False
                    yield f"{where}{name}: {error}"
        own = cls._own(section)
        for name, field in own.items():
            if name in section and (fault := field.fault(section[name], is_strict)):
                yield f"{where}{name} {fault}"
            elif name not in section and field.default is inspect.Parameter.empty:
                yield f"{where}{name} has no default, so the config must set it"
        for name, inner in sections.items():
            if isinstance(section.get(name, {}), Mapping):
                held = cls._inner(section, name)
                yield from inner._field_faults(held, f"{where}{name}.", is_strict)
            else:
                yield f"{where}{name} must be a section of fields, got {section[name]!r}"
        known = [*own, *sections, _GUESTS]
        for name in section if is_strict and has_parts else ():
            if name in known:
                continue
            if where:
                yield f"nothing reads the field {where}{name}.{hint(name, known, where)}"
            elif meant := hint(name, set(known) - set(section), cutoff=0.85):
                # A config may keep fields of its own at the top level, such as a note.
                yield f"nothing reads the field {name}.{meant}"


def hint(word: str, known: Collection[str], prefix: str = "", cutoff: float = 0.7) -> str:
    """Returns " Did you mean ...?" for the nearest of `known`, or "" if none is near."""
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f" Did you mean {prefix}{close[0]}?" if close else ""


def _parameters(part: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    # A Flax module has a `parent` and a `name`, which are Flax's own.
    hidden = ("parent", "name") if hasattr(part, "lazy_init") else ()
    return {
        name: each
        for name, each in inspect.signature(part).parameters.items()
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        and name not in hidden
        and not name.startswith("_")
    }


def _declared(part: Callable[..., Any]) -> dict[str, Field]:
    """A subclass may give a field a plain default, and inherits all else that was said of it."""
    said = {
        name: field.metadata["about"]
        for each in reversed(getattr(part, "__mro__", ()))
        for name, field in getattr(each, "__dataclass_fields__", {}).items()
        if "about" in field.metadata
    }
    return {
        name: said.get(name, Field(None))._replace(default=each.default, type=_type(each, part))
        for name, each in _parameters(part).items()
    }


def _type(parameter: inspect.Parameter, part: Callable[..., Any]) -> Any:
    """Under `from __future__ import annotations`, a type is its name. It is never evaluated."""
    if not isinstance(text := parameter.annotation, str):
        return text
    names = {each.__name__: each for each in _TYPES}
    names |= {f"tuple[{name}, ...]": tuple[each, ...] for name, each in names.items()}  # type: ignore[valid-type]
    return names.get(text) or getattr(sys.modules.get(part.__module__), text, text)


def _is_section(annotation: Any) -> bool:
    return Settings in getattr(annotation, "__mro__", ())


def _as_dict(section: Any) -> Mapping[str, Any]:
    section = section.to_dict() if hasattr(section, "to_dict") else section
    return section if isinstance(section, Mapping) else {}


def _frozen(value: Any) -> Any:
    """JSON makes lists of tuples, and a list cannot be a static argument of `jit`."""
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
