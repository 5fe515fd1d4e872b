"""The config fields that vary between arms, and the choice of the best arm on validation data."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rmdc.errors import InputError
from rmdc.evidence import fields
from rmdc.evidence.arms import Arm, require_metric

TEST, VALIDATION = "test", "validation"
MOST_FIELDS = 6  # With more varied fields, only the table of arms shows them all.
Varied = dict[str, dict[str, Any]]  # Under each field, the value of each arm that has one.
_HIGHER_IS_BETTER = re.compile(r"accuracy|exact_match|validity|(^|_)f1($|_)")


class Criterion(NamedTuple):
    """The metric that picks an arm, and whether its highest mean does, or its lowest."""

    metric: str
    is_highest: bool = True


class Choice(NamedTuple):
    criterion: Criterion
    best: Sequence[Arm]  # The chosen arm, then any that tie with it.


def varied(arms: Sequence[Arm]) -> Varied:
    """Returns each field but the seed that is not the same in all arms whose config is known."""
    configs = {arm.name: fields.flattened(arm.config) for arm in arms if arm.config}
    found = {}
    for field in sorted({field for config in configs.values() for field in config} - {"seed"}):
        values = {name: config[field] for name, config in configs.items() if field in config}
        first, *rest = values.values()
        if len(values) < len(configs) or any(value != first for value in rest):
            found[field] = values
    return found


def shown(value: Any) -> str | int | float:
    """Returns a field's value for a table or an axis: a number, or else text."""
    return value if type(value) in (str, int, float) else json.dumps(value, ensure_ascii=False)


def usual_criterion(arms: Sequence[Arm], metric: str) -> Criterion | None:
    """Returns the metric's twin on validation data, if its name says that higher is better."""
    name = metric.partition(".")[2]
    twin = f"{VALIDATION}.{name}"
    is_scored = sum(twin in arm.metrics for arm in arms) > 1
    return Criterion(twin) if is_scored and _HIGHER_IS_BETTER.search(name) else None


def chosen(arms: Sequence[Arm], criterion: Criterion) -> Choice:
    """Picks the arm with the best mean over its seeds. Arms without a finite one are passed over.

    Args:
      arms: The candidates, which must have been scored on the same examples.
      criterion: Its metric may leave out "validation.", and may not be one of `test`.
    """
    metric = criterion.metric if "." in criterion.metric else f"{VALIDATION}.{criterion.metric}"
    if metric.startswith(f"{TEST}."):
        raise InputError(f"an arm that is picked on {metric} looks too good there; use validation")
    require_metric(metric, {name for arm in arms for name in arm.metrics}, "this comparison")
    scored = [arm for arm in arms if metric in arm.metrics]
    if len({arm.data_sha256(metric) for arm in scored}) > 1:
        raise InputError(f"the arms have {metric} on different examples, so it cannot rank them")
    means = {arm.name: float(arm.sample(metric).values.mean()) for arm in scored}
    if not (finite := list(filter(math.isfinite, means.values()))):
        raise InputError(f"no arm has a finite {metric}")
    top = max(finite) if criterion.is_highest else min(finite)
    best = [arm for arm in scored if math.isclose(means[arm.name], top, rel_tol=1e-12)]
    return Choice(criterion._replace(metric=metric), best)
