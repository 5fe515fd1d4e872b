"""Routes a bill of materials to a program graph.

docs/studies/programs.md has the variants and scores.

    rmdc train --config=configs/programs.py --workdir=runs/dit

The variants paper and paper_edge_list have the published sizes. Only their shapes are tested.
"""

from collections.abc import Iterable

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.programs.settings import ProgramSettings

_LARGE = {"steps": 1500, "data.buckets": (32, 64, 128), "eval.probes": ()}
# The exact solver reads the order of the nodes, so it would hand positions back.
_NO_POSITIONS = {"model.positions": False, "decoder.solver": "greedy"}
_EDGE_LIST = {"model.name": "edge_list", "train.partly_known": 0.0, "eval.probes": ("noiseless",)}
_VELOCITY = {
    "model.predicts": "velocity",
    "train.nodes": 256,
    "train.pairs": 8192,
    "train.time_power": 1.0,
    "train.partly_known": 0.0,
    "decoder.steps": 20,
    "decoder.solver": "greedy",
    "eval.probes": (),
}
# The paper gives the depths, the edge list's width and the sampler. The rest is our guess.
_PAPER = {
    "steps": 100_000,
    "optimiser.name": "adamw",
    "optimiser.learning_rate": 1e-4,
    "optimiser.warmup_steps": 1000,
    "data.buckets": (128,),
    "model.recurrent_layers": 0,
    "model.layers": 0,
    "model.heads": 8,
    "decoder.solver": "greedy",
}
_PAPER_DIT = {
    "model.width": 256,
    "model.pair_width": 256,
    "model.pair_heads": 8,
    "model.blocks": 12,
    "train.pairs": 8 * 128**2,
    "train.nodes": 8 * 128,
}
VARIANTS: dict[str, dict] = {
    "default": {},
    "no_positions": _NO_POSITIONS,
    "edge_list": _EDGE_LIST,
    "velocity": _VELOCITY,
    "velocity_no_positions": _VELOCITY | _NO_POSITIONS,
    "large": _LARGE,
    "large_edge_list": _EDGE_LIST | _LARGE,
    "paper": _VELOCITY | _NO_POSITIONS | _PAPER | _PAPER_DIT,
    "paper_edge_list": _EDGE_LIST | _PAPER | {"model.width": 384, "model.blocks": 8},
}


def get_config(variant: str = "default") -> ConfigDict:
    return config_of(ProgramSettings, {"start_from": ""}, chosen(VARIANTS, variant)).lock()


def get_sweep(variant: str = "default") -> dict:
    sweeps = {
        "default": ("default", "no_positions", "edge_list", "velocity", "velocity_no_positions"),
        "large": ("large", "large_edge_list"),
    }
    return dict(arms={name: get_config(name) for name in sweeps.get(variant, [variant])}, seeds=[0])


def get_gates(variant: str = "default") -> dict:
    if variant not in ("default", "large"):
        raise ValueError(f"only default and large have gates, not {variant!r}")
    f1, greedy, rule = "test.typed_f1", "test.typed_f1_greedy", "test.typed_f1_previous_node"
    least, margin = (0.75, 0.15) if variant == "default" else (0.5, 0.0)
    gates = {
        "routing": gate(
            "With positions, the DiT routes to the right program.",
            dict(arm=variant, metric=f1, at_least=least),
            dict(arm=variant, metric=f1, baseline=rule, at_least=margin),
            dict(arm=variant, metric="test.valid_with_solver", at_least=0.95),
        )
    }
    if variant == "large":
        beats = dict(arm="large", metric=f1, versus="large_edge_list", at_least=0)
        return gates | {"matrix": gate("The DiT beats the edge list.", beats, varies=_EDGE_LIST)}
    ceiling = "test.typed_f1_order_blind_ceiling"
    completes = dict(metric="completion.unseeded_f1", baseline="test.unseeded_f1", at_least=0)
    return gates | {
        "positions": gate(
            "Without positions the DiT fails, whether it predicts the matrix or the velocity.",
            dict(arm="default", metric=greedy, versus="no_positions", at_least=0.3),
            dict(arm="velocity", metric=greedy, versus="velocity_no_positions", at_least=0.3),
            dict(arm="no_positions", metric=greedy, baseline=ceiling, at_most=0),
            varies=_NO_POSITIONS,
        ),
        "matrix": gate(
            "The dense matrix costs at most 0.03 against an edge list.",
            dict(arm="default", metric=f1, versus="edge_list", at_least=-0.03),
            varies=_EDGE_LIST,
        ),
        "completion": gate(
            "Given a fifth of the edges, the DiT does no worse on the others.",
            dict(arm="default", **completes),
        ),
        "completion_no_positions": gate(
            "So does the DiT without positions.", dict(arm="no_positions", **completes)
        ),
    }


def gate(hypothesis: str, *conditions: dict, varies: Iterable[str] = ()) -> dict:
    """There is one seed, so a claim is about that run on new graphs."""
    claims = [condition | {"across": "examples"} for condition in conditions]
    return dict(hypothesis=hypothesis, conditions=claims, varies=list(varies))
