"""The tables of docs/studies/rail.md."""

import functools
from collections.abc import Callable

from .blocks import block
from .figures import Sweep, change, gate_table, number, percent, quoted, table

DEFAULT = Sweep("rail/rail")
REGISTERED = Sweep("rail/rail_paper")
TRAJECTORY = Sweep("rail/rail_trajectory")
STRICT = {"strict_world": "strict WORLD", "strict_command": "strict COMMAND"}


@block
def world() -> str:
    bits = functools.partial(number, digits=2, unit=" bits")
    listed: list[tuple[str, str, Callable[[float], str], str]] = [
        ("skeletons in training", "skeletons", number, "2,530"),
        ("those that occur once", "skeletons_seen_once", number, ""),
        ("share of the commonest", "commonest_skeleton", percent, "20.3%"),
        ("entropy of the skeletons", "entropy_bits", bits, "5.93 bits"),
        ("held-out episodes whose skeleton was trained on", "skeleton_coverage", percent, "99.3%"),
        ("whose program was, but for the values written", "structure_coverage", percent, "78.0%"),
        ("whose exact program was", "program_coverage", percent, "60.1%"),
        (
            "commands whose skeleton differs between worlds",
            "skeleton_depends_on_world",
            percent,
            "",
        ),
        ("skeletons that the permitted inputs determine", "identifiable", percent, ""),
    ]
    rows = [
        [name, write(DEFAULT.mean("treatment", f"world.{metric}")), *quoted(paper)]
        for name, metric, write, paper in listed
    ]
    return table(["", "ours", "*the paper*"], rows)


@block
def default() -> str:
    columns = {
        "selector_accuracy": "skeleton",
        **STRICT,
        "program_accuracy": "program",
        "factual": "answer",
        "unknown_selector_accuracy": "skeleton, if unknown",
        "unknown_factual": "answer, if unknown",
    }
    arms = ("treatment", "pointer_control", "control", "sticky")
    rows = [[f"`{arm}`", *DEFAULT.shares(arm, *columns)] for arm in arms]
    rows.append(
        ["the commonest skeleton", *DEFAULT.shares("treatment", "majority_class"), *[""] * 6]
    )
    rows.append(quoted("the paper's rail", "15.6%", "0%", "0%", "", "60.9%", "", ""))
    return table(["arm", *columns.values()], rows)


@block
def default_gates() -> str:
    causal = "`treatment` doubles the commonest skeleton's score, with 20% on both strict axes."
    ahead = (
        DEFAULT.gate(
            f"ahead_of_{arm}", f"It leads `{arm}` by a point on both (WORLD shown).", change
        )
        for arm in ("control", "sticky", "pointer_control")
    )
    return gate_table(
        DEFAULT.gate("causal", causal),
        DEFAULT.gate("mastery", "It gets 95% of skeletons, and 90% on both."),
        *ahead,
    )


@block
def registered() -> str:
    names = {
        "sticky_11": "`sticky`",
        "control_11": "`control`",
        "long_control_11": "`control`, twice the updates",
        **{
            arm: f"`{arm}`" for arm in ("adjusted", "balanced", "stepwise", "pointers", "treatment")
        },
    }

    def row(arm: str) -> list[str]:
        bits = number(REGISTERED.mean(arm, "selector_entropy_bits"), 1)
        gate = f"{arm}_beats_collapse"
        return [
            names[arm],
            *REGISTERED.shares(arm, "selector_accuracy"),
            bits + ", collapsed" * all(REGISTERED.values(arm, "collapsed")),
            *REGISTERED.shares(arm, "joint_accuracy", "factual", *STRICT),
            REGISTERED.verdict(gate) if gate in REGISTERED.gates else "",
        ]

    (commonest,) = REGISTERED.shares("sticky_11", "majority_class")
    true = number(REGISTERED.mean("sticky_11", "label_entropy_bits"), 2)
    header = ["arm", f"skeleton (commonest: {commonest})", f"its entropy (true: {true} bits)"]
    header += ["whole steps", "answer", *STRICT.values(), "`ARM_beats_collapse`"]
    return table(header, map(row, names))


@block
def registered_gates() -> str:
    coherence = "`sticky` leads `control` on whole steps (shown), and answers no worse."
    crosses = "`control` is under 1% on {}, and `sticky` leads it by a point (shown)."
    advances = (
        "`sticky` leads on both strict axes, in both orderings and both seeds, even if `control` "
        "gets more compute, and no source leaks."
    )
    return gate_table(
        REGISTERED.gate("coherence", coherence, change),
        *(
            REGISTERED.gate(f"crosses_{axis}", crosses.format(name), change, index=1)
            for axis, name in STRICT.items()
        ),
        REGISTERED.gate("advancement", advances),
    )


@block
def trajectory() -> str:
    columns = {
        "train.program_accuracy": "programs, training",
        "program_accuracy": "programs, held out",
        "field_accuracy": "single fields",
        **STRICT,
    }

    def row(arm: str) -> list[str]:
        gates = (f"{kind}_by_{arm}" for kind in ("grokking", "coherence"))
        return [
            number(TRAJECTORY.arms[arm].runs[0].config["steps"]),
            *TRAJECTORY.shares(arm, *columns),
            *(TRAJECTORY.verdict(gate) if gate in TRAJECTORY.gates else "" for gate in gates),
        ]

    header = ["updates", *columns.values(), "grokking", "coherence transition"]
    return table(header, map(row, ("1k", "5k", "15k")))
