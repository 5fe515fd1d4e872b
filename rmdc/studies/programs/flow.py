"""Flow matching on the straight (optimal-transport) path from noise at t = 0 to bits at t = 1.

A bit is stored as -1 or +1. `t` must broadcast against the state. To sample is to integrate a
learned velocity field from noise.
"""

from collections.abc import Callable

import jax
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


def integrate(
    velocity: Callable[[State, Time], State],
    start: State,
    end: Time | float,
    steps: Int[Array, ""] | int,
    method: str,
) -> State:
    """Returns the state at time `end`, after equal steps of Euler's or Heun's method from t = 0.

    `end` and `steps` may be traced, so that one compilation serves every schedule. With an `end`
    of zero no step is taken.
    """

    def step(number: Array, carried: tuple[State, Time]) -> tuple[State, Time]:
        state, t = carried
        # The first step is a hair longer than the others. Stored runs replay on these very times.
        later = jnp.where(number == 1, end / steps * (1 + 1e-5), end * (number / steps))
        later = jnp.where(number == steps, end, later)

        def stage(change: State, time: Time) -> tuple[State, State]:
            change = (later - t) * velocity(state + change, time)
            return change, change

        if method == "euler":
            return state + (later - t) * velocity(state, t), later
        _, changes = jax.lax.scan(stage, jnp.zeros_like(state), jnp.stack([t, later]))
        return state + changes.mean(0), later

    return jax.lax.fori_loop(1, 1 + steps * (end > 0), step, (start, jnp.zeros(())))[0]
