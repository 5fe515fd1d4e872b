"""How large an effect a gate can detect, found by judging simulated sweeps as real ones are."""

import functools
from collections.abc import Iterator

import numpy as np
import scipy
from jaxtyping import Float

from rmdc.errors import InputError
from rmdc.evidence import intervals
from rmdc.evidence.conditions import Condition
from rmdc.evidence.intervals import Sample
from rmdc.evidence.ledger import Entry

POWER = 0.8
_TRIALS = 1000
# More of either would add a little power, and take long to simulate.
_MOST_EXAMPLES, _MOST_ARMS = 4000, 12


def simulated(
    truths: Float[np.ndarray, "arm trial seed"],
    examples: int,
    random: np.random.Generator,
    suitability: float = 0.0,
) -> Iterator[Sample]:
    """Yields what each arm's runs would measure, on examples whose difficulty all arms share.

    Args:
      truths: Each run's true value, which is a share if there are examples.
      examples: The right-or-wrong outcomes of a run. With 0, its value is measured exactly.
      random: The source of the outcomes.
      suitability: How much an example suits one arm more than another, in probits.
    """
    _, trials, seeds = truths.shape
    difficulty = random.standard_normal((trials, 1, examples), np.float32)
    for values in truths:
        outcomes = None
        if examples:
            ability = scipy.special.ndtri(values)[..., None] * np.sqrt(2 + suitability**2)
            own = suitability * random.standard_normal(difficulty.shape, np.float32)
            noise = random.standard_normal((trials, seeds, examples), np.float32)
            outcomes = noise + (difficulty + own) < ability
            values = outcomes.mean(-1)
        yield Sample(tuple(range(seeds)), np.repeat(values[..., None], 3, -1), outcomes, "same")


@functools.cache
def detectable(
    spread: float,
    seeds: int,
    weights: tuple[float, ...] = (1, -1),
    examples: int = 0,
    arms: int = 0,
) -> float:
    """Returns how far the truth must clear a threshold, to pass with the probability `POWER`.

    >>> round(detectable(spread=0.04, seeds=5), 1)
    0.1

    Args:
      spread: The standard deviation of an arm's true value between seeds.
      seeds: The seeds of each arm.
      weights: Each term's weight: (1,) for one arm's level, and (1, -1) for a difference.
      examples: The right-or-wrong outcomes behind a share, or 0 for any other metric. A share is
        taken to be near a half, where its examples add the most noise.
      arms: The arms whose spread is pooled.
    """
    random, shape = np.random.default_rng(0), (max(min(arms, _MOST_ARMS), 2), _TRIALS, seeds)
    centre = 0.5 if examples else 2 + 10 * spread  # Any other metric must not look like a share.
    truths = random.normal(centre, spread, shape).clip(0, 1 if examples else None)
    samples = intervals.pooled([*simulated(truths, min(examples, _MOST_EXAMPLES), random)])
    low = intervals.lower_bound([*zip(weights, samples, strict=False)])
    return float(np.quantile(centre * sum(weights) - low, POWER))


def require_spread(spread: float) -> None:
    """Refuses what cannot be a standard deviation."""
    if not 0 <= spread < np.inf:
        raise InputError(f"the spread between seeds is a number from 0 up, got {spread}")


def notes(registration: Entry, spread: float) -> Iterator[str]:
    """Yields a sentence for each of a gate's conditions that generalises over seeds."""
    planned = [*registration["runs"], *registration.get("pool", ())]
    arms = len({run["arm"] for run in planned})
    for number, fields in registration["claims"]["conditions"].items():
        if (condition := Condition(**fields)).across != "seeds":
            continue
        seeds = sum(run["arm"] == condition.arm for run in planned)
        weights = tuple(weight for weight, _, _ in condition.terms)
        examples = registration.get("examples", {}).get(condition.metric, 0)
        effect = detectable(spread, seeds, weights, examples, arms * condition.may_pool)
        noise = f"on {examples:,} examples" if examples else "with no noise from examples"
        yield (
            f"Power of condition {number}: if seeds vary by {spread:g}, then {seeds} of them, "
            f"{noise}, pass {POWER:.0%} of the time when the truth clears the threshold by "
            f"{effect:.2g}."
        )
