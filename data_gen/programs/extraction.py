"""Turns the methods in source files into graphs. The code is parsed, and never run."""

import dataclasses
import functools
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rmdc import extras
from rmdc.data_gen.programs import python_rules, ruby_rules
from rmdc.data_gen.programs.graph import Graph
from rmdc.data_gen.programs.syntax import DEEPEST, Unusable, field, lowered, text
from rmdc.data_gen.programs.tree import to_graph
from rmdc.errors import InputError

if TYPE_CHECKING:
    from tree_sitter import Node

SUFFIXES = {".py": "python", ".rb": "ruby"}
LARGEST_FILE = 2**21

_RULES: dict[str, Any] = {"python": python_rules, "ruby": ruby_rules}


class Skipped(NamedTuple):
    """A method that gave no graph, or a whole file when `name` is empty."""

    file: str
    line: int
    name: str
    reason: str
    detail: str


def source_files(root: Path, without: Collection[str] = ()) -> list[Path]:
    """Sorted. Hidden folders, links to folders and folders named in `without` are not entered."""
    if root.is_file():
        if root.suffix.lower() not in SUFFIXES:
            raise InputError(f"{root} is not a Python (.py) or Ruby (.rb) file")
        return [root]

    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    files = []
    for folder, folders, names in os.walk(root, onerror=refuse):
        folders[:] = [name for name in folders if name[0] != "." and name not in without]
        files += [Path(folder, name) for name in names if Path(name).suffix.lower() in SUFFIXES]
    return sorted(files)


def from_file(path: Path, root: Path, max_nodes: int = 128) -> list[Graph | Skipped]:
    """Results name the file by its path below `root`, so they do not depend on where that lies."""
    file = path.name if path == root else path.relative_to(root).as_posix()
    language = SUFFIXES[path.suffix.lower()]
    try:
        if not path.is_file():  # Reading a pipe might never end.
            return [Skipped(file, 1, "", "unreadable", "not a regular file")]
        if path.stat().st_size > LARGEST_FILE:
            return [Skipped(file, 1, "", "too large", f"over {LARGEST_FILE:,} bytes")]
        source = _RULES[language].decode(path.read_bytes())
        return list(from_source(source, language, file, max_nodes))
    except OSError as error:
        return [Skipped(file, 1, "", "unreadable", error.strerror or "")]
    except (UnicodeError, SyntaxError, LookupError) as error:  # The bytes, or their coding line.
        return [Skipped(file, 1, "", "unreadable", str(error))]


def from_source(
    source: str, language: str, file: str = "", max_nodes: int = 128
) -> Iterator[Graph | Skipped]:
    """Every method, nested ones too, in the order of the text, named as in `Class.method`."""
    root = _parser(language)[0].parse(source.encode()).root_node
    # What tree-sitter recovers around an error may be cut short, so none of it is used.
    if not root.has_error:
        yield from _methods(root, language, file, max_nodes)
    elif language == "python":
        yield from _one_by_one(source, file, max_nodes)
    else:
        line = _first_error(root).start_point.row + 1
        yield Skipped(file, line, "", "syntax error", "or valid Ruby that tree-sitter cannot parse")


def _one_by_one(source: str, file: str, max_nodes: int) -> Iterator[Graph | Skipped]:
    """tree-sitter rejects some valid Python, so Python's own parser finds the functions."""
    try:
        functions = list(python_rules.functions(source))
    except (SyntaxError, ValueError) as error:  # The second is for a null byte.
        line = getattr(error, "lineno", None) or 1
        yield Skipped(file, line, "", "syntax error", error.args[0])
        return
    except (RecursionError, MemoryError):
        yield Skipped(file, 1, "", "too deep", "for Python's own parser")
        return
    for name, line, spellings in functions:
        roots = (_parser("python")[0].parse(each.encode()).root_node for each in spellings)
        if root := next((root for root in roots if not root.has_error), None):
            found = next(_methods(root, "python", file, max_nodes))
            if isinstance(found, Graph):
                yield dataclasses.replace(found, name=name, line=line)
            else:
                yield found._replace(name=name, line=line)
        else:
            yield Skipped(file, line, name, "parser fault", "tree-sitter rejects this valid Python")


def _methods(root: "Node", language: str, file: str, max_nodes: int) -> Iterator[Graph | Skipped]:
    rules, (_, find_scopes) = _RULES[language], _parser(language)
    around: list[Node] = []
    for node in sorted(find_scopes(root).get("scope", []), key=lambda node: node.start_byte):
        while around and around[-1].end_byte <= node.start_byte:
            around.pop()
        around.append(node)
        if node.type not in rules.METHODS:
            continue
        line, name = node.start_point.row + 1, text(field(node, "name"))
        try:
            if len(around) > DEEPEST:
                raise Unusable("too deep", f"inside more than {DEEPEST} classes or methods")
            name = ".".join(text(field(scope, "name")) for scope in around)
            tree = rules.method(node, lambda part: lowered(part, rules.rule))
        except Unusable as error:
            yield Skipped(file, line, name, *error.args)
            continue
        graph = to_graph(tree, name=name, file=file, line=line, language=language)
        too_large = Skipped(file, line, name, "too large", f"{len(graph)} nodes")
        yield graph if len(graph) <= max_nodes else too_large


@functools.cache
def _parser(language: str) -> tuple[Any, Any]:
    tree_sitter = extras.require("tree_sitter", "programs")
    rules = _RULES[language]
    grammar = tree_sitter.Language(extras.require(rules.GRAMMAR, "programs").language())
    kinds = " ".join(f"({kind})" for kind in rules.METHODS + rules.CLASSES)
    query = tree_sitter.Query(grammar, f"[{kinds}] @scope")
    return tree_sitter.Parser(grammar), lambda root: tree_sitter.QueryCursor(query).captures(root)


def _first_error(node: "Node") -> "Node":
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node
