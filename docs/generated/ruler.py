"""The tables of docs/studies/ruler.md."""

import functools
from collections.abc import Callable

from rmdc.evidence.tables import Figure
from rmdc.studies.ruler import recovery

from .blocks import block
from .figures import Sweep, change, gate_table, number, percent, quoted, table

RULER = Sweep("ruler/ruler")
SHORT = Sweep("ruler/ruler_short")
LADDER = Sweep("ruler/ruler_ladder")
DIAGONAL = Sweep("ruler/ruler_diagonal")
TEACH = Sweep("ruler/ruler_teach")
TEACH_DIAGONAL = Sweep("ruler/ruler_teach_diagonal")
SETS = {"test": "held-out", "weak": "weak", "target": "target"}

_whole = functools.partial(percent, digits=0)
_fine = functools.partial(percent, digits=2)


def _f1(x: float) -> str:
    return "1" if x == 1 else number(x, 4)


def _by_seed(metric: str, write: Callable[[float], str], sweep: Sweep = RULER) -> str:
    """Writes each seed's figure, or one figure if they are all the same."""
    each = [write(value) for value in sweep.values("treatment", metric)]
    return each[0] if len(set(each)) == 1 else ", ".join(each)


def _by_set(metric: str, write: Callable[[float], str]) -> list[str]:
    cells = [_by_seed(f"{name}.{metric}", write) for name in SETS]
    return [*cells, _by_seed(metric, write, DIAGONAL)]


@block
def probe() -> str:
    two = functools.partial(number, digits=2)
    listed: list[tuple[str, str, Callable[[float], str], str]] = [
        ("F1 of the legal values", "legal_f1", _f1, "0.993"),
        ("F1 of copying the one-step set", "copy_legal_f1", _f1, ""),
        ("true digits lost", "true_digit_false_negatives", _fine, "12.5%"),
        ("solvable boards called dead", "false_dead_ends", _fine, "17.5%"),
        ("off-path F1", "off_path_legal_f1", two, "0.905"),
        ("off-path contradictions found", "dead_end_recall", percent, "55%"),
        ("off-path states called dead before singles do", "off_path_false_dead_ends", _whole, ""),
    ]
    rows = [[name, *_by_set(m, write), *quoted(paper)] for name, m, write, paper in listed]
    return table(["seeds 0, 1, 2", *SETS.values(), "diagonal", "*the paper, held-out*"], rows)


@block
def search() -> str:
    rows = [
        ["the ruler, seeds 0, 1, 2", *_by_set("board_accuracy", _whole)],
        ["the exact `kstep` sets", *_by_set("exact_kstep_board_accuracy", _whole)],
        ["the `one_step` rule", *_by_set("hand_board_accuracy", _whole)],
        quoted("the paper's ruler", "1%", "0%", "0%", ""),
        quoted("the paper's exact rule", "30%", "66%", "2%", ""),
    ]
    return table(["solved within 400 calls, of 100 puzzles", *SETS.values(), "diagonal"], rows)


@block
def gates() -> str:
    safe = (
        "On the held-out set, F1 is 0.993, at most 0.5% of true digits are lost (shown), the "
        "search solves 0.8 of what `one_step` does, and no wrong board is accepted."
    )
    ahead = "The ruler solves more than `one_step` on the held-out set."
    lead = functools.partial(change, digits=0)
    return gate_table(
        RULER.gate("safe_to_search_with", safe, _fine, index=1),
        RULER.gate("nearly_exact", "F1 is 0.9999, and at most 0.01% are lost."),
        RULER.gate("beats_the_hand_rule", ahead, lead),
        RULER.gate("beats_the_hand_rule", "It does so on the weak set.", lead, index=1),
        RULER.gate("beats_the_hand_rule", "It does so on the target set.", lead, index=2),
    )


@block
def consumers() -> str:
    listed = [
        ("`threshold`", "threshold_50", "prunes the values that score under 0.5"),
        ("`threshold`", "threshold_05", "prunes under 0.05"),
        ("`fallback`", "fallback_50", "prunes under 0.5, but an empty cell keeps its best value"),
        ("`calibrated`", "calibrated", "prunes so as to lose a true digit on 1% of boards"),
        ("`retry` (default)", "retry", "tries pruned values last, so the search is complete"),
        ("`ordering`", "ordering", "searches by `one_step`, and only orders its guesses"),
        ("", "hand", "searches by `one_step` alone"),
    ]
    rows = [
        [
            name,
            does,
            *(_by_seed(f"consumers.{m}_board_accuracy", percent, each) for each in (RULER, SHORT)),
        ]
        for name, m, does in listed
    ]
    for label, metric in (
        ("the calibrated threshold", "consumers.calibrated_threshold"),
        ("F1 on validation states", "validation.legal_f1"),
    ):
        own = _by_seed(metric, _f1) if metric in RULER.arms["treatment"].metrics else ""
        rows.append(["", label, own, _by_seed(metric, _f1, SHORT)])
    header = ["`decoder.name`", "the search", "solved, of 100", "`ruler:short`, of 40"]
    return table(header, rows, labels=2)


