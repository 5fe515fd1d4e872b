"""A gate: a hypothesis and its conditions, registered before the runs and judged after them."""

import collections
import dataclasses
import datetime
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rmdc.errors import InputError
from rmdc.evidence import arms, conditions, fields, intervals, runs
from rmdc.evidence.arms import Arm
from rmdc.evidence.conditions import Condition
from rmdc.evidence.hashes import json_sha256
from rmdc.evidence.ledger import REGISTRATION, VERDICT, Entry, Ledger
from rmdc.evidence.runs import Run
from rmdc.settings import DEFAULTS_VERSION, version_of
from rmdc.storage import Location

FIRST_METHOD = "paired-t-gaffke"  # That of the entries which name none.
# For each run's folder, the hashes that its report will have.
DataHashes = Mapping[str, Mapping[str, str | None]]


class Planned(NamedTuple):
    """A run of a sweep, before it exists."""

    arm: str
    folder: str  # Under the sweep's.
    config: dict[str, Any]
    defaults_version: int = DEFAULTS_VERSION


@dataclasses.dataclass(frozen=True)
class Gate:
    name: str
    hypothesis: str
    conditions: Sequence[Condition]
    varies: Sequence[str]  # The only fields, or sections, in which compared arms may differ.
    plan: Sequence[Planned]  # The runs of the arms that the conditions name.
    pool: Sequence[Planned]  # The sweep's other runs, if their spread enters an interval.

    def metrics(self, arm: str) -> set[str]:
        return {m for each in self.conditions for _, its_arm, m in each.terms if its_arm == arm}

    def claims(self) -> dict[str, Any]:
        return {
            "hypothesis": self.hypothesis,
            "varies": list(self.varies),
            "conditions": {str(n): dataclasses.asdict(c) for n, c in enumerate(self.conditions, 1)},
        }


def defined(name: str, definition: Any, sweep: Sequence[Planned]) -> Gate:
    """Checks one entry of a config file's `get_gates()` against the file's sweep."""
    keys = set(definition) if isinstance(definition, Mapping) else set()
    if keys - {"varies"} != {"hypothesis", "conditions"}:
        raise InputError(f"expected dict(hypothesis=, conditions=, varies=), got {definition!r}")
    hypothesis, listed = definition["hypothesis"], definition["conditions"]
    varies = definition.get("varies", ())
    if not isinstance(hypothesis, str) or not hypothesis.strip():
        raise InputError(f"the hypothesis is a sentence, got {hypothesis!r}")
    if not isinstance(listed, list | tuple) or not listed:
        raise InputError(f"conditions is a list with at least one dict, got {listed!r}")
    if not isinstance(varies, list | tuple) or not all(isinstance(field, str) for field in varies):
        raise InputError(f"varies is a list of config fields, got {varies!r}")
    checked = []
    for number, each in enumerate(listed, 1):
        try:
            checked.append(Condition.parsed(each))
            _require_fair(checked[-1], varies, sweep)
        except InputError as error:
            raise InputError(f"condition {number}: {error}") from None
    named = {arm for condition in checked for _, arm, _ in condition.terms}
    seeds = collections.Counter(run.arm for run in sweep)
    poolable = {arm for arm, count in seeds.items() if count in intervals.POOLED_SEEDS}
    pools = len(poolable) >= intervals.LEAST_POOLED_ARMS and any(
        condition.may_pool and condition.metric not in runs.COSTS for condition in checked
    )
    return Gate(
        name,
        hypothesis,
        checked,
        varies,
        plan=[run for run in sweep if run.arm in named],
        pool=[run for run in sweep if pools and run.arm in poolable - named],
    )


