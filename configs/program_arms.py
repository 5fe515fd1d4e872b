"""The paper's five repairs, each on the DiT with positions and on the one without ("blind").

They start from the runs of configs/programs.py, which must be in runs/programs:

    rmdc gate register --config=program_arms --workdir=runs/program_arms
    rmdc launch --config=program_arms --workdir=runs/program_arms
    rmdc gate judge --config=program_arms --workdir=runs/program_arms

docs/studies/programs.md has the scores and the verdicts.
"""

from ml_collections import ConfigDict

from rmdc.configs import programs
from rmdc.configs._base import changed, chosen

_BASES = {"": "default", "blind_": "no_positions"}
_TUNED = {"steps": 200, "optimiser.learning_rate": 0.003, "optimiser.warmup_steps": 20}
_ARMS: dict[str, dict] = {
    "frozen": {},
    "structure": _TUNED | {"train.structure_weight": 1.0},
    "structure_only": _TUNED | {"train.structure_weight": 1.0, "train.flow_weight": 0.0},
    "edge_count": {"decoder.bias": "edge_count"},
    "in_degree": {"decoder.bias": "in_degree"},
    "out_degree": {"decoder.bias": "out_degree"},
    "clamp": {"decoder.seeding": "clamp"},
    "expected_degrees": _TUNED | {"data.degrees": "expected"},
    "random_degrees": _TUNED | {"data.degrees": "random"},
    "true_degrees": _TUNED | {"data.degrees": "true"},
}
# The best of 0.1, 0.5 and 2 on 128 validation graphs. The edge count's made no difference.
_STRENGTHS = {"in_degree": 0.1, "out_degree": 0.5, "blind_in_degree": 0.5, "blind_out_degree": 0.5}
VARIANTS = {prefix + arm: (base, arm) for prefix, base in _BASES.items() for arm in _ARMS}


def get_config(variant: str = "frozen") -> ConfigDict:
    base, arm = chosen(VARIANTS, variant)
    frozen = {"start_from": f"runs/programs/{base}/seed-0", "steps": 0, "eval.probes": ()}
    strength = {"decoder.strength": _STRENGTHS.get(variant, 1.0)}
    return changed(programs.get_config(base), frozen, strength, _ARMS[arm])


def get_sweep() -> dict:
    # Not the first runs' seed, or fine-tuning would repeat their first batches.
    return dict(arms={variant: get_config(variant) for variant in VARIANTS}, seeds=[1])


def get_gates() -> dict:
    return {prefix + name: gate for prefix in _BASES for name, gate in _gates(prefix).items()}


def _gates(prefix: str) -> dict:
    """0.20 is the paper's bar for every arm, and 0.05 its least lift over a control."""

    def gate(hypothesis: str, arm: str, *conditions: dict) -> dict:
        claims = (condition | {"arm": prefix + arm} for condition in conditions)
        return programs.gate(hypothesis, *claims, varies=[*_ARMS[arm], "decoder.strength"])

    def lift(metric: str, least: float = 0.05, control: str = "frozen") -> dict:
        return dict(metric=f"test.{metric}", versus=prefix + control, at_least=least)

    bar = dict(metric="test.typed_f1", at_least=0.2)
    keeps_edges = dict(metric="test.edges_raw", baseline="test.edges_true", times=0.5, at_least=0)
    structure = "The structural loss makes more graphs lawful, and they keep their edges."
    degrees = "Training with {} in-degrees beats training with random ones."
    beats_null = lift("typed_f1", control="random_degrees")
    return {
        **{
            arm: gate(structure, arm, lift("valid"), keeps_edges, bar)
            for arm in ("structure", "structure_only")
        },
        **{
            arm: gate(f"The {arm} bias improves routing.", arm, lift("typed_f1"), bar)
            for arm in ("edge_count", "in_degree", "out_degree")
        },
        "clamp": gate(
            "Clamping a fifth of the edges does no harm to the others.",
            "clamp",
            lift("unseeded_f1", 0),
            dict(metric="test.unseeded_f1", at_least=0.2),
        ),
        **{
            f"{hint}_degrees": gate(degrees.format(hint), f"{hint}_degrees", beats_null, bar)
            for hint in ("expected", "true")
        },
    }
