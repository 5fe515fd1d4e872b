"""Python's syntax as motifs. Docstrings, comments and type annotations are left out."""

import ast
import contextlib
import functools
import warnings
from collections.abc import Iterator
from importlib.util import decode_source
from typing import TYPE_CHECKING

from rmdc.data_gen.programs.graph import BOUNDARY, CONDITION, LOOP, MESSAGE, STATE
from rmdc.data_gen.programs.syntax import Lower, Unusable, field, parts, text
from rmdc.data_gen.programs.tree import Tree, leaf, message, sequence

if TYPE_CHECKING:
    from tree_sitter import Node

GRAMMAR = "tree_sitter_python"
METHODS, CLASSES = ("function_definition",), ("class_definition",)
decode = decode_source  # As Python does: a byte-order mark, a coding line, any line ending.

_LEAVES = {
    **{kind: kind for kind in ("integer", "float", "true", "false", "none", "ellipsis")},
    "identifier": "name",
    **dict.fromkeys(("dotted_name", "relative_import", "wildcard_import"), "path"),
    **dict.fromkeys(("positional_separator", "keyword_separator"), "separator"),
}
_WRAPPERS = {
    *("expression_statement", "parenthesized_expression", "else_clause", "typed_parameter"),
    *("with_item", "as_pattern_target", "case_pattern"),
}
# Python 2's statements, and one that tree-sitter also finds in `type(x).name = value`.
_UNSUPPORTED = {"print_statement", "exec_statement", "type_alias_statement"}
# Any other node is a Message under tree-sitter's name for it.
_RENAMED = {
    **dict.fromkeys(("parameters", "lambda_parameters"), (MESSAGE, "parameters")),
    **dict.fromkeys(("default_parameter", "typed_default_parameter"), (STATE, "default")),
    **dict.fromkeys(
        (
            "expression_list",
            "pattern_list",
            "tuple_pattern",
            "list_pattern",
            "expression_statement",
        ),
        (MESSAGE, "tuple"),
    ),
    **{
        f"{word}_statement": (MESSAGE, word)
        for word in ("return", "pass", "break", "continue", "raise", "assert")
    },
    **{f"{word}_statement": (CONDITION, word) for word in ("try", "match")},
    **{f"{word}_statement": (LOOP, word) for word in ("for", "while")},
    "assignment": (STATE, "assign"),
    "augmented_assignment": (STATE, "update"),
    "binary_operator": (MESSAGE, "binary"),
    "unary_operator": (MESSAGE, "unary"),
    "argument_list": (MESSAGE, "arguments"),
    "subscript": (MESSAGE, "index"),
    "boolean_operator": (CONDITION, "logical"),
    "if_clause": (CONDITION, "filter"),
    "except_clause": (CONDITION, "except"),
    "case_clause": (CONDITION, "when"),
    "for_in_clause": (LOOP, "each"),
}


def functions(source: str) -> Iterator[tuple[str, int, Iterator[str]]]:
    """Yields each function's dotted name, its line, and programs that hold that function alone.

    The first program has the function as it was written, and the second as Python lays it out.
    """
    with warnings.catch_warnings(action="ignore"):
        waiting: list[tuple[ast.AST, str]] = [(ast.parse(source), "")]
    lines = source.split("\n")

    def spellings(node: ast.stmt) -> Iterator[str]:
        header = "if True:\n" if node.col_offset else ""
        yield header + "\n".join(lines[node.lineno - 1 : node.end_lineno])
        with contextlib.suppress(RecursionError, ValueError):
            yield ast.unparse(node)

    while waiting:
        node, name = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            name = f"{name}.{node.name}".lstrip(".")
            if not isinstance(node, ast.ClassDef):
                yield name, node.lineno, spellings(node)
        waiting += [(child, name) for child in ast.iter_child_nodes(node)][::-1]


def method(node: "Node", lower: Lower) -> Tree:
    steps = _steps(field(node, "body"))
    if steps[0].type == "expression_statement" and _is_docstring(parts(steps[0])):
        steps = steps[1:]
    operation = "coroutine" if node.children[0].type == "async" else "function"
    children = map(lower, [field(node, "parameters"), *steps])
    return Tree(BOUNDARY, operation, tuple(children), text(field(node, "name")))


