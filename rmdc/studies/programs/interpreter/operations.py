"""The fixed set of operations that the interpreter has, and the inputs that each takes."""

from typing import NamedTuple

from rmdc.data_gen.programs.graph import (
    BOUNDARY,
    CONDITION,
    LOOP,
    MESSAGE,
    MOST_NODES,
    MOTIFS,
    SEQUENCE,
    STATE,
    Graph,
)
from rmdc.data_gen.programs.tree import Tree, from_graph
from rmdc.errors import InputError
from rmdc.studies.programs import laws


class Operation(NamedTuple):
    """`roles` has the operations allowed for the first children. The others are values."""

    motif: int
    fewest: int
    most: int
    roles: tuple[tuple[str, ...] | None, ...] = ()
    has_literal: bool = False


_ANY = MOST_NODES
_PARAMETERS, _BODY, _NAME = ("parameters",), ("sequence",), ("name",)
_TARGET = ("name", "index", "tuple")
_COMPREHENSION = Operation(MESSAGE, 2, _ANY, (None, ("each",)))
OPERATIONS = {
    "function": Operation(BOUNDARY, 1, _ANY, (_PARAMETERS,), has_literal=True),
    "lambda": Operation(BOUNDARY, 2, 2, (_PARAMETERS,)),
    "block": Operation(BOUNDARY, 1, _ANY, (_PARAMETERS,)),
    "sequence": Operation(SEQUENCE, 0, _ANY),
    "if": Operation(CONDITION, 2, 3),
    "unless": Operation(CONDITION, 2, 3),
    "logical": Operation(CONDITION, 2, 2, has_literal=True),
    "filter": Operation(CONDITION, 1, 1),
    "while": Operation(LOOP, 2, 3, (None, _BODY, _BODY)),
    "until": Operation(LOOP, 2, 2, (None, _BODY)),
    "for": Operation(LOOP, 3, 4, (_TARGET, None, _BODY, _BODY)),
    "each": Operation(LOOP, 2, 2, (_TARGET,)),
    **dict.fromkeys(
        ("name", "integer", "float", "string"), Operation(STATE, 0, 0, has_literal=True)
    ),
    **dict.fromkeys(("true", "false", "none"), Operation(STATE, 0, 0)),
    "assign": Operation(STATE, 2, 2, (_TARGET,)),
    "update": Operation(STATE, 2, 2, (("name", "index"),), has_literal=True),
    "default": Operation(STATE, 2, 2, (_NAME,)),
    **dict.fromkeys(
        ("parameters", "arguments", "tuple", "list", "set", "dictionary", "text"),
        Operation(MESSAGE, 0, _ANY),
    ),
    **dict.fromkeys(("return", "break", "continue"), Operation(MESSAGE, 0, 1)),
    **dict.fromkeys(("value", "format"), Operation(MESSAGE, 1, 1)),
    **dict.fromkeys(("index", "pair"), Operation(MESSAGE, 2, 2)),
    **dict.fromkeys(("binary", "range"), Operation(MESSAGE, 2, 2, has_literal=True)),
    **{f"{kind}_comprehension": _COMPREHENSION for kind in ("list", "set", "dictionary")},
    "generator_expression": _COMPREHENSION,
    "unary": Operation(MESSAGE, 1, 1, has_literal=True),
    "chain": Operation(MESSAGE, 3, _ANY, has_literal=True),
    "slice": Operation(MESSAGE, 2, 3),
    "attribute": Operation(MESSAGE, 2, 2, (None, _NAME)),
    "keyword_argument": Operation(MESSAGE, 2, 2, (_NAME,)),
    "call": Operation(MESSAGE, 2, 2, (None, ("arguments", "generator_expression"))),
    "send": Operation(MESSAGE, 2, 4, (None, _NAME, ("arguments", "block"), ("block",)), True),
    "pass": Operation(MESSAGE, 0, 0),
    "assert": Operation(MESSAGE, 1, 2),
    "raise": Operation(MESSAGE, 0, 2),
}
# These mean something only to the operations named.
_PARTS = {
    "parameters": ("function", "lambda", "block"),
    "default": ("parameters",),
    "arguments": ("call", "send"),
    "keyword_argument": ("arguments",),
    "block": ("send",),
    "pair": ("dictionary", "dictionary_comprehension"),
    "slice": ("index",),
    **dict.fromkeys(
        ("each", "filter"),
        tuple(name for name, operation in OPERATIONS.items() if operation is _COMPREHENSION),
    ),
}
_ONLY = {"parameters": ("name", "default"), "dictionary": ("pair",)}


def may_be_child(parent: str, place: int, child: str) -> bool:
    roles = OPERATIONS[parent].roles
    allowed = roles[place] if place < len(roles) else _ONLY.get(parent)
    return (not allowed or child in allowed) and parent in _PARTS.get(child, OPERATIONS)


def _check_pool(graph: Graph) -> None:
    for node, name in enumerate(graph.operations):
        if name not in OPERATIONS:
            raise InputError(f"node {node} is {name!r:.60}, which the interpreter does not have")
        operation = OPERATIONS[name]
        if operation.motif != graph.motifs[node]:
            right, given = MOTIFS[operation.motif], MOTIFS[graph.motifs[node]]
            raise InputError(f"node {node} is {name!r}, which is a {right}, not a {given}")
        if operation.has_literal and graph.literals[node] is None:
            raise InputError(f"node {node} is {name!r}, which needs a literal")


def runnable(graph: Graph) -> Tree:
    """The function's tree, if the graph is lawful and each operation has the inputs it takes."""
    if broken := laws.broken_laws(graph):
        raise InputError(f"the graph breaks law {broken[0]}: {laws.LAWS[broken[0]]}")
    _check_pool(graph)
    trees = [from_graph(graph)]
    if trees[0].operation != "function":
        raise InputError(f"the entry is {trees[0].operation!r}, not a function")
    for tree in trees:
        operation, count = OPERATIONS[tree.operation], len(tree.children)
        if not operation.fewest <= count <= operation.most:
            raise InputError(f"{tree.operation!r} cannot take {count} inputs")
        for place, child in enumerate(tree.children):
            if not may_be_child(tree.operation, place, child.operation):
                raise InputError(
                    f"{child.operation!r} cannot be input {place} of {tree.operation!r}"
                )
        trees += tree.children
    return trees[0]
