"""Asks a language model for the bill of materials, and the literals, of a described function."""

import json
import logging
from collections import defaultdict
from typing import Any

from rmdc import extras
from rmdc.data_gen.programs import files
from rmdc.data_gen.programs.graph import MOTIFS, Graph
from rmdc.errors import InputError
from rmdc.studies.programs import fitting
from rmdc.studies.programs.endpoint import Endpoint
from rmdc.studies.programs.interpreter import operations

ATTEMPTS = 3
LARGEST = 128
_SHORTEST_SECRET = 8  # Local servers take keys such as "x", which any program may hold.
_RUBY_ONLY = ("block", "send", "unless", "until", "range")
_PYTHON = {name: kind for name, kind in operations.OPERATIONS.items() if name not in _RUBY_ONLY}
_RULES = """\
Write a small Python function that does what the user asks, as the nodes of its syntax tree in \
preorder: each node, then its children from left to right. Reply with JSON alone. A node has an \
operation, a motif, and a literal (a name, a constant or an operator, as text) or null. \
Children, in order:
function: parameters, statements. parameters: names. sequence: statements.
if: test, sequence, perhaps another. while: test, sequence. for: name, items, sequence.
assign: target, value. update (literal +=): target, value. return: value.
binary (literal +, <, == and so on) and logical (literal and, or): left, right. unary: operand.
call: name, arguments. arguments, list, tuple: values. index: container, key.
attribute: object, name. There are no imports. Use at most {max_nodes} nodes."""
EXAMPLE_INTENT = "The sum of the squares of a list's numbers"
EXAMPLE = (
    "function sum_of_squares; parameters; name xs; assign; name total; integer 0; for; name x; "
    "name xs; sequence; update +=; name total; binary *; name x; name x; return; name total"
)

_log = logging.getLogger(__name__)


def schema(max_nodes: int) -> dict[str, Any]:
    groups = defaultdict(list)
    for name, operation in _PYTHON.items():
        groups[operation.motif, operation.has_literal].append(name)
    # Some servers tell the branches of anyOf apart by their first key, and motifs repeat.
    nodes = [
        _record(
            operation={"type": "string", "enum": names},
            motif={"type": "string", "enum": [MOTIFS[motif]]},
            literal={"type": "string" if has_literal else ["string", "null"]},
        )
        for (motif, has_literal), names in groups.items()
    ]
    many = {"type": "array", "items": {"anyOf": nodes}, "minItems": 2, "maxItems": max_nodes}
    return _record(nodes=many)


def bill_for(intent: str, endpoint: Endpoint, max_nodes: int = 32) -> Graph:
    """A graph without edges. A reply that fails a check goes back to the model with the reason."""
    if max_nodes > LARGEST:
        raise InputError(f"a bill of materials has at most {LARGEST} nodes, not {max_nodes}")
    held = schema(max_nodes)
    validator = extras.require("jsonschema", "intent").Draft202012Validator(held)
    messages = [
        {"role": "system", "content": _RULES.format(max_nodes=max_nodes)},
        {"role": "user", "content": EXAMPLE_INTENT},
        {"role": "assistant", "content": example_reply()},
        {"role": "user", "content": intent},
    ]
    for attempt in range(1, ATTEMPTS + 1):
        reply = endpoint.complete(messages, "bill_of_materials", held)
        try:
            return _checked(reply, validator, endpoint.key)
        except InputError as error:
            fault = endpoint.quoted(str(error))
        _log.info("Reply %d of %d: %s", attempt, ATTEMPTS, fault)
        messages += [
            {"role": "assistant", "content": reply},
            {"role": "user", "content": f"That is wrong: {fault}. Reply again."},
        ]
    raise InputError(f"the model gave no usable bill of materials in {ATTEMPTS} replies")


def example_reply() -> str:
    nodes = []
    for node in EXAMPLE.split("; "):
        name, _, literal = node.partition(" ")
        motif = MOTIFS[_PYTHON[name].motif]
        nodes.append({"operation": name, "motif": motif, "literal": literal or None})
    return json.dumps({"nodes": nodes})


def _record(**fields: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def _checked(reply: str, validator: Any, key: str) -> Graph:
    try:
        document = json.loads(reply)
        fault = next(validator.iter_errors(document), None)
    except (ValueError, RecursionError):
        raise InputError("it is not JSON, or is cut short") from None
    if fault:
        raise InputError(f"{fault.json_path} fails the schema's rule {fault.validator}")
    motifs, names, literals = (
        tuple(node[field] for node in document["nodes"])
        for field in ("motif", "operation", "literal")
    )
    if len(key) >= _SHORTEST_SECRET and any(key in (literal or "") for literal in literals):
        raise InputError("a literal holds the key")
    if names[:2] != ("function", "parameters"):
        raise InputError("the first two nodes must be function and parameters")
    bill = Graph(files.motifs_named(motifs, "the reply"), (), names, literals, name=literals[0])
    if not fitting.best_fitting(bill, {}):
        raise InputError("in this order, the nodes cannot all get the children that they take")
    return bill
