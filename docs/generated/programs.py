"""The tables of docs/studies/programs.md and program-tools.md."""

import functools

from .blocks import block
from .figures import Sweep, change, document, gate_table, number, percent, quoted, table

SMALL = Sweep("programs/programs")
LARGE = Sweep("programs/large")
REPAIRS = Sweep("programs/program_arms")


def _f1(sweep: Sweep, arm: str, metric: str = "typed_f1") -> str:
    return number(sweep.mean(arm, metric), 3)


def _controls(sweep: Sweep, arm: str, columns: int) -> list[list[str]]:
    names = {
        "previous_node": "each node linked to the one before",
        "solver_alone": "the exact solver on noise",
        "order_blind_ceiling": "the ceiling without the nodes' order",
        "random": "random edges, at the true density",
    }
    blanks = [""] * (columns - 2)
    return [[name, _f1(sweep, arm, f"typed_f1_{end}"), *blanks] for end, name in names.items()]


@block
def small() -> str:
    def row(arm: str) -> list[str]:
        solver = SMALL.arms[arm].runs[0].config["decoder"]["solver"]
        return [
            f"`{arm}`",
            number(SMALL.estimate(arm, "typed_f1"), 3),
            _f1(SMALL, arm, "typed_f1_median"),
            *SMALL.shares(arm, "exact_match"),
            number(SMALL.mean(arm, "edges_raw"), 1),
            *SMALL.shares(arm, "valid"),
            f"{percent(SMALL.mean(arm, 'valid_with_solver'))} (`{solver}`)",
        ]

    edges = f"edges (true: {number(SMALL.mean('default', 'edges_true'), 1)})"
    header = [
        "up to 32 nodes",
        "typed-F1",
        "median",
        "exact match",
        edges,
        "valid",
        "after the solver",
    ]
    rows = [
        *map(row, ("velocity", "velocity_no_positions", "default", "no_positions", "edge_list")),
        *_controls(SMALL, "default", len(header)),
        quoted("the paper's DiT, on Ruby", "0.085", "0.053", "", "181.5 (true: 28)", "0%", "10%"),
        quoted("the paper's edge list", "0.776", "", "", "", "", "63% and 72%"),
    ]
    return table(header, rows)


@block
def large() -> str:
    header = [
        "up to 128 nodes",
        "typed-F1",
        "above 64 nodes",
        "exact match",
        "valid",
        "after the solver",
    ]
    rows = [
        [
            f"`{arm}`",
            number(LARGE.estimate(arm, "typed_f1"), 3),
            _f1(LARGE, arm, "typed_f1_65_to_128_nodes"),
            *LARGE.shares(arm, "exact_match", "valid", "valid_with_solver"),
        ]
        for arm in ("large", "large_edge_list")
    ]
    return table(header, rows + _controls(LARGE, "large", len(header)))


@block
def gates() -> str:
    f1 = functools.partial(change, digits=3, scale=1)
    completes = "Given a fifth of the edges, `default` does no worse on the others."
    return gate_table(
        SMALL.gate(
            "routing", "`default` scores 0.75, and 0.15 above the previous node (shown).", f1, 1
        ),
        LARGE.gate("routing", "`large` scores 0.5, and above the previous node (shown).", f1, 1),
        SMALL.gate("positions", "Without the order, `default` loses 0.3 or more.", f1),
        SMALL.gate("positions", "So does `velocity`.", f1, index=1),
        SMALL.gate("matrix", "`default` trails `edge_list` by at most 0.03.", f1),
        LARGE.gate("matrix", "`large` beats `large_edge_list`.", f1),
        SMALL.gate("completion", completes, f1),
        SMALL.gate("completion_no_positions", "The same holds for `no_positions`.", f1),
    )


@block
def probes() -> str:
    listed = [
        ("typed-F1 with the noise set to zero", "noiseless.typed_f1", ""),
        ("overlap with the output for another bill", "swap.jaccard_other_bill", "0.50"),
        ("overlap with the output under another noise", "swap.jaccard_other_noise", ""),
        ("F1 on four fifths of the edges", "unseeded_f1", ""),
        ("the same, given the other fifth as an input", "completion.unseeded_f1", ""),
    ]
    arms = ("default", "no_positions")
    rows = [
        [name, *(_f1(SMALL, arm, metric) for arm in arms), *quoted(paper)]
        for name, metric, paper in listed
    ]
    return table(["probe", *(f"`{arm}`" for arm in arms), "*the paper*"], rows)


@block
def repairs() -> str:
    listed = [
        ("frozen", "none", "0.085"),
        ("structure", "added penalties on cycles, degrees and density", "collapsed"),
        ("structure_only", "those penalties alone", ""),
        ("edge_count", "a bias towards the edge count", "0.082"),
        ("in_degree", "a bias towards in-degrees", "0.109"),
        ("out_degree", "a bias towards out-degrees", "0.057"),
        ("clamp", "a fifth of the edges held fixed, and the rest scored", "0.000"),
        ("expected_degrees", "training with each motif's mean in-degree", "0.089"),
        ("random_degrees", "its control, with random degrees", "0.077"),
        ("true_degrees", "training with true in-degrees, which leak the answer", ""),
    ]

    def cells(arm: str) -> list[str]:
        score = _f1(REPAIRS, arm, "unseeded_f1" if arm.endswith("clamp") else "typed_f1")
        verdict = REPAIRS.verdict(arm) if arm in REPAIRS.gates else ""
        return [score, *REPAIRS.shares(arm, "valid"), verdict]

    rows = [
        [f"`{arm}`", repair, *cells(arm), *cells(f"blind_{arm}"), *quoted(paper)]
        for arm, repair, paper in listed
    ]
    header = ["arm", "repair", "typed-F1", "valid", "gate", "without the order", "valid", "gate"]
    return table([*header, "*the paper*"], rows, labels=2)


@block
def corpora() -> str:
    def row(corpus: str, nodes: int) -> list[str]:
        stats = document(f"programs/corpora/{corpus}-{nodes}.json")
        return [
            corpus,
            str(nodes),
            *(number(stats[split]["graphs"]) for split in ("train", "validation", "test")),
            number(stats["all"]["typed_f1_previous_node"], 3),
            percent(stats["all"]["share_a_bill"]),
            number(stats["all"]["typed_f1_ceiling"], 3),
            f"`{stats['sha256'][:8]}`",
        ]

    header = [
        "corpus",
        "most nodes",
        "train",
        "validation",
        "test",
        "typed-F1 of the previous node",
    ]
    rows = [row(name, nodes) for name in ("python", "ruby", "curriculum") for nodes in (32, 128)]
    return table([*header, "graphs that share a bill", "ceiling", "hash"], rows)
