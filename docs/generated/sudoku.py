"""The tables of the README and of docs/studies/sudoku.md."""

from typing import Any

from rmdc.evidence.tables import Figure

from .blocks import block
from .figures import document, number, percent, table

Metrics = dict[str, Any]

# Each set's report, evaluator, short name and credit.
_SETS = [
    ("generated", "test", "generated, minimal", ""),
    ("public", "rrn_valid.csv", "RRN validation", " (Palm et al.)"),
    ("public", "17_clue.txt", "17 clues", ", a quarter of the list (Royle and others)"),
    ("public", "top1465.txt", "top1465", " (magictour)"),
    ("extreme_test", "extreme_test.csv", "Sudoku-Extreme", ", a part of the test set (Sapient)"),
    ("hardest", "forum_hardest_11plus.txt", "the players' forum's hardest", ", a quarter of 11+"),
    ("public", "16x16.txt", "16x16, a size never trained on", " (owhygithub/sudoku-sat-solvers)"),
]
_PROBLEMS = (
    "sudoku4",
    "sudoku6",
    "sudoku16",
    "sudoku25",
    "diagonal",
    "jigsaw",
    "latin",
    "colouring",
)


def _shipped(report: str, evaluator: str) -> Metrics:
    return document(f"shipped/{report}.json")["metrics"][evaluator]


def _count(metrics: Metrics, name: str) -> str:
    return f"{round(metrics[name]['value'] * metrics[name]['n']):,} of {metrics[name]['n']:,}"


@block
def headline() -> str:
    rows = []
    for report, evaluator, name, _ in _SETS:
        found = _shipped(report, evaluator)
        solved = [_count(found, who + "board_accuracy") for who in ("", "hand_rule_")]
        spent = [number(found[who + "mean_evaluations"]["value"]) for who in ("", "hand_rule_")]
        rows.append([name, *solved, *spent])
    header = ["puzzles", "the model solves", "the hand rule solves"]
    return table([*header, "the model's mean evaluations", "the hand rule's"], rows)


@block
def shipped() -> str:
    rows, budgets = [], (16, 64, 256, 1024, 16384)
    for report, evaluator, name, credit in _SETS:
        found = _shipped(report, evaluator)
        label = f"{name}{credit}; n = {found['board_accuracy']['n']:,}"
        for first, solver, who in ((label, "model", ""), ("", "hand rule", "hand_rule_")):
            *within, whole = (f"{who}board_accuracy_within_{budget}" for budget in budgets)
            shares = [
                *(percent(found[each]["value"]) for each in within),
                percent(Figure.of(found[whole]), 2),
            ]
            rows.append(
                [first, solver, *shares, number(Figure.of(found[who + "mean_evaluations"]))]
            )
    header = ["puzzles", "solver", *(f"within {budget:,}" for budget in budgets)]
    return table([*header, "mean evaluations"], rows, labels=2)


@block
def demo() -> str:
    def row(label: str, seconds: str, found: Metrics, who: str = "") -> list[str]:
        shares = (Figure.of(found[f"{who}board_accuracy{tail}"]) for tail in ("", "_within_64"))
        return [
            label,
            seconds,
            *map(percent, shares),
            number(Figure.of(found[who + "mean_evaluations"]), 1),
        ]

    reports = [document(f"demo/seed-{seed}.json") for seed in range(3)]
    control = document("shipped/generated.json")
    assert {each["data_sha256"]["test"] for each in reports} == {control["data_sha256"]["test"]}
    rows = [
        row(f"seed {seed}", f"{each['train_seconds']:.0f} s", each["metrics"]["test"])
        for seed, each in enumerate(reports)
    ]
    rows.append(row("hand rule", "", control["metrics"]["test"], "hand_rule_"))
    return table(["", "training on two cores", "solved", "within 64", "mean evaluations"], rows)


@block
def guided() -> str:
    found, searches = _shipped("extreme_test", "extreme_test.csv"), ("guided", "mrv")
    labels = {"solve": "guesses to the first solution", "count": "guesses to prove it unique"}
    rows = [
        [label, *(number(Figure.of(found[f"{each}_guesses_to_{aim}"]), 1) for each in searches)]
        for aim, label in labels.items()
    ]
    times = (
        number(found[f"{each}_seconds_to_count"]["value"], 0, 1000, " ms") for each in searches
    )
    return table(["for each puzzle", "guided", "MRV"], [*rows, ["time to prove it unique", *times]])


@block
def problems() -> str:
    files = {f"`problems:{name}`": f"problems/{name}.json" for name in _PROBLEMS}
    rows = []
    for label, file in (files | {"`transformer:small`": "transformer_small.json"}).items():
        found = (report := document(file))["metrics"]["test"]
        solved = (Figure.of(found[who + "board_accuracy"]) for who in ("", "hand_rule_", "greedy_"))
        spent = (number(found[who + "mean_evaluations"]["value"]) for who in ("", "hand_rule_"))
        counts = found["board_accuracy"]["n"], report["data"]["test"]["trained_on"]
        rows.append([label, *map(number, counts), *map(percent, solved), *spent])
    header = ["config", "n", "trained on", "model", "hand rule", "greedy"]
    return table([*header, "the model's mean evaluations", "the hand rule's"], rows)
