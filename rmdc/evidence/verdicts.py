"""Where each gate of a ledger stands, as a table."""

from typing import NamedTuple

from rmdc.evidence import gates
from rmdc.evidence.conditions import Condition
from rmdc.evidence.ledger import Entry, Ledger
from rmdc.evidence.tables import Figure, Table

REGISTERED = "REGISTERED"
VOID = "VOID"  # Judged, on reports that have since changed.


class Standing(NamedTuple):
    gate: str
    status: str
    hypothesis: str
    table: Table


def standings(ledger: Ledger) -> list[Standing]:
    return [standing(ledger, entry) for entry in ledger.find(gates.REGISTRATION)]


def standing(ledger: Ledger, registration: Entry) -> Standing:
    name, claims = registration["gate"], registration["claims"]
    notes = [f"Hypothesis: {claims['hypothesis']}", *_arms(registration), _stamp(registration)]
    if not (verdicts := ledger.find(gates.VERDICT, name)):
        rows = [[str(Condition(**each))] for each in claims["conditions"].values()]
        table = Table(f"{name}: {REGISTERED}", ["condition"], rows, notes)
        return Standing(name, REGISTERED, claims["hypothesis"], table)
    changes = list(gates.changes_since(ledger.root, verdicts[0]))
    status = VOID if changes else verdicts[0]["verdict"]
    findings = [
        [f["verdict"], f["condition"], Figure(f["value"], f["low"], f["high"]), f["reason"]]
        for f in verdicts[0]["findings"]
    ]
    header = ["verdict", "condition", "estimate", "reason"]
    table = Table(f"{name}: {status}", header, findings, [*notes, _stamp(verdicts[0]), *changes])
    return Standing(name, status, claims["hypothesis"], table)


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
