"""Traces a user's network or decoder once, so that a mistake is named before any work starts."""

import re
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jaxtyping import PyTree

from rmdc.boards.decoders import Decision, Decoder
from rmdc.boards.marks import Beliefs, Groups
from rmdc.errors import InputError
from rmdc.imports import blamed
from rmdc.kernels.problem import Problem

if TYPE_CHECKING:
    import flax.linen as nn


def blank_groups(problem: Problem) -> Groups:
    """Returns zeros in the form of one board's groups."""
    return jax.tree.map(lambda table: jnp.zeros(table.shape[-2:], jnp.int32), problem.groups)


def require_network(module: "nn.Module", problem: Problem) -> None:
    """Refuses a Flax module whose methods do not fit together as a board network's must."""
    name, board = type(module).__name__, (problem.cells, problem.values)

    def call(net: Any, method: str, *args: Any) -> Any:
        with blamed(module, method):
            return getattr(net, method)(*args)

    def initialised(method: Any) -> tuple[Any, Any]:
        return jax.eval_shape(lambda: module.init_with_output(jax.random.key(0), method=method))

    def embed(net: Any) -> Any:
        return call(net, "embed", jnp.zeros(board, jnp.int8), blank_groups(problem))

    def once(net: Any) -> Any:
        before = net.initial_state()
        result = call(net, "step", before, embed(net))
        if not isinstance(result, tuple) or len(result) != 2:
            raise InputError(f"{name}.step must return a pair: the new state, and the heads")
        require_same(before, result[0], f"{name}.step", "state", has_same_types=False)
        require_heads(result[1], board, f"{name}.step")
        return ()

    with blamed(module, "initial_state", "It can use the fields, but no layer or parameter."):
        jax.eval_shape(lambda: module.initial_state())
    if all(getattr(getattr(module, each), "compact", False) for each in ("embed", "step")):
        # Flax numbers the layers of each such method from 0, and would silently share them.
        given, own = initialised(embed)
        _, other = initialised(
            lambda net: call(net, "step", net.initial_state(), jax.tree.map(jnp.zeros_like, given))
        )
        both = {*own.get("params", ())} & {*other.get("params", ())}
        if shared := [layer for layer in sorted(both) if re.search(r"_\d+$", layer)]:
            raise InputError(
                f"{name}.embed and {name}.step both call a layer {shared[0]}. Give their layers "
                "a name= each, or make them in setup."
            )
    if others := set(initialised(once)[1]) - {"params"}:
        raise InputError(
            f"{name} has the Flax collection {min(others)!r}, but a board network may have only "
            "parameters. Keep what changes in its state, and use LayerNorm in place of BatchNorm."
        )


def require_heads(heads: Any, board: tuple[int, ...], method: str) -> None:
    """Refuses anything but one to three heads, each with a number for every candidate."""
    shape: tuple[int, ...] = getattr(heads, "shape", ())
    if shape[1:] != board or not 1 <= shape[0] <= 3:
        advice = " Return logits[None] for a single head." if shape == board else ""
        raise InputError(
            f"{method} must return heads of shape [1 to 3, {board[0]}, {board[1]}], "
            f"got {_described(heads)}.{advice}"
        )


def require_decoder(decoder: Decoder, problem: Problem) -> None:
    """Refuses a decoder whose decision cannot be the input of its next one."""
    method = f"{type(decoder).__name__}.decide"

    def once() -> None:
        marks = jnp.zeros((problem.cells, problem.values), jnp.int8)
        beliefs = Beliefs(*jnp.zeros((3, *marks.shape)))
        with blamed(decoder, "start"):
            memory = jax.tree.map(jnp.asarray, decoder.start(marks))
        with blamed(decoder, "decide"):
            decision = decoder.decide(marks, memory, beliefs, jnp.int32(1))
        if not isinstance(decision, Decision):
            raise InputError(f"{method} must return a rmdc.boards.decoders.Decision")
        require_same(marks, decision.marks, method, "marks")
        require_same(memory, decision.memory, method, "memory")
        for name in ("resets", "gives_up"):
            if (found := _described(getattr(decision, name))) != "bool[]":
                raise InputError(f"{method} must return one boolean as {name}, got {found}")

    jax.eval_shape(once)


def require_same(
    before: PyTree, after: PyTree, method: str, noun: str, has_same_types: bool = True
) -> None:
    """Refuses a result that a compiled loop could not carry into its next turn."""

    def outline(tree: PyTree) -> Any:
        leaves, structure = jax.tree.flatten(tree)
        return structure, [(_described if has_same_types else jnp.shape)(leaf) for leaf in leaves]

    if outline(before) != outline(after):
        raise InputError(
            f"{method} must return the {noun} in the form that it was given, "
            f"{_described(before)}, got {_described(after)}"
        )


def _described(tree: PyTree) -> str:
    def one(leaf: Any) -> str:
        is_array = hasattr(leaf, "dtype") or isinstance(leaf, int | float)
        return f"{jax.typeof(leaf).dtype}{list(jnp.shape(leaf))}" if is_array else repr(leaf)

    return str(jax.tree.map(one, tree)).replace("'", "")
