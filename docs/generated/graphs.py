"""The tables of docs/studies/graphs.md."""

import functools

from rmdc.data_gen import graph_families

from .blocks import block
from .figures import Sweep, change, document, gate_table, number, percent, quoted, table

FAMILIES = Sweep("paper/graph_families")
FLAT_FAMILIES = Sweep("paper/graph_families_transformer")
MOLECULES = Sweep("paper/molecules")
FLAT_MOLECULES = Sweep("paper/molecules_transformer")
UNAIDED_FAMILIES = Sweep("paper/graph_families_unaided")
UNAIDED_MOLECULES = Sweep("paper/molecules_unaided")


@block
def families() -> str:
    def row(family: str) -> list[str]:
        exact, mean = graph_families.exact(family), functools.partial(FAMILIES.mean, "treatment")
        return [
            f"`{family}`",
            number(exact.size),
            number(exact.total_correlation, 2),
            percent(exact.marginal_validity, 2),
            percent(mean(f"curves.{family}_one_pass_validity"), 2),
            percent(mean(f"{family}_validity"), 2),
            number(mean(f"{family}_coverage"), 2),
            number(mean(f"{family}_distance"), 3),
            percent(UNAIDED_FAMILIES.mean("treatment", f"{family}_validity"), 2),
            number(UNAIDED_FAMILIES.mean("treatment", f"{family}_distance"), 3),
        ]

    header = ["family", "members", "TC, bits", "valid in one pass: true marginals", "the model"]
    names = FAMILIES.arms["treatment"].runs[0].config["data"]["families"]
    header += ["valid, default decoder", "coverage", "distance", "`unaided`: valid", "its distance"]
    return table(header, map(row, names))


def _curve(sweep: Sweep, passes: tuple[int, ...], budgets: tuple[int, ...], label: str) -> str:
    header = ["passes", *map(str, passes)]
    for nats in budgets:
        taken = number(sweep.mean("treatment", f"curves.passes_under_{nats}_nats"), 1)
        header.append(f"{taken}, at {nats} {'nat' if nats == 1 else 'nats'} a pass")
    ends = [*(f"at_{n}" for n in passes), *(f"under_{nats}_nats" for nats in budgets)]
    valid = sweep.shares("treatment", *(f"curves.validity_{end}" for end in ends))
    return table(header, [[label, *valid]])


@block
def families_by_passes() -> str:
    return _curve(FAMILIES, (2, 4, 8, 12, 21), (1, 2), "valid, over all families")


@block
def families_gates() -> str:
    names = FAMILIES.arms["treatment"].runs[0].config["data"]["families"]
    budget = "A budget of 1 nat is as valid as 12 passes, and takes fewer."
    hurts = "Any-budget training hurts the transformer in 8 passes (the paper: -4.2)."
    flat = FLAT_FAMILIES.shares("control", "validity")[0]
    taken = number(FLAT_FAMILIES.mean("control", "curves.passes_under_1_nats"), 1)
    return gate_table(
        FAMILIES.gate(
            "valid",
            "A new seed is 95% valid in each family. The estimate is for `tree7`.",
            percent,
            index=names.index("tree7"),
        ),
        FAMILIES.gate(
            "nearly_all_valid",
            "Each seed is 99.9% valid over all families (shown), and in each one.",
            percent,
        ),
        FAMILIES.gate("near_uniform", "Each distance is at most 0.1."),
        UNAIDED_FAMILIES.gate("valid", "`unaided` is 95% valid in each family."),
        UNAIDED_FAMILIES.gate("nearly_all_valid", "It is 99.9% valid, as above.", percent),
        UNAIDED_FAMILIES.gate("near_uniform", "Each of its distances is at most 0.1."),
        FAMILIES.gate("entropy_budget", budget, change),
        FLAT_FAMILIES.gate(
            "entropy_budget",
            f"The same holds for the transformer, which is {flat} valid by the default decoder "
            f"and takes {taken} passes under that budget.",
            change,
        ),
        FLAT_FAMILIES.gate("any_budget", hurts, change),
        FLAT_FAMILIES.gate("any_budget", "It does so in 15 (the paper: -31.7).", change, index=1),
    )


@block
def round_trip() -> str:
    metrics = document("paper/molecules/round_trip.json")["metrics"]["round_trip"]
    kekule, aromatic = metrics["recovered"], metrics["recovered_with_aromatic_bonds"]
    rows = [
        ["Kekulé (ours)", percent(kekule["value"], 2), ""],
        ["aromatic", percent(aromatic["value"], 2), "92.65%"],
    ]
    return table(["bond tokens", f"recovered, of {kekule['n']:,} molecules", "the paper"], rows)


@block
def molecules() -> str:
    models = [
        ("`pairs`", MOLECULES, "treatment"),
        ("`unaided`", UNAIDED_MOLECULES, "treatment"),
        ("`transformer`, rotary positions", FLAT_MOLECULES, "control"),
        ("`transformer`, learned positions", FLAT_MOLECULES, "learned"),
    ]

    def counts(sweep: Sweep, arm: str, prefix: str) -> list[str]:
        return [number(sweep.mean(arm, prefix + m), 2) for m in ("heteroatoms", "multiple_bonds")]

    def shares(sweep: Sweep, arm: str, prefix: str) -> list[str]:
        # Under version 1 of the defaults, `validity` allows fragments.
        loose = "validity_with_fragments" if sweep is UNAIDED_MOLECULES else "validity"
        return sweep.shares(
            arm, *(prefix + m for m in ("connected", loose, "uniqueness", "novelty"))
        )

    rows = [
        [name, told, *shares(sweep, arm, prefix), *counts(sweep, arm, prefix)]
        for name, sweep, arm in models
        for told, prefix in (("no", ""), ("yes", "counted_"))
    ]
    rows.append(quoted("the paper's method", "", "99.7%", *[""] * 5))
    rows.append(quoted("its baseline", "no", "77.5%", *[""] * 5))
    rows.append(quoted("its baseline", "yes", "89.1%", *[""] * 5))
    rows.append(["real test molecules", *[""] * 5, *counts(MOLECULES, "treatment", "real_")])
    header = ["network", "told the atom count", "valid", "with fragments", "unique", "novel"]
    return table([*header, "heteroatoms", "multiple bonds"], rows, labels=2)


@block
def molecules_by_passes() -> str:
    return _curve(MOLECULES, (1, 4, 8, 16, 45), (1,), "valid with fragments, of 512 samples")


@block
def molecules_gates() -> str:
    valid = "Validity is 77.5% (shown), or 89.1% given the count; 90% are unique and 20% novel."
    return gate_table(
        MOLECULES.gate("valid", valid, percent),
        MOLECULES.gate("nearly_all_valid", "Each seed is 99.7% valid.", percent),
        UNAIDED_MOLECULES.gate("valid", "The first claim holds for `unaided`.", percent),
        UNAIDED_MOLECULES.gate("nearly_all_valid", "So does the second.", percent),
        FLAT_MOLECULES.gate("atom_count", "The count helps the rotary transformer.", change),
        FLAT_MOLECULES.gate("positions", "Learned positions beat rotary ones.", change),
    )