def _require_fair(condition: Condition, varies: Sequence[str], sweep: Sequence[Planned]) -> None:
    configs = []
    for _, arm, _ in condition.terms:
        members = [run.config for run in sweep if run.arm == arm]
        if not members:
            names = ", ".join(dict.fromkeys(run.arm for run in sweep))
            raise InputError(f"the sweep has no arm {arm!r}, only {names}")
        if len(members) < 2 and condition.across == "seeds":
            raise InputError('one seed shows no spread; add seeds, or set across="examples"')
        configs.append(members[0])
    unmatched = {
        field: values
        for field, values in fields.differences(configs[0], configs[-1]).items()
        if not any(f"{field}.".startswith(f"{allowed}.") for allowed in varies)
    }
    if unmatched:
        raise InputError(
            f"{condition.arm!r} and {condition.versus!r} are not matched: they differ in "
            f"{fields.described(unmatched)}. If that is what the gate tests, list it in `varies`."
        )


def registration(ledger: Ledger, gate: Gate) -> Entry | None:
    """The gate's entry if it has one. Refuses a gate that has changed since."""
    if not (found := ledger.find(REGISTRATION, gate.name)):
        return None
    entry = found[0]
    then = {run["folder"]: run["config"] for run in entry["runs"]}
    now = {run.folder: run.config for run in gate.plan}
    changes = fields.differences(entry["claims"], gate.claims())
    if not changes and (others := sorted(then.keys() ^ now.keys())):
        changes = {"its runs": (f"{len(then)}", f"{len(now)}, see {others[0]}")}
    for folder in then:
        changes = changes or fields.differences(then[folder], now[folder])
    if changes:
        raise InputError(
            f"gate {gate.name!r} has changed since it was registered: {fields.described(changes)}. "
            "Restore it, or register the new one in another --workdir."
        )
    return entry


def require_unstarted(root: Location, gate: Gate) -> None:
    for run in gate.plan:
        if runs.is_run(root / run.folder):
            raise InputError(
                f"{root / run.folder} has already begun, and gate {gate.name!r} must come before "
                "its runs. Choose another --workdir."
            )


def require_same_examples(gate: Gate, data: DataHashes) -> None:
    held_out = {run.arm: data[run.folder] for run in gate.plan}
    for condition in gate.conditions:
        evaluator, other = (condition.terms[i][2].partition(".")[0] for i in (0, -1))
        hashes = {held_out[arm].get(evaluator) for _, arm, _ in condition.terms}
        if evaluator == other and len(hashes) > 1:
            raise InputError(
                f"gate {gate.name!r}: {condition.arm!r} and {condition.versus!r} have different "
                f"{evaluator} data, so their scores cannot be compared"
            )


def register(ledger: Ledger, gate: Gate, data: DataHashes, examples: Mapping[str, int]) -> Entry:
    """`examples` counts the outcomes of each metric that is a share of right answers."""
    require_unstarted(ledger.root, gate)
    planned = [
        run._asdict() | {"config_sha256": json_sha256(run.config), "data_sha256": data[run.folder]}
        for run in gate.plan
    ]
    pool = [
        {"arm": run.arm, "folder": run.folder, "config_sha256": json_sha256(run.config)}
        for run in gate.pool
    ]
    content = {"method": intervals.METHOD, "claims": gate.claims(), "runs": planned, "pool": pool}
    counts = {c.metric: examples[c.metric] for c in gate.conditions if c.metric in examples}
    return ledger.append(REGISTRATION, gate.name, content | {"examples": counts})


def method(entry: Entry) -> str:
    """Returns the name of the statistical method under which a ledger's entry was written."""
    return entry.get("method", FIRST_METHOD)


def terms(condition: Condition, sweep: Mapping[str, Arm]) -> intervals.Terms:
    """Returns the weighted samples that a condition is about, given every arm of its pool."""
    pooled = arms.samples(sweep.values(), condition.metric) if condition.may_pool else {}
    return [
        (weight, pooled[arm] if arm in pooled else sweep[arm].sample(metric))
        for weight, arm, metric in condition.terms
    ]


