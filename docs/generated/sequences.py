"""The tables of docs/studies/sequences.md."""

import functools

from .blocks import block
from .figures import Sweep, change, gate_table, number, percent, table

COLUMNS = Sweep("paper/addition")
LINE = Sweep("paper/addition_line")
UNAIDED = Sweep("paper/addition_unaided")
TEXT = Sweep("paper/text")
RULES = ("fixed_k", "entropy_budget", "random_order")


@block
def addition() -> str:
    training = {
        "treatment": "a curriculum from 16 passes down to 1",
        "control": "uniform mask ratios (MDLM)",
        "double": "the same, for twice the steps",
        "all_masked": "every digit of the sum masked",
        "any_budget": "1 to 256 passes, which it is told",
        "no_chains": "the curriculum, with no chains",
    }
    metrics = ("exact_match", "exact_match_40_digits", "exact_match_40_digits_chains")
    rows = [
        [
            f"`{arm}`",
            what,
            *(percent(COLUMNS.mean(arm, metric), 2) for metric in metrics),
            *(LINE.shares(arm, "exact_match") if arm in LINE.arms else [""]),
        ]
        for arm, what in training.items()
    ]
    header = ["arm", "training", "20 digits", "40 digits", "40, with chains", "`line`, 3 digits"]
    return table(header, rows, labels=2)


@block
def addition_gates() -> str:
    ahead = "The curriculum leads `control` (shown) and `double` by 10 points."
    behind = "`any_budget` trails `all_masked` by 50 points."
    fine = functools.partial(change, digits=2)
    return gate_table(
        COLUMNS.gate("one_pass", "Each seed adds 99% of 20-digit sums.", percent),
        COLUMNS.gate("longer", "Each seed adds 99% of 40-digit sums.", percent),
        COLUMNS.gate("baseline", "Each seed of `double` adds 99% of 16-digit sums.", percent),
        COLUMNS.gate("curriculum", ahead, fine),
        COLUMNS.gate("any_budget", behind, fine),
        LINE.gate("curriculum", "The same holds for `line`.", change),
        LINE.gate("any_budget", "The same holds for `line`.", change),
    )


@block
def unaided_addition() -> str:
    def row(arm: str, name: str) -> list[str]:
        seeds = (UNAIDED.values(arm, metric) for metric in ("exact_match", "exact_match_chains"))
        return [f"`{arm}`", name, *(", ".join(percent(x, 2) for x in each) for each in seeds)]

    rows = [row("treatment", "with pair scores"), row("control", "without them")]
    return table(["arm", "transformer", "20 digits, by seed", "with chains"], rows, labels=2)


@block
def unaided_addition_gates() -> str:
    fine = functools.partial(percent, digits=2)
    return gate_table(
        UNAIDED.gate("one_pass", "Each seed adds 99.9% of 20-digit sums.", fine),
        UNAIDED.gate("pair_bias", "The pair scores are worth 10 points.", change),
    )


def _judged(arm: str, rule: str, passes: int) -> str:
    return number(TEXT.mean(arm, f"{rule}_judged_bits_at_{passes}"), 2)


@block
def text() -> str:
    objectives = {"control": "`mdlm`", "matched": "`matched`", "any_budget": "`any_budget`"}
    rows = [
        [
            name,
            number(TEXT.estimate(arm, "bits_per_character"), 3),
            *(_judged(arm, rule, 8) for rule in RULES),
            percent(TEXT.mean(arm, "chosen_known_words"), 0),
        ]
        for arm, name in objectives.items()
    ]
    real = [number(TEXT.mean("control", "real_judged_bits"), 2)] * len(RULES)
    rows.append(["real text", "", *real, percent(TEXT.mean("control", "real_known_words"), 0)])
    header = ["objective", "bound", *(f"`{rule}`, 8 passes" for rule in RULES), "known words"]
    return table(header, rows)


@block
def text_passes() -> str:
    passes = (1, 4, 8, 16, 32)
    rows = [[f"`{rule}`", *(_judged("control", rule, n) for n in passes)] for rule in RULES]
    return table(["judged bits of `mdlm`, by passes", *map(str, passes)], rows)


@block
def text_gates() -> str:
    bits = functools.partial(change, digits=3, scale=1)
    return gate_table(
        TEXT.gate("learning", "The bound is under 3 bits."),
        TEXT.gate(
            "entropy_budget", "The budget costs more judged bits than fixed-K in 8 passes.", bits
        ),
        TEXT.gate("matching", "`matched` lowers the bound.", bits),
        TEXT.gate("matching", "It lowers the judged bits of fixed-K.", bits, index=1),
        TEXT.gate("any_budget", "Any-budget training adds 0.1 bits to the bound.", bits),
    )
