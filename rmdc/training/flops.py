"""Counts the floating-point operations of a function's matrix products, without running it.

A multiplication and an addition count as two. Other operations are left out, as is usual. A loop of
unknown length counts once, and of several branches the dearest counts.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
from jax.extend import core

from rmdc.kernels import recurrence


def count(function: Callable[..., Any], *args: Any) -> int:
    """Returns the FLOPs of `function(*args)`.

    >>> count(lambda x: x @ x, jax.numpy.ones((3, 3)))
    54
    """
    return _of_jaxpr(jax.make_jaxpr(function)(*args).jaxpr)


def _of_jaxpr(jaxpr: core.Jaxpr) -> int:
    return sum(map(_of_equation, jaxpr.eqns))


def _of_equation(equation: core.JaxprEqn) -> int:
    name, params = equation.primitive.name, equation.params
    shapes = [getattr(each.aval, "shape", ()) for each in (*equation.invars, *equation.outvars)]
    if name == "dot_general":
        (summed, _), _ = params["dimension_numbers"]
        return 2 * math.prod(shapes[-1]) * math.prod(shapes[0][axis] for axis in summed)
    if name == "conv_general_dilated":
        features = shapes[1][params["dimension_numbers"].rhs_spec[0]]
        return 2 * math.prod(shapes[-1]) * math.prod(shapes[1]) // features
    if name == "ffi_call" and params["target_name"] == recurrence.TARGET:
        return int(dict(params["attributes"])["flops"])
    inner = [_of_jaxpr(each) for each in core.jaxprs_in_params(params)]
    return max(inner) if name == "cond" else sum(inner) * params.get("length", 1)
