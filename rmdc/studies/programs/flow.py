"""Flow matching on the straight (optimal-transport) path from noise at t = 0 to bits at t = 1.

A bit is stored as -1 or +1. `t` must broadcast against the state. To sample is to integrate a
learned velocity field from noise.
"""

from collections.abc import Callable

import diffrax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

State = Float[Array, "*shape"]
Time = Float[Array, "..."]


def signed(probabilities: State) -> State:
    """The mean of bits that are set with these probabilities."""
    return 2 * probabilities - 1


def interpolated(noise: State, bits: State, t: Time) -> State:
    return (1 - t) * noise + t * signed(bits)


def velocity(probabilities: State, state: State, t: Time) -> State:
    """The mean velocity of the paths through `state`, given each bit's posterior. Needs t < 1."""
    return (signed(probabilities) - state) / (1 - t)


def destination(velocity: State, state: State, t: Time) -> State:
    """The inverse of `velocity`: where one Euler step to t = 1 lands, from 0 (unset) to 1 (set)."""
    return (state + (1 - t) * velocity + 1) / 2


def evidence(state: State, t: Time) -> State:
    """log p(state | the bit is set) - log p(state | it is not). Add it to a prior's logit."""
    return 2 * t * state / jnp.square(1 - t)


def velocity_error(predicted: State, noise: State, bits: State) -> State:
    """The flow-matching loss of each entry."""
    return jnp.square(predicted - (signed(bits) - noise))


METHODS = {"euler": diffrax.Euler, "heun": diffrax.Heun}


def integrate(
    velocity: Callable[[State, Time], State],
    start: State,
    end: Time | float,
    steps: Int[Array, ""] | int,
    method: str,
) -> State:
    """The state at time `end`, after equal steps from t = 0. Heun's evaluate `velocity` twice.

    `end` and `steps` may be traced, so that one compilation serves every schedule. With an `end`
    of zero no step is taken.
    """
    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, state, _: velocity(state, jnp.asarray(t))),
        METHODS[method](),
        t0=0.0,
        t1=end,
        # A hair longer, or rounding could leave a sliver for one more step.
        dt0=end / steps * (1 + 1e-5),
        y0=start,
        max_steps=None,
        adjoint=diffrax.ForwardMode(),  # A plain loop, with no checkpoints for a backward pass.
        throw=False,
    )
    return solution.ys[0]