def rule(node: "Node", lower: Lower) -> Tree:
    kind = node.type
    if kind in _LEAVES:
        return leaf(_LEAVES[kind], text(node))
    if kind in _UNSUPPORTED:
        raise Unusable("unsupported", kind)
    children = [child for child in parts(node) if child.type != "type"]
    is_bracketed_target = kind == "tuple_pattern" and all(c.type != "," for c in node.children)
    is_wrapper = kind in _WRAPPERS or is_bracketed_target
    if is_wrapper and len(children) == 1 and node.children[-1].type != ",":
        return lower(children[0])
    match kind:
        case "function_definition":
            function = method(node, lower)
            return Tree(STATE, "assign", (leaf("name", function.literal), function))
        case "class_definition":
            name, *bases, body = children
            made = Tree(BOUNDARY, "class", tuple(map(lower, bases + _steps(body))), text(name))
            return Tree(STATE, "assign", (lower(name), made))
        case "lambda":
            given = node.child_by_field_name("parameters")
            parameters = lower(given) if given else message("parameters")
            return Tree(BOUNDARY, "lambda", (parameters, message("return", lower(children[-1]))))
        case "block":
            return sequence(map(lower, _steps(node)))
        case "if_statement":
            return _branches(children[:2], children[2:], lower)
        case "conditional_expression":
            then, condition, otherwise = map(lower, children)
            return Tree(CONDITION, "if", (condition, then, otherwise))
        case "named_expression":
            return Tree(STATE, "assign", tuple(map(lower, children)), ":=")
        case "binary_operator" if _is_bitwise(node):
            return _bitwise(node, lower)
        case "not_operator":
            return message("unary", lower(children[0]), literal="not")
        case "comparison_operator":
            signs = [sign.type for sign in node.children_by_field_name("operators")]
            operation = "binary" if len(signs) == 1 else "chain"
            return message(operation, *map(lower, children), literal=",".join(signs))
        case "slice":
            return message("slice", *_bounds(node, lower))
        case "subscript" if node.children[-2].type == "," or len(children) > 2:
            return message("index", lower(children[0]), message("tuple", *map(lower, children[1:])))
        case "assignment" if len(children) == 1:  # An annotation, and no value.
            return message("pass")
        case "string" | "concatenated_string":
            return _string([node] if kind == "string" else children, lower)
    motif, operation = _RENAMED.get(kind, (MESSAGE, kind))
    operator = node.child_by_field_name("operator")
    literal = operator.type if operator else None
    return Tree(motif, operation, tuple(map(lower, children)), literal)


def _steps(block: "Node") -> list["Node"]:
    steps = parts(block)
    if not steps:  # tree-sitter lets a missing indent pass.
        raise Unusable("syntax error", "an empty block")
    return steps


def _is_docstring(nodes: list["Node"]) -> bool:
    return [node.type for node in nodes] == ["string"] and "f" not in _prefix(nodes[0])


def _branches(first: list["Node"], others: list["Node"], lower: Lower) -> Tree:
    """An `elif` is an `if` in the place of the `else`."""
    otherwise: tuple[Tree, ...] = ()
    for clause in reversed(others):
        if clause.type == "else_clause":
            otherwise = (lower(clause),)
        else:
            otherwise = (Tree(CONDITION, "if", (*map(lower, parts(clause)), *otherwise)),)
    return Tree(CONDITION, "if", (*map(lower, first), *otherwise))


def _is_bitwise(node: "Node") -> bool:
    return node.type == "binary_operator" and field(node, "operator").type in ("&", "^")


def _bitwise(node: "Node", lower: Lower) -> Tree:
    """tree-sitter binds ^ tighter than &, and Python the other way round, so regroup them."""
    groups: list[list[Tree]] = [[]]
    waiting = [node]
    while waiting:
        part = waiting.pop()
        if _is_bitwise(part):
            waiting += [field(part, name) for name in ("right", "operator", "left")]
        elif part.type == "^":
            groups.append([])
        elif part.is_named:
            groups[-1].append(lower(part))

    def joined(sign: str, operands: list[Tree]) -> Tree:
        return functools.reduce(functools.partial(message, "binary", literal=sign), operands)

    return joined("^", [joined("&", group) for group in groups])


def _bounds(node: "Node", lower: Lower) -> list[Tree]:
    bounds = [leaf("none", "None")]
    for child in node.children:
        if child.type == ":":
            bounds.append(leaf("none", "None"))
        elif not child.is_extra:
            bounds[-1] = lower(child)
    return bounds


def _prefix(string: "Node") -> str:
    return text(string.children[0]).rstrip("'\"").lower()


def _string(strings: list["Node"], lower: Lower) -> Tree:
    if "b" in _prefix(strings[0]):
        return leaf("bytes", " ".join(map(text, strings)))
    pieces = [piece for string in strings for piece in _pieces(string, lower)]
    if all(piece.operation == "string" for piece in pieces):
        return leaf("string", "".join(piece.literal or "" for piece in pieces))
    return message("text", *pieces)


def _pieces(string: "Node", lower: Lower) -> Iterator[Tree]:
    prefix = _prefix(string)
    if set(prefix) - set("fru") or text(string).startswith("`"):
        raise Unusable("unsupported", f"a string that starts {text(string.children[0])}")
    _, *pieces, end = parts(string)
    for piece in pieces:
        if piece.type == "interpolation":
            value = field(piece, "expression")
            layout = (piece.text or b"")[value.end_byte - piece.start_byte : -1].decode()
            yield message("format", lower(value), literal=layout or None)
            continue
        content = text(piece)
        if "f" in prefix:
            content = content.replace("{{", "{").replace("}}", "}")
        quote = text(end)[-1] * (3 if text(string.children[0])[-3:] in ('"""', "'''") else 1)
        # Backslashes just before the closing quote of a raw string are part of tree-sitter's end.
        yield leaf("string", content if "r" in prefix else _unescaped(content, quote))
    if backslashes := text(end).rstrip("'\""):
        yield leaf("string", backslashes)


def _unescaped(content: str, quote: str) -> str:
    if "\\" not in content:
        return content
    # The space keeps a last quote or backslash away from the closing quote.
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(f"{quote}{content} {quote}")[:-1]
    except (SyntaxError, ValueError) as error:
        raise Unusable("syntax error", f"in a string: {error}") from None