@block
def adaptation() -> str:
    names = {"before": "2 transitions", "adapted": "then adapted", "recurred": "12 more instead"}
    scores = [_f1(RULER.mean("treatment", f"adaptation.{name}_legal_f1")) for name in names]
    return table(["", *names.values()], [["F1 on 100 puzzles", *scores]])


@block
def ladder() -> str:
    listed = [
        ("C0", "canonical", "", "", "0.966"),
        ("C1", "4", "", "", "0"),
        ("c1single", "1", "", "", "0"),
        ("eps-only", "4", "posterior", "", ""),
        ("C2", "4", "posterior", "0.01", "0.993"),
        ("C2-kl1", "4", "posterior", "1", ""),
        ("eps-prior", "4", "prior", "", ""),
        ("C1-unpaced", "4", "", "", ""),
    ]

    def mean(arm: str, metric: str, digits: int = 3) -> str:
        return number(LADDER.mean(arm, metric), digits) if arm in LADDER.arms else ""

    rows = []
    for name, orders, noise, kl, paper in listed:
        arm = f"kstep-{name}"
        seeds = LADDER.values(arm, "legal_f1")
        scores = [mean(arm, "legal_f1"), f"{min(seeds):.2f} to {max(seeds):.2f}", *quoted(paper)]
        bits = f"{mean(arm, 'order_bits', 2)} ({mean(arm, 'order_bits_null', 2)})"
        easy = mean(f"one_step-{name}", "legal_f1")
        rows.append([f"`{name}`", orders, noise, kl, *scores, easy, bits, mean(arm, "orbit_gap")])
    copied, bits = mean("kstep-C1", "copy_legal_f1"), mean("kstep-C1", "order_bits_of_board", 2)
    rows.append(["no network", "", "", "", copied, "", "", "", bits, ""])
    header = ["arm", "orders", "noise", "KL weight", "`kstep` F1", "its seeds", "*the paper*"]
    return table([*header, "`one_step` F1", "I(z; order) (shuffled)", "orbit gap"], rows, 4)


@block
def ladder_gates() -> str:
    f1 = functools.partial(change, digits=3, scale=1)
    return gate_table(
        LADDER.gate("kl_helps_when_hard", "`C2` beats `eps-only` on `kstep`.", f1),
        LADDER.gate("kl_hurts_when_easy", "`eps-only` beats `C2` on `one_step`.", f1),
        LADDER.gate("noise_and_kl_win", "`C2` beats `C1` on `kstep`.", f1),
    )


@block
def teachers() -> str:
    labels = {
        "gold": "the solution",
        "hand": "the exact `kstep` sets",
        "learned": "the scores of the ruler of seed 0",
        "one_step": "the `one_step` sets",
        "plain_sudoku": "exact sets that ignore the diagonals",
        "none": "flat",
    }
    sweeps = (TEACH, TEACH_DIAGONAL)

    def solved(sweep: Sweep, arm: str) -> str:
        return percent(sweep.estimate(arm, "board_accuracy")) if arm in sweep.arms else ""

    def ratio(sweep: Sweep) -> str:
        arms = (sweep.arms[arm] for arm in ("learned", "hand", "none"))
        found = recovery.ratio(*(arm.sample("test.board_accuracy") for arm in arms))
        return number(Figure(*found), 2) if found else "undefined"

    rows = [[f"`{arm}`", what, *(solved(s, arm) for s in sweeps)] for arm, what in labels.items()]
    rows.append(["recovery ratio", "", *map(ratio, sweeps)])
    for gate, claim in {
        "hand_teaches": "`hand` leads `none` by 10 points.",
        "ruler_teaches": "`learned` solves 0.95 of what `hand` does.",
        "beats_one_step": "`learned` leads `one_step`.",
        "beats_plain_sudoku": "`learned` leads `plain_sudoku`.",
    }.items():
        verdicts = [sweep.verdict(gate) if gate in sweep.gates else "" for sweep in sweeps]
        rows.append([f"gate `{gate}`", claim, *verdicts])
    header = ["teacher", "labels", "Sudoku, 27 clues", "diagonal Sudoku, 26 clues"]
    return table(header, rows, labels=2)
