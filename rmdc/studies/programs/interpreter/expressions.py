"""The operations that make and store values. `on_NAME` is the operation NAME."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rmdc.data_gen.programs.tree import Tree
from rmdc.studies.programs.interpreter import machine
from rmdc.studies.programs.interpreter.machine import Scope, Stopped, Work, within_limits
from rmdc.studies.programs.interpreter.python_values import PythonValues
from rmdc.studies.programs.interpreter.ruby_values import Range

_CONSTANTS = {"true": True, "false": False, "none": None, "pass": None}


class _Slot(NamedTuple):
    container: Any
    key: Any


class Expressions:
    def __init__(self, values: PythonValues) -> None:
        self.values, self.budget = values, values.budget

    def finish(self, work: Work) -> Any:
        return machine.finish(work, self._start, self.budget)

    def _start(self, tree: Tree, scope: Scope) -> Work:
        if not hasattr(self, f"on_{tree.operation}"):
            raise Stopped(f"{tree.operation!r} is not a value")
        return getattr(self, f"on_{tree.operation}")(tree, scope)

    def each_of(self, trees: Iterable[Tree], scope: Scope) -> Work:
        values = []
        for tree in trees:
            values.append((yield tree, scope))
        return values

    def _apply(self, tree: Tree, scope: Scope) -> Work:
        """The operations that evaluate all their inputs, in order."""
        inputs = yield from self.each_of(tree.children, scope)
        values, literal = self.values, tree.literal or ""
        match tree.operation:
            case "integer":
                return values.integer(literal)
            case "float":
                return float(literal)
            case "string":
                return literal
            case "binary":
                return values.binary(literal, *inputs)
            case "unary":
                return values.unary(literal, *inputs)
            case "index":
                return values.item(*inputs)
            case "sequence" | "value":
                return inputs[-1] if inputs else None
            case "list":
                return inputs
            case "tuple" | "pair":
                return tuple(inputs)
            case "set":
                return set(self.budget.read(inputs))
            case "dictionary":
                return self._dictionary(inputs)
            case "slice":
                return slice(*inputs)
            case "range":
                if any(type(bound) is not int for bound in inputs):
                    raise Stopped("a range needs two integers")
                return Range(inputs[0], inputs[1], literal)
            case "format":
                return values.text(inputs[0], tree.literal)
            case "text":
                return within_limits("".join(self.budget.read(inputs)))
        return _CONSTANTS[tree.operation]

    on_integer = on_float = on_string = on_true = on_false = on_none = on_pass = _apply
    on_binary = on_unary = on_index = on_sequence = on_value = on_list = on_tuple = _apply
    on_pair = on_set = on_dictionary = on_slice = on_range = on_format = on_text = _apply

    def _dictionary(self, pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
        made: dict[Any, Any] = {}
        for key, value in pairs:
            self.values.set_item(made, key, value)
        return made

    def on_attribute(self, tree: Tree, scope: Scope) -> Work:
        return self.values.method((yield tree.children[0], scope), tree.children[1].literal or "")

    def on_if(self, tree: Tree, scope: Scope) -> Work:
        test, *branches = tree.children
        is_first = self.values.is_true((yield test, scope)) == (tree.operation == "if")
        chosen = branches[:1] if is_first else branches[1:]
        return (yield chosen[0], scope) if chosen else None

    on_unless = on_if

    def on_logical(self, tree: Tree, scope: Scope) -> Work:
        if tree.literal not in ("and", "or"):
            raise Stopped(f"'logical' is 'and' or 'or', not {tree.literal!r:.60}")
        left = yield tree.children[0], scope
        is_settled = self.values.is_true(left) == (tree.literal == "or")
        return left if is_settled else (yield tree.children[1], scope)

    def on_chain(self, tree: Tree, scope: Scope) -> Work:
        left = yield tree.children[0], scope
        for sign, operand in zip((tree.literal or "").split(","), tree.children[1:], strict=True):
            right = yield operand, scope
            if not self.values.binary(sign, left, right):
                return False
            left = right
        return True

    def on_assign(self, tree: Tree, scope: Scope) -> Work:
        target, source = tree.children
        targets = [(yield from self._located(target, scope)) if self.values.is_ruby else target]
        # Python fills `a = b = value` from the left.
        while source.operation == "assign" and not source.literal and not self.values.is_ruby:
            target, source = source.children
            targets.append(target)
        value = yield source, scope
        while tree.literal == ":=" and scope.is_comprehension and scope.outer:
            scope = scope.outer
        for target in targets:
            yield from self.store(target, value, scope)
        return value

    def on_update(self, tree: Tree, scope: Scope) -> Work:
        sign, target = tree.literal or "", (yield from self._located(tree.children[0], scope))
        is_logical = sign in ("||=", "&&=")
        if isinstance(target, _Slot):
            value = self.values.item(*target)
        else:
            value = (
                None if is_logical and not scope.holder(target.literal) else (yield target, scope)
            )
        if is_logical and self.values.is_true(value) == (sign == "||="):
            return value
        operand = yield tree.children[1], scope
        value = operand if is_logical else self.values.binary(sign, value, operand)
        yield from self.store(target, value, scope)
        return value

    def _located(self, target: Tree, scope: Scope) -> Work:
        """The target, with the containers and keys in it evaluated."""
        if target.operation == "index":
            return _Slot(*(yield from self.each_of(target.children, scope)))
        parts = []
        for part in target.children:
            parts.append((yield from self._located(part, scope)))
        return target._replace(children=tuple(parts))

    def store(self, target: Tree | _Slot, value: Any, scope: Scope) -> Work:
        if isinstance(target, _Slot):
            self.values.set_item(*target, value)
        elif target.operation == "index":
            yield from self.store((yield from self._located(target, scope)), value, scope)
        elif target.operation == "tuple":
            items = self.values.unpack(value, len(target.children))
            for part, item in zip(target.children, items, strict=True):
                yield from self.store(part, item, scope)
        elif target.operation == "name":
            holder = self.values.is_ruby and scope.holder(target.literal or "")
            (holder or scope).names[target.literal or ""] = value
        else:
            raise Stopped(f"{target.operation!r} cannot be assigned to")

    def on_generator_expression(self, tree: Tree, scope: Scope) -> Work:
        element, first, *others = tree.children
        source = yield first.children[1], scope
        items = self._generate(
            element, [first, *others], source, Scope({}, scope, is_comprehension=True)
        )
        match tree.operation:
            case "list_comprehension":
                return list(items)
            case "set_comprehension":
                return set(self.budget.metered(items))
            case "dictionary_comprehension":
                return self._dictionary(items)
        return self.budget.metered(items)

    on_list_comprehension = on_set_comprehension = on_generator_expression
    on_dictionary_comprehension = on_generator_expression

    def _generate(
        self, element: Tree, clauses: Sequence[Tree], source: Any, scope: Scope
    ) -> Iterator[Any]:
        """`source` is the value of the first clause's last input."""
        clause, *rest = clauses
        for item in source if clause.operation == "each" else [None] * bool(source):
            if clause.operation == "each":
                self.finish(self.store(clause.children[0], item, scope))
            (value,) = self.finish(self.each_of([rest[0].children[-1] if rest else element], scope))
            yield from self._generate(element, rest, value, scope) if rest else [value]
