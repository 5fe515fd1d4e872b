"""The tables of docs/studies/transformer.md and extreme.md."""

from typing import Any

from rmdc.evidence.tables import Figure
from rmdc.training import weights

from .blocks import block
from .figures import Sweep, document, number, percent, quoted, table

PILOT = Sweep("paper/transformer_pilot")
_EXTREME = "extreme_test.csv"


def _flops(count: float) -> str:
    return f"{count:.1e}".replace("e+0", "e").replace("e+", "e")


@block
def shipped() -> str:
    alone = document(weights.named()["transformer"] / "report.json")
    rows = []
    for decoder, report in (("one pass", alone), ("commits", document("transformer/commits.json"))):
        found = report["metrics"]["test"]
        for who, prefix in (("transformer", ""), ("hand rule", "hand_rule_")):
            shares = (
                percent(Figure.of(found[f"{prefix}board_accuracy_within_{n}"], True))
                for n in (32, 64, 128)
            )
            cost = "" if prefix else _flops(alone["flops"]["training"])
            rows.append([who, decoder, *shares, cost])
    rows.append(quoted("the paper", "one pass", "98.3%", "99.4%", "99.1% or 39.7%", "1e17"))
    header = ["", "decoder", "within 32", "within 64", "within 128", "training FLOPs"]
    return table(header, rows, labels=2)


@block
def search() -> str:
    found = document("transformer/search.json")["metrics"][_EXTREME]
    taught = document("shipped/extreme_test.json")["metrics"][_EXTREME]

    def row(name: str, told: str, metrics: dict[str, Any], prefix: str = "") -> list[str]:
        ends = ("_within_64", "_within_1024", "")
        shares = (percent(Figure.of(metrics[f"{prefix}board_accuracy{end}"])) for end in ends)
        return [name, told, *shares, number(Figure.of(metrics[f"{prefix}mean_evaluations"]))]

    rows = [
        row("`transformer:search`", "nothing", found),
        row("hand rule, with the same decoder", "the rules", found, "hand_rule_"),
        row("the weights `sudoku`", "the groups", taught),
    ]
    header = ["", "is told", "within 64", "within 1,024", "within 16,384", "mean evaluations"]
    return table(header, rows, labels=2)


@block
def pilot() -> str:
    listed = [
        ("full", "the whole method", "99.7%"),
        ("untied", "32 distinct layers", "94.5%"),
        ("no_deep_supervision", "a loss on each window's last recurrence only", "97.75%"),
        ("mdlm", "uniform mask ratios", "96.55%"),
        ("direct", "every blank is masked", ""),
        ("autoregressive", "eight layers that fill the cells from left to right", "0.3%"),
    ]
    rows = [
        [f"`{arm}`", model, paper, ", ".join(map(percent, PILOT.values(arm, "board_accuracy")))]
        for arm, model, paper in listed
    ]
    return table(["arm", "model", "the paper", "boards solved by each seed"], rows, labels=2)


@block
def extreme() -> str:
    def ours(report: dict[str, Any], name: str, told: str, method: str) -> list[str]:
        found, flops = report["metrics"][_EXTREME], report["flops"]["example"]
        size = f"; n = {found['board_accuracy']['n']:,}"
        solved = [
            percent(Figure.of(found[f"{who}board_accuracy"], True)) for who in ("", "hand_rule_")
        ]
        costs = number(report["parameters"]), _flops(flops)
        return [name + size, told, method, *solved, *costs]

    def theirs(name: str, told: str, method: str, solved: str, *costs: str) -> list[str]:
        return quoted(name, told, method, solved, "", *costs)

    methods = {
        "one_pass": "recurs 256 times",
        "threshold": "commits cells, and takes none back",
        "restarts": "restarts, until the exact check passes",
        "backtracking": "backtracks, until the exact check passes",
    }
    rows = [
        *(
            ours(document(f"{folder}/{each}.json"), name, told, how)
            for folder, name, told in (
                ("extreme", "`extreme`", "the groups"),
                ("extreme/transformer", "`extreme:transformer`", "no groups"),
            )
            for each, how in methods.items()
        ),
        ours(
            document("transformer/search.json"),
            "`transformer:search`, which the verifier taught",
            "no groups",
            methods["backtracking"],
        ),
        ours(
            document("shipped/extreme_test.json"),
            "the weights `sudoku`, which the verifier taught",
            "the groups",
            methods["backtracking"],
        ),
        theirs("HRM", "no groups", "recurs", "54.6%", "27M", "2.2e11"),
        theirs("TRM", "no groups", "recurs", "85.7%", "5M", "4.1e11"),
        theirs("sotaku, trained on 2.7M puzzles", "no groups", "recurs", "99.12%", "797k", ""),
        theirs("EqR", "no groups", "restarts 128 times", "99.49%", "5M", "2.1e14"),
        theirs("TRMP", "the groups", "takes the best of 64", "99.87%", "33k", "4.6e12"),
        theirs("LDT", "no groups", "searches", "99.96%", "800k", ""),
        theirs("CRAM", "no groups", "learns them, and samples", "99.996%", "263k", "2e9"),
        theirs("priml", "the groups", "searches, with learned verifiers", "100%", "7M", ""),
    ]
    header = ["system", "is told", "at test time, it", "solved", "hand rule", "parameters"]
    return table([*header, "FLOPs a puzzle"], rows, labels=3)
