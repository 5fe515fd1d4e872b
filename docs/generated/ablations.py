"""The tables of docs/studies/ablations.md."""

from .blocks import block
from .figures import Sweep, change, gate_table, number, percent, table

SEARCH = Sweep("paper/search")
TRANSFORMER = Sweep("paper/transformer")
EQUIVARIANT = Sweep("paper/equivariant")
INGREDIENTS = Sweep("paper/ingredients")
SIZES = {"transformer": TRANSFORMER, "equivariant": EQUIVARIANT}


@block
def claims() -> str:
    listed = [
        ("weight_sharing", "One shared layer beats distinct layers.", "+5.2"),
        ("deep_supervision", "A loss after every recurrence helps.", "+1.95"),
        ("schedule_matching", "Training on the decoder's mask ratios helps.", "+3.15"),
        ("injection", "Adding the input at every recurrence is worth under 5 points.", "+0.05"),
        ("any_budget", "Leaving out any-budget training helps.", "not tested"),
        ("extrapolation", "One pass at twice the training depth solves more.", "+1.1"),
        ("entropy_budget", "Fixed-K (16 passes) beats an entropy budget (0.5).", "+0.35 to +1.4"),
        ("recurrence", "Recurrence beats a larger feed-forward network.", "+10.8"),
        ("diffusion", "Masking beats direct supervision.", "not claimed"),
    ]

    def found(sweep: Sweep, gate: str) -> str:
        return " ".join(sweep.finding(gate, change)) if gate in sweep.gates else ""

    rows = [
        [f"`{gate}`", claim, paper, found(TRANSFORMER, gate), found(EQUIVARIANT, gate)]
        for gate, claim, paper in listed
    ]
    return table(["gate", "claim", "the paper", *SIZES], rows, labels=5)


@block
def learned() -> str:
    listed = [
        ("full", "the whole method", "99.7%"),
        ("mdlm", "uniform mask ratios", "96.55%"),
        ("no_deep_supervision", "a loss on the last recurrence only", "97.75%"),
        ("untied", "a distinct layer for each recurrence", "94.5%"),
        ("no_injection", "the input is read only once", "94.1%, at batch size 64"),
        ("any_budget", "told how many passes it gets", ""),
        ("feed_forward", "a wider network with no recurrence", "88.9%"),
        ("feed_forward_mdlm", "the same, with uniform mask ratios", "88.15%"),
        ("autoregressive", "fills the cells from left to right", "0.3%"),
        ("classifier", "direct supervision: every blank is masked", ""),
        ("classifier_rebuilt", "the paper's classifier, with a loss on every cell", "31%"),
        ("classifier_on_blanks", "the same, with a loss on blank cells only", ""),
        ("classifier_published", "the same, with up to a quarter of the blanks filled in", ""),
    ]

    def solved(sweep: Sweep, arm: str) -> str:
        return percent(sweep.estimate(arm, "board_accuracy")) if arm in sweep.arms else ""

    def loss(arm: str) -> str:
        return number(TRANSFORMER.mean(arm, "training_loss"), 2) if arm in TRANSFORMER.arms else ""

    rows = [
        [f"`{arm}`", model, paper, solved(TRANSFORMER, arm), loss(arm), solved(EQUIVARIANT, arm)]
        for arm, model, paper in listed
    ]
    header = ["row", "model", "the paper", "transformer", "its training loss", "equivariant"]
    return table(header, rows, labels=2)


@block
def baseline_gates() -> str:
    low_loss = "has a lower loss than `full`, and trails it by 30 points (shown)"
    return gate_table(
        TRANSFORMER.gate("autoregressive", f"`autoregressive` {low_loss}.", change, index=1),
        TRANSFORMER.gate("all_cells", f"`classifier_rebuilt` {low_loss}.", change, index=1),
        TRANSFORMER.gate("easy_puzzles", "Easier training puzzles are worth 10 points.", change),
    )


@block
def depth() -> str:
    def row(name: str, sweep: Sweep) -> list[str]:
        trained = sweep.arms["full"].runs[0].config["model"]["depth"]
        depths = [trained * halves // 2 for halves in (1, 2, 4, 8, 16)]
        return [
            name,
            *sweep.shares("full", *(f"recurrences_board_accuracy_at_{n}" for n in depths)),
        ]

    header = ["one pass, at this multiple of the training depth", "1/2", "1", "2", "4", "8"]
    return table(header, (row(name, sweep) for name, sweep in SIZES.items()))


@block
def decoders() -> str:
    # A metric's name holds a budget or a threshold in thousandths.
    listed = [
        ("fixed_k", "passes", (1, 2, 4, 8, 16), 1),
        ("remasking", "passes", (2, 4, 8, 16), 1),
        ("entropy_budget", "nats", (8000, 2000, 500, 200), 1000),
        ("threshold", "confidence", (600, 900, 990), 1000),
    ]
    rows = []
    for rule, unit, settings, scale in listed:
        row = [f"`{rule}`", f"{unit}: {', '.join(f'{n / scale:g}' for n in settings)}"]
        for sweep in SIZES.values():
            solved = [sweep.mean("full", f"{rule}_board_accuracy_at_{n}") for n in settings]
            passes = [sweep.mean("full", f"{rule}_passes_at_{n}") for n in settings]
            row.append(", ".join(percent(x, 0) for x in solved))
            row.append("" if unit == "passes" else ", ".join(number(x, 1) for x in passes))
        rows.append(row)
    header = ["rule", "settings", "transformer", "its passes", "equivariant", "its passes"]
    return table(header, rows, labels=2)


@block
def search() -> str:
    def solved(metric: str) -> str:
        return percent(SEARCH.estimate("base", metric))

    nodes = number(SEARCH.estimate("base", "backtracking_nodes"))
    rows = [
        ["clues in a puzzle", "24.4", number(SEARCH.mean("base", "clues"), 1)],
        ["greedy MRV", "5.9%", solved("greedy_board_accuracy")],
        ["full backtracking", "100%", solved("board_accuracy")],
        ["nodes that backtracking visits", "423", nodes],
        ["propagation as in the paper's code", "3.0%", solved("stale_singles_board_accuracy")],
        ["naked singles", "", solved("naked_singles_board_accuracy")],
        ["naked and hidden singles", "", solved("singles_board_accuracy")],
    ]
    return table(["", "the paper", "ours"], rows)


@block
def ingredients() -> str:
    left_out = {
        "full": "nothing",
        "no_rivals": "the sum that leaves a candidate's own message out",
        "no_group_mlp": "the groups' MLP",
        "no_gate": "the gated update",
        "no_squares": "the squaring of messages",
        "no_logs": "the logarithm of the sums",
        "no_pool": "states that carry on between training steps",
        "no_singles_labels": "the labels from exact singles",
        "no_backtracking": "backtracking, and the two heads that it reads",
        "no_hard_puzzles": "the filter for hard puzzles",
        "no_muon": "Muon, which AdamW replaces at the same rate",
    }
    rows = [
        [
            f"`{arm}`",
            what,
            percent(INGREDIENTS.estimate(arm, "board_accuracy")),
            *(("", "") if arm == "full" else INGREDIENTS.finding(arm, change)),
        ]
        for arm, what in left_out.items()
    ]
    return table(["arm", "leaves out", "boards solved", "lead of `full`", "verdict"], rows, 5)
