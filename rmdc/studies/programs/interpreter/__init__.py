"""Runs a graph with its literals, under a step limit. It has no eval, imports, files or network."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rmdc.data_gen.programs.graph import Graph
from rmdc.data_gen.programs.tree import Tree
from rmdc.errors import InputError
from rmdc.studies.programs.interpreter.expressions import Expressions
from rmdc.studies.programs.interpreter.machine import Budget, Jump, Scope, Stopped, Work
from rmdc.studies.programs.interpreter.operations import runnable
from rmdc.studies.programs.interpreter.python_values import PythonValues
from rmdc.studies.programs.interpreter.ruby_values import Range, RubyValues

DEFAULT_STEPS = 1_000_000
_ERRORS = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


class Result(NamedTuple):
    value: Any
    steps: int


def run(
    graph: Graph, args: Sequence[Any], steps: int = DEFAULT_STEPS, library: Iterable[Graph] = ()
) -> Result:
    """The graph may call itself, and the functions in `library` that come from its source file."""
    budget = Budget(steps)
    values = RubyValues(budget) if graph.language == "ruby" else PythonValues(budget)
    interpreter = _Interpreter(values, _callable_from(graph, library))
    try:
        function = interpreter.finish(interpreter.define(runnable(graph), Scope({})))
        return Result(budget.read(function(*args)), budget.used)
    except InputError:
        raise
    except RecursionError:
        raise Stopped("it recursed too deeply") from None
    except _ERRORS as error:
        raise Stopped(f"{type(error).__name__}: {error!s:.300}") from None


def _callable_from(graph: Graph, library: Iterable[Graph]) -> dict[str, Graph]:
    """Top-level functions, and in Ruby the methods of the same class, which hide them."""
    own = graph.name.rpartition(".")[0] if graph.language == "ruby" else ""
    near = [other for other in (*library, graph) if other.file == graph.file and other.literals]
    return {
        other.literals[0] or "": other
        for home in ("", own)
        for other in near
        if other.name.rpartition(".")[0] == home
    }


@dataclasses.dataclass(eq=False, repr=False)
class _Closure:
    interpreter: "_Interpreter"
    tree: Tree
    scope: Scope
    defaults: dict[str, Any]

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        self.interpreter.budget.spend(1)  # Its body may be empty.
        return self.interpreter.finish(self.interpreter.invoke(self, args, named))


class _Interpreter(Expressions):
    """Adds statements, names and calls."""

    def __init__(self, values: PythonValues, library: dict[str, Graph]) -> None:
        super().__init__(values)
        self.library, self.defined = library, dict[str, _Closure]()

    def define(self, tree: Tree, scope: Scope) -> Work:
        defaults = {}
        for parameter in tree.children[0].children:
            if parameter.children and not self.values.is_ruby:  # Ruby evaluates it at each call.
                defaults[parameter.children[0].literal or ""] = yield parameter.children[1], scope
        return _Closure(self, tree, scope, defaults)

    def invoke(self, closure: _Closure, args: Sequence[Any], named: dict[str, Any]) -> Work:
        tree, is_block = closure.tree, closure.tree.operation == "block"
        parameters = {(p.children or [p])[0].literal or "": p for p in tree.children[0].children}
        if is_block:  # A block spreads one array over its parameters, and takes any number.
            is_spread = len(args) == 1 < len(parameters)
            args = self.values.unpack(args[0] if is_spread else list(args), len(parameters))
        given = dict(zip(parameters, args, strict=False))
        if len(args) > len(parameters) or named.keys() - (parameters.keys() - given):
            raise Stopped(f"{tree.literal or 'lambda':.60} takes ({', '.join(parameters):.200})")
        scope = Scope(closure.defaults | given | named, closure.scope)
        for name in [name for name in parameters if name not in scope.names]:
            if not parameters[name].children:
                raise Stopped(f"{tree.literal or 'lambda':.60} needs a value for {name:.60}")
            scope.names[name] = yield parameters[name].children[1], scope
        try:
            last = yield from self.each_of(tree.children[1:], scope)
        except Jump as jump:
            if jump.kind == ("continue" if is_block else "return"):
                return jump.value
            if is_block:
                raise
            raise Stopped(f"{jump.kind} is outside a loop") from None
        return last[-1] if last and self.values.is_ruby else None

    def on_function(self, tree: Tree, scope: Scope) -> Work:
        is_method = self.values.is_ruby and tree.operation == "function"
        if is_method or (
            self.values.is_ruby and any(p.children for p in tree.children[0].children)
        ):
            raise Stopped("a method within a method, or a block's default, is outside the subset")
        return (yield from self.define(tree, scope))

    on_lambda = on_block = on_function

    def on_name(self, tree: Tree, scope: Scope) -> Work:
        name = tree.literal or ""
        if holder := scope.holder(name):
            return holder.names[name]
        function = yield from self._global(name)
        return (yield from self.invoke(function, (), {})) if self.values.is_ruby else function

    def _global(self, name: str) -> Work:
        if name not in self.library:
            return self.values.function(name)
        if name not in self.defined:
            self.defined[name] = yield from self.define(runnable(self.library[name]), Scope({}))
        return self.defined[name]

    def on_call(self, tree: Tree, scope: Scope) -> Work:
        callee, given = tree.children
        if self.values.is_ruby:  # Methods and variables have separate names.
            function = yield from self._global(callee.literal or "")
        else:
            function = yield callee, scope
        args, named = [], {}
        for argument in given.children if given.operation == "arguments" else [given]:
            if argument.operation == "keyword_argument":
                named[argument.children[0].literal or ""] = yield argument.children[1], scope
            else:
                args.append((yield argument, scope))
        if isinstance(function, _Closure):
            return (yield from self.invoke(function, args, named))
        return function(*args, **named)

    def on_send(self, tree: Tree, scope: Scope) -> Work:
        if not isinstance(self.values, RubyValues):
            raise Stopped("'send' is Ruby's; Python calls an 'attribute'")
        owner = yield tree.children[0], scope
        if owner is None and tree.literal == "&.":
            return None
        args, block = [], None
        for part in tree.children[2:]:
            if part.operation == "block":
                block = yield part, scope
            else:
                args = yield from self.each_of(part.children, scope)
        try:
            return self.values.send(owner, tree.children[1].literal or "", args, block)
        except Jump as jump:
            if jump.kind == "break":
                return jump.value
            raise

    def on_while(self, tree: Tree, scope: Scope) -> Work:
        test, body, *otherwise = tree.children
        while self.values.is_true((yield test, scope)) == (tree.operation == "while"):
            if jump := (yield from self._turn(body, scope)):
                return jump.value
        yield from self.each_of(otherwise, scope)

    on_until = on_while

    def on_for(self, tree: Tree, scope: Scope) -> Work:
        target, source, body, *otherwise = tree.children
        items = yield source, scope
        if self.values.is_ruby and not isinstance(items, list | Range):
            raise Stopped("`for` goes only through arrays and ranges")
        for item in items:
            yield from self.store(target, item, scope)
            if jump := (yield from self._turn(body, scope)):
                return jump.value
        yield from self.each_of(otherwise, scope)
        return items

    def _turn(self, body: Tree, scope: Scope) -> Work:
        """Returns the Jump if the body breaks."""
        try:
            yield body, scope
        except Jump as jump:
            if jump.kind == "return":
                raise
            return jump if jump.kind == "break" else None

    def on_return(self, tree: Tree, scope: Scope) -> Work:
        raise Jump(tree.operation, (yield tree.children[0], scope) if tree.children else None)

    on_break = on_continue = on_return

    def on_assert(self, tree: Tree, scope: Scope) -> Work:
        if not self.values.is_true((yield tree.children[0], scope)):
            raise Stopped("an assertion failed")

    def on_raise(self, tree: Tree, scope: Scope) -> Work:
        while tree.children and tree.operation != "name":
            tree = tree.children[0]
        raise Stopped(f"it raised {tree.literal or 'an error':.60}")
