"""Where each gate of a ledger stands, as a table."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rmdc.evidence import arms, comparison, gates, intervals, power, published, runs
from rmdc.evidence.arms import Arm
from rmdc.evidence.conditions import Condition
from rmdc.evidence.ledger import REGISTRATION, VERDICT, Entry, Ledger
from rmdc.evidence.tables import Cell, Figure, Table

REGISTERED = "REGISTERED"
VOID = "VOID"  # Judged, on reports or published figures that have since changed.


class Standing(NamedTuple):
    gate: str
    status: str
    hypothesis: str
    table: Table


def standings(ledger: Ledger, spread: float | None = None) -> list[Standing]:
    """Returns each gate with the verdict that it was given, after checking what that rests on.

    In a sweep's folder, that is the reports. Where a table of runs stands in their place, each
    estimate is computed again from the table. Given a `spread` between seeds, a gate with no
    verdict yet says how large an effect it can detect.
    """
    registrations, table = ledger.find(REGISTRATION), ledger.root / published.TABLE
    folders = (ledger.root / run["folder"] for entry in registrations for run in entry["runs"])
    sweep = None
    if registrations and table.is_file() and not any(map(runs.is_run, folders)):
        sweep = {arm.name: arm for arm in arms.gathered([table])[0]}
    return [_standing(ledger, entry, sweep, spread) for entry in registrations]


def _standing(
    ledger: Ledger, registration: Entry, sweep: Mapping[str, Arm] | None, spread: float | None
) -> Standing:
    name, claims = registration["gate"], registration["claims"]
    conditions = [Condition(**each) for each in claims["conditions"].values()]
    notes = [f"Hypothesis: {claims['hypothesis']}", *_arms(registration), _stamp(registration)]
    if not (verdicts := ledger.find(VERDICT, name)):
        notes += [] if spread is None else power.notes(registration, spread)
        table = Table(f"{name}: {REGISTERED}", ["condition"], [[str(c)] for c in conditions], notes)
        return Standing(name, REGISTERED, claims["hypothesis"], table)
    verdict = verdicts[0]
    header = ["verdict", "condition", "estimate", "reason"]
    rows: list[list[Cell]] = [
        [f["verdict"], f["condition"], Figure(f["value"], f["low"], f["high"]), f["reason"]]
        for f in verdict["findings"]
    ]
    notes += [_stamp(verdict), *verdict.get("cautions", ())]
    if sweep is None:
        changes = list(gates.changes_since(ledger.root, verdict))
    else:
        terms = [_published_terms(condition, sweep) for condition in conditions]
        changes = [
            f"The estimate does not follow from {published.TABLE}: {condition}"
            for condition, each, finding in zip(conditions, terms, verdict["findings"], strict=True)
            if each and not _follows(condition, each, finding["value"])
        ]
        notes += _what_was_checked(terms, agrees=not changes)
        is_over_seeds = any(condition.across == "seeds" for condition in conditions)
        if is_over_seeds and gates.method(verdict) != intervals.METHOD:
            header.append("today's interval")
            notes.append(
                f"Today's interval is by {intervals.METHOD}, from {published.TABLE}. "
                "The verdict stands as it was given."
            )
            for row, condition, each in zip(rows, conditions, terms, strict=True):
                row.append(_today(condition, each))
    status = VOID if changes else verdict["verdict"]
    table = Table(f"{name}: {status}", header, rows, notes + changes)
    return Standing(name, status, claims["hypothesis"], table)


def _published_terms(condition: Condition, sweep: Mapping[str, Arm]) -> intervals.Terms:
    """Returns no terms if the table lacks an arm or a metric of the condition."""
    is_there = all(arm in sweep and m in sweep[arm].metrics for _, arm, m in condition.terms)
    return gates.terms(condition, sweep) if is_there else []


def _follows(condition: Condition, terms: intervals.Terms, recorded: float) -> bool:
    """A finding records the mean over seeds, or else the value of its worst seed."""
    if len({sample.seeds for _, sample in terms}) > 1:
        return False
    values = np.sum([weight * sample.values for weight, sample in terms], 0)
    candidates = [values.mean()] if condition.across == "seeds" else values
    return any(runs.is_close(value, recorded, 1e-9) for value in candidates)


def _today(condition: Condition, terms: intervals.Terms) -> Figure | None:
    if not terms or condition.across != "seeds":
        return None
    if len(terms) == 1:
        return comparison.estimate(condition.metric, terms[0][1])._replace(is_share=False)
    return Figure(*intervals.interval(terms))


def _what_was_checked(terms: list[intervals.Terms], agrees: bool) -> list[str]:
    absent = [str(number) for number, each in enumerate(terms, 1) if not each]
    checked = "Checked: the ledger's hashes"
    if agrees and len(absent) < len(terms):
        count = f"{len(terms) - len(absent)} of {len(terms)}"
        checked += f", and that {count} estimates follow from {published.TABLE}"
    notes = [
        f"{checked}.",
        "Not checked: the reports, the weights and the intervals, since the runs are not here.",
    ]
    if absent:
        notes.append(f"Not in {published.TABLE}, so not checked: condition {', '.join(absent)}.")
    return notes


def _arms(registration: Entry) -> list[str]:
    configs: dict[str, list[dict]] = {}
    for run in registration["runs"]:
        configs.setdefault(run["arm"], []).append(run["config"])
    lines = [
        f"Arm {arm}: {each[0]['steps']:,} steps, seeds {', '.join(str(c['seed']) for c in each)}"
        for arm, each in configs.items()
    ]
    if others := dict.fromkeys(run["arm"] for run in registration.get("pool", ())):
        lines.append(f"Pooled with them for the spread between seeds: {', '.join(others)}")
    return lines


def _stamp(entry: Entry) -> str:
    when = f"{entry['kind'].capitalize()} at {entry['time'][:19]} UTC"
    return f"{when}, method {gates.method(entry)}: {entry['sha256']}"
