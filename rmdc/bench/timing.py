"""Times contenders against each other: checked, warmed, interleaved and repeated."""

import contextlib
import dataclasses
import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rmdc.bench import Settings


class WrongAnswer(Exception):
    """A contender's result failed its check, so its speed means nothing."""


@dataclasses.dataclass(frozen=True)
class Contender:
    name: str
    items: int  # How many of the race's units one call handles.
    run: Callable[[], Any]  # Returns only once its result is ready.
    is_right: Callable[[Any], bool]
    threads: int | None = None  # For rmdc's native kernels; None is every core.


@dataclasses.dataclass(frozen=True)
class Race:
    """One job, done in several ways. The others are compared with the first."""

    name: str
    unit: str
    contenders: Sequence[Contender]


@dataclasses.dataclass(frozen=True)
class Timing:
    contender: str
    items: int
    first_call_seconds: float  # With compilation.
    rates: list[float]  # Units a second of wall time, for each repeat.
    relative: float  # The median over repeats of this rate over the first contender's.

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)


def measure(race: Race, settings: Settings) -> list[Timing]:
    contenders = [each for each in race.contenders if each.name.split()[0] not in settings.skip]
    first_calls = [_first_call(race, contender) for contender in contenders]
    repeats = [
        [_rate(contender, settings.seconds) for contender in contenders]
        for _ in range(settings.repeats)
    ]
    return [
        Timing(
            contender.name,
            contender.items,
            first_calls[index],
            [rates[index] for rates in repeats],
            statistics.median(rates[index] / rates[0] for rates in repeats),
        )
        for index, contender in enumerate(contenders)
    ]


def _first_call(race: Race, contender: Contender) -> float:
    with _threads(contender.threads):
        started = time.perf_counter()
        result = contender.run()
        seconds = time.perf_counter() - started
    if not contender.is_right(result):
        raise WrongAnswer(f"{contender.name} gave a wrong answer in {race.name!r}")
    return seconds


def _rate(contender: Contender, least_seconds: float) -> float:
    with _threads(contender.threads):
        calls, started = 0, time.perf_counter()
        while True:
            contender.run()
            calls += 1
            if (seconds := time.perf_counter() - started) >= least_seconds:
                return calls * contender.items / seconds


@contextlib.contextmanager
def _threads(count: int | None) -> Iterator[None]:
    before = os.environ.get("RMDC_THREADS", "")
    os.environ["RMDC_THREADS"] = before if count is None else str(count)
    try:
        yield
    finally:
        os.environ["RMDC_THREADS"] = before
