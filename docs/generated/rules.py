"""The tables of docs/studies/rules.md."""

from collections import Counter, defaultdict
from typing import Any

from rmdc.evidence.tables import Figure
from rmdc.training import weights

from .blocks import block
from .figures import RESULTS, document, number, percent, rounded, table

Metrics = dict[str, Any]

_SOLVERS = {"": "model", "hand_rule_": "hand rule", "set_rule_": "set rule"}
_PUBLIC = {
    "killer.jsonl": "Killer Sudoku",
    "kakuro.jsonl": "Kakuro",
    "kenken.jsonl": "KenKen",
    "uf50-218": "SATLIB uf50",
    "uf100-430": "SATLIB uf100",
    "uf250-1065": "SATLIB uf250",
    "inst25x25_45": "25x25, 45% given",
}
_COLOURS = {"myciel3": 4, "myciel4": 5, "queen5_5": 5, "anna": 11, "DSJC125.1": 5, "le450_5a": 5}


def _public(name: str) -> Metrics:
    reports = (document(f"rules/{path.name}") for path in (RESULTS / "rules").glob("*.json"))
    (found,) = (each["metrics"][name] for each in reports if name in each.get("metrics", ()))
    return found


def _count(estimate: dict[str, float]) -> str:
    return f"{round(estimate['value'] * estimate['n'])} of {estimate['n']}"


def _median(estimate: dict[str, float]) -> str:
    return "over 16,384" if estimate["value"] >= 16384 else number(estimate["value"])


@block
def headline() -> str:
    rows = []
    for file, name in _PUBLIC.items():
        found, both = _public(file), ("", "hand_rule_")
        solved = (_count(found[f"{who}board_accuracy"]) for who in both)
        rows.append([name, *solved, *(_median(found[f"{who}median_evaluations"]) for who in both)])
    header = ["problems", "the model solves", "the hand rule solves"]
    return table([*header, "the model's median evaluations", "the hand rule's"], rows)


@block
def public() -> str:
    rows = []
    for file, name in _PUBLIC.items():
        found = _public(file)
        for who in (who for who in _SOLVERS if f"{who}board_accuracy" in found):
            solved, median = found[f"{who}board_accuracy"], found[f"{who}median_evaluations"]
            within = (found[f"{who}board_accuracy_within_{n}"]["value"] for n in (64, 1024))
            rows.append(
                [
                    "" if who else f"{name}; n = {solved['n']}",
                    _SOLVERS[who],
                    *map(percent, within),
                    percent(Figure.of(solved)),
                    number(Figure.of(median)) if median["high"] < 16384 else _median(median),
                ]
            )
    header = ["problems", "solver", "within 64", "within 1,024", "within 16,384"]
    return table([*header, "median evaluations"], rows, labels=2)


@block
def graphs() -> str:
    def cell(found: Metrics, who: str) -> str:
        is_solved = found[f"{who}board_accuracy"]["value"]
        return number(found[f"{who}mean_evaluations"]["value"]) if is_solved else "not solved"

    rows = (
        [name, str(colours), *(cell(_public(f"{name}.col"), who) for who in ("", "hand_rule_"))]
        for name, colours in _COLOURS.items()
    )
    return table(["graph", "colours", "the model's evaluations", "the hand rule's"], rows)


@block
def generated() -> str:
    report = document(weights.named()["rules"] / "report.json")
    found, data, rows = report["metrics"]["test"], report["config"]["data"], []
    names = dict.fromkeys(map(str.strip, f"{data['family']} + {data['unseen']}".split("+")))
    labels = [name.partition("_on_")[2] for name in found if name.startswith("board_accuracy_on_")]
    for name, label in zip(names, labels, strict=True):
        solved = [found[f"{who}board_accuracy_on_{label}"] for who in _SOLVERS]
        medians = (_median(found[f"{who}median_evaluations_on_{label}"]) for who in _SOLVERS)
        row = [
            percent(Figure.of(solved[0]), 0),
            *(percent(each["value"], 0) for each in solved[1:]),
        ]
        rows.append(
            [
                f"`{name}`" + ", unseen" * (name in map(str.strip, data["unseen"].split("+"))),
                *row,
                " / ".join(medians),
            ]
        )
    return table(["family", *_SOLVERS.values(), "their median evaluations"], rows)


@block
def kernel() -> str:
    (race,) = (r for r in document("rules/kernel.json")["races"] if r["name"].endswith("Killer"))
    rows = (
        [each["contender"], rounded(each["rate"]), f"{each['relative']:.1f}x"]
        for each in race["timings"]
    )
    return table(["", "evaluations a second", "ratio"], rows)


@block
def solvers() -> str:
    """Joins every run in results/solvers/, and adds up the sets that the same row stands for."""
    sets = {
        "killer": "Killer Sudoku",
        "kakuro": "Kakuro",
        "kenken": "KenKen",
        "uf50": "SATLIB uf50",
        "uf100": "SATLIB uf100",
        "uf250": "SATLIB uf250",
        "uuf50": "SATLIB uuf50, refuted",
        "inst25x25_45": "25x25, 45% given",
        "inst25x25_60": "25x25, 60% given",
        ".col": "DIMACS graphs",
    }
    names = {
        "exact": "our exact search",
        "counting": "counting to two",
        "kissat": "Kissat",
        "cp-sat": "CP-SAT",
        "local": "local search",
        "model": "the model, within 1,024",
    }
    found: dict[tuple[str, str], Counter] = defaultdict(Counter)
    for path in sorted((RESULTS / "solvers").glob("*.json")):
        for each in document(f"solvers/{path.name}")["sets"]:
            row = max((key for key in sets if key in each["name"]), key=len)
            for result in each["results"]:
                counts = ("problems", "solved", "refuted", "wall_seconds")
                found[row, result["solver"]].update({key: result[key] for key in counts})

    def cell(total: Counter | None) -> str:
        if total is None:
            return ""
        time, done = total["wall_seconds"] / total["problems"], total["solved"] + total["refuted"]
        return rounded(1000 * time, 2) + (f" ({done} solved)" if done < total["problems"] else "")

    shown = [solver for solver in names if any(solver == each for _, each in found)]
    rows = (
        [label, str(found[row, "exact"]["problems"]), *(cell(found.get((row, s))) for s in shown)]
        for row, label in sets.items()
    )
    return table(["ms a problem", "n", *(names[solver] for solver in shown)], rows)
