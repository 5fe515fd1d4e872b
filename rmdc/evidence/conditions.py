"""One claim of a gate: a metric, or its margin over another, against a threshold."""

import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import Any

from rmdc.errors import InputError
from rmdc.evidence import intervals
from rmdc.evidence.intervals import Interval, Terms

PASS, AMBIGUOUS, FAIL = VERDICTS = ("PASS", "AMBIGUOUS", "FAIL")
ACROSS = ("seeds", "examples", "nothing")


@dataclasses.dataclass(frozen=True)
class Condition:
    """`metric` of `arm`, less `times` the `baseline` metric of the arm `versus`, if either is set.

    Attributes:
      versus: By default, the same arm.
      baseline: By default, the same metric.
      across: What the claim generalises over. With "seeds" it is about the mean of new seeds on
        new examples; with "examples", about each of these runs on new examples; with "nothing",
        about each measured value as it stands, such as a count that must be zero.
    """

    metric: str
    arm: str = "treatment"
    versus: str | None = None
    baseline: str | None = None
    times: float = 1
    at_least: float | None = None
    at_most: float | None = None
    across: str = "seeds"

    def __post_init__(self) -> None:
        names = (self.metric, self.arm, self.versus or "", self.baseline or "")
        if not all(isinstance(name, str) for name in names):
            raise InputError("metric, arm, versus and baseline are names, so they must be text")
        limits = [limit for limit in (self.at_least, self.at_most) if limit is not None]
        if not limits:
            raise InputError("it needs at_least or at_most")
        for number in (*limits, self.times):
            if type(number) not in (int, float) or not math.isfinite(number):
                raise InputError(f"at_least, at_most and times are numbers, got {number!r}")
        if limits != sorted(limits):
            raise InputError(f"at_least={self.at_least} is above at_most={self.at_most}")
        if self.across not in ACROSS:
            raise InputError(f"across is one of {', '.join(ACROSS)}, got {self.across!r}")
        if len(self.terms) == 1 and self.times != 1:
            raise InputError("times scales a `versus` or a `baseline`, and there is neither")
        if len(self.terms) == 2 and self.terms[0][1:] == self.terms[1][1:]:
            raise InputError(f"it compares {self.metric} of {self.arm!r} with itself")

    @classmethod
    def parsed(cls, definition: Any) -> "Condition":
        known = [field.name for field in dataclasses.fields(cls)]
        if not isinstance(definition, Mapping) or "metric" not in definition:
            raise InputError(f"expected a dict with a metric, got {definition!r}")
        if unknown := [key for key in definition if key not in known]:
            raise InputError(f"it has no field {unknown[0]!r}; the fields: {', '.join(known)}")
        return cls(**definition)

    @property
    def terms(self) -> list[tuple[float, str, str]]:
        """Each weight, arm and metric."""
        other = (-self.times, self.versus or self.arm, self.baseline or self.metric)
        return [(1, self.arm, self.metric), *([other] if self.versus or self.baseline else [])]

    @property
    def may_pool(self) -> bool:
        """Whether its interval may draw on the spread between the seeds of other arms."""
        is_one_metric = {metric for _, _, metric in self.terms} == {self.metric}
        return self.across == "seeds" and len(self.terms) == 2 and is_one_metric

    def __str__(self) -> str:
        scale = f"{self.times:g} x " * (self.times != 1)
        quantity = f" - {scale}".join(f"{metric} of {arm}" for _, arm, metric in self.terms)
        limits = {"at least": self.at_least, "at most": self.at_most}
        bounds = " and ".join(f"{word} {x:g}" for word, x in limits.items() if x is not None)
        return f"{quantity} is {bounds}" + " in each seed" * (self.across != "seeds")

    def judge(self, terms: Terms) -> dict[str, Any]:
        """The verdict, with the interval and the reason; of the worst seed, if each is judged."""
        if self.across == "seeds":
            return self._finding(intervals.interval(terms), "the interval")
        findings = []
        for seed in terms[0][1].seeds:
            interval = intervals.interval([(weight, sample.only(seed)) for weight, sample in terms])
            subject = f"the interval of seed {seed}"
            if self.across == "nothing":
                interval, subject = Interval(*[interval.value] * 3), f"the value of seed {seed}"
            findings.append(self._finding(interval, subject))
        return max(findings, key=lambda f: (VERDICTS.index(f["verdict"]), -self._room(f)))

    @property
    def _limits(self) -> tuple[float, float]:
        least = -math.inf if self.at_least is None else self.at_least
        return least, math.inf if self.at_most is None else self.at_most

    def _room(self, finding: Mapping[str, Any]) -> float:
        least, most = self._limits
        return min(finding["low"] - least, most - finding["high"])

    def _finding(self, interval: Interval, subject: str) -> dict[str, Any]:
        least, most = self._limits
        if not all(map(math.isfinite, interval)):
            verdict, reason = AMBIGUOUS, "is not finite"
        elif interval.high < least:
            verdict, reason = FAIL, f"is below {least:g}"
        elif interval.low > most:
            verdict, reason = FAIL, f"is above {most:g}"
        elif interval.low < least or interval.high > most:
            verdict, reason = AMBIGUOUS, f"includes {least if interval.low < least else most:g}"
        else:
            verdict, reason = PASS, "meets the threshold"
        found = {"condition": str(self), "verdict": verdict, "reason": f"{subject} {reason}"}
        return found | interval._asdict()


def overall(verdicts: Iterable[str]) -> str:
    """The worst. To pass on all at once is no likelier than on any one, so nothing is corrected."""
    return max(verdicts, key=VERDICTS.index)