def judge(ledger: Ledger, gate: Gate) -> Entry:
    """Adds the verdict to the ledger, unless it is there already.

    A verdict is always given by today's method, and pools just the runs that were registered.
    """
    entry = registration(ledger, gate)
    if entry is None:
        raise InputError(f"gate {gate.name!r} is not registered in {ledger.root}")
    pool = entry.get("pool", [])
    members = {run["folder"]: Run(ledger.root / run["folder"]) for run in entry["runs"] + pool}
    earlier = ledger.find(VERDICT, gate.name)
    objections: list[str] = []
    for planned in entry["runs"]:
        objections += _objections(members[planned["folder"]], planned, entry["time"])
    for planned in pool:
        objections += _pool_objections(members[planned["folder"]], planned)
    objections = objections or [c for each in earlier for c in changes_since(ledger.root, each)]
    if objections:
        raise InputError("\n  ".join([f"cannot judge gate {gate.name!r}:", *objections]))
    if earlier:
        return earlier[0]

    by_arm = collections.defaultdict(list)
    for planned in entry["runs"] + pool:
        by_arm[planned["arm"]].append(members[planned["folder"]])
    sweep = {arm: arms.of_seeds(arm, its_runs) for arm, its_runs in by_arm.items()}
    findings = [condition.judge(terms(condition, sweep)) for condition in gate.conditions]
    content = {
        "registration": entry["sha256"],
        "method": intervals.METHOD,
        "verdict": conditions.overall(finding["verdict"] for finding in findings),
        "findings": findings,
        "cautions": list(_cautions(gate, sweep)),
        "reports": {folder: run.report_sha256 for folder, run in members.items()},
    }
    return ledger.append(VERDICT, gate.name, content)


def _cautions(gate: Gate, sweep: Mapping[str, Arm]) -> Iterator[str]:
    for arm in dict.fromkeys(run.arm for run in gate.plan):
        for evaluator in sorted({metric.partition(".")[0] for metric in gate.metrics(arm)}):
            if overlap := sweep[arm].overlap(evaluator):
                yield f"The {evaluator} examples of {arm}: {overlap}."


def changes_since(root: Location, verdict: Entry) -> Iterator[str]:
    """The reports behind a verdict that are no longer what was judged."""
    for folder, judged in verdict["reports"].items():
        path = root / folder / runs.REPORT
        if not path.is_file():
            yield f"{path} is missing, and gate {verdict['gate']!r} was judged on it"
        elif Run(path.parent).report_sha256 != judged:
            yield f"{path} has changed since gate {verdict['gate']!r} was judged on it"


def _pool_objections(run: Run, planned: Mapping[str, Any]) -> Iterator[str]:
    """Only the spread of such a run is used, so it may have begun before the registration."""
    if not runs.is_finished(run.folder):
        yield f"{run.folder} has not finished, and the gate pools its arm's spread between seeds"
    elif faults := run.faults():
        yield from faults
    elif json_sha256(run.config) != planned["config_sha256"]:
        yield f"{run.folder} has another config than was registered"


def _objections(run: Run, planned: Mapping[str, Any], registered: str) -> Iterator[str]:
    if not runs.is_finished(run.folder):
        state = "has not finished" if runs.is_run(run.folder) else "is missing"
        yield f"seed {planned['config']['seed']} of {planned['arm']!r} {state}: {run.folder}"
        return
    if faults := run.faults():
        yield from faults
        return
    started = run.report["started"]
    if datetime.datetime.fromisoformat(started) < datetime.datetime.fromisoformat(registered):
        yield f"{run.folder} began at {started}, before the registration at {registered}"
    if json_sha256(run.config) != planned["config_sha256"]:
        changes = fields.described(fields.differences(run.config, planned["config"]))
        yield f"{run.folder} has another config than was registered: {changes}"
    if run.defaults_version != (version := version_of(planned)):
        yield f"{run.folder} ran with other defaults than those registered, of version {version}"
    for name, expected in planned["data_sha256"].items():
        if run.report["data_sha256"].get(name) != expected:
            yield f"{run.folder} has other {name} data than was registered"
