"""Simulated sweeps with a known truth.

`python -m tests.evidence.simulation` prints results/simulation.json.
"""

import json
from typing import NamedTuple

import numpy as np
from scipy import special

from rmdc.evidence import intervals, power


class World(NamedTuple):
    """The first arm is set against the second. The last mean and spread fill the other arms."""

    means: tuple[float, ...]
    spreads: tuple[float, ...]  # The standard deviation of a run's true share between seeds.
    examples: int = 500  # With 0, each run's true share is known exactly.
    arms: int = 8
    is_skewed: bool = False  # Means and spreads are then of probits, and not of shares.
    suitability: float = 0.0  # How much an example suits one arm more than another, in probits.
    is_level: bool = False  # The claim is about the first arm alone.


def skewed(shares, spreads, **options):
    """Gives a world whose seeds have normal probits, and whose arms have these mean shares."""
    count = max(len(shares), len(spreads))
    means = special.ndtri(padded(shares, count)) * np.hypot(1, padded(spreads, count))
    return World(tuple(means), spreads, is_skewed=True, **options)


def padded(values, count):
    return np.array([*values, *[values[-1]] * count][:count])


def sweeps(world, seeds, trials, random):
    means, spreads = (padded(each, world.arms)[:, None, None] for each in world[:2])
    drawn = random.normal(means, spreads, (world.arms, trials, seeds))
    shares = special.ndtr(drawn) if world.is_skewed else drawn.clip(0, 1)
    return power.simulated(shares, world.examples, random, world.suitability)


def truth(world):
    means, spreads = (padded(each, 2) for each in world[:2])
    first, second = special.ndtr(means / np.hypot(1, spreads)) if world.is_skewed else means
    return first if world.is_level else first - second


def pass_rate(world, seeds, trials, threshold=None, pool=intervals.pooled):
    """Gives how often `at_least=threshold` passes. By default, the threshold is the truth."""
    random, passes = np.random.default_rng(0), []
    for batch in np.diff([*range(0, trials, 2000), trials]):
        first, second, *_ = pool(list(sweeps(world, seeds, batch, random)))
        low = intervals.lower_bound([(1, first), *[(-1, second)] * (not world.is_level)])
        passes.append(low >= (truth(world) if threshold is None else threshold))
    return np.concatenate(passes).mean()


# The noise from 500 examples brings each spread up to the 4 points that a user would see.
GAINS = {
    "55.8% against 45%": World((0.558, 0.45), (0.0357,)),
    "87.8% against 77%": World((0.878, 0.77), (0.0378, 0.0367)),
    "the same, with no noise from examples": World((0.878, 0.77), (0.04,), 0),
}
NULLS = {
    "equal spreads": World((0.5,), (0.04,)),
    "spreads from 6 points down to 3": World((0.5,), tuple(np.geomspace(0.06, 0.03, 8))),
    "one arm 1.5 times as noisy as the rest": World((0.5,), (0.06, 0.04)),
    "two arms alone, one 3 times as noisy": World((0.5,), (0.09, 0.03), arms=2),
    "examples suit one arm, and seeds are alike": World((0.6,), (0.0,), 200, suitability=1.5),
    "both at 99%": skewed((0.99,), (0.3,)),
    "both at 1%": skewed((0.01,), (0.3,)),
    "91% against 97%": skewed((0.91, 0.97), (0.5,)),
    "both at 95%, one 3 times as noisy": skewed((0.95,), (0.75, 0.25)),
    "93% against 7%": skewed((0.93, 0.07), (0.7,)),
    "80% against an untrained arm": skewed((0.8, 1e-7, 0.8), (0.4, 0.0, 0.15)),
    "one arm at 50%": World((0.5,), (0.08,), arms=2, is_level=True),
    "one arm at 93%": skewed((0.93,), (0.7,), arms=2, is_level=True),
    "one arm at 99%": skewed((0.99,), (0.5,), arms=2, is_level=True),
    "one arm at 1%": skewed((0.01,), (0.5,), arms=2, is_level=True),
}
# A few seeds often fail to show that an arm is the noisy or the skewed one.
LIMITS = {
    "both arms 2 times as noisy as the rest": World((0.5,), (0.08, 0.08, 0.04)),
    "one arm 2 times as noisy": World((0.5,), (0.08, 0.04)),
    "one arm 3 times as noisy": World((0.5,), (0.09, 0.03)),
    "one arm 5 times as noisy": World((0.5,), (0.1, 0.02)),
    "70% against 88%, with spreads of 15 and 9 points": skewed((0.7, 0.88), (0.45,)),
}

if __name__ == "__main__":
    rates = {
        group: {
            name: {seeds: pass_rate(world, seeds, 10_000, threshold) for seeds in (3, 4, 5)}
            for name, world in worlds.items()
        }
        for group, worlds, threshold in (
            ("gains", GAINS, 0),
            ("nulls", NULLS, None),
            ("limits", LIMITS, None),
        )
    }
    print(json.dumps(rates, indent=2))
