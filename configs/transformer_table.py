"""The recurrent-diffusion paper's table at 9x9, on `transformer:short`, and our own switches.

    rmdc train --config=transformer_table:claims,untied --workdir=runs/untied
    rmdc launch --config=transformer_table:claims --workdir=runs/claims

The variant is TABLE[,ARM], and the sweep is every arm of a table on five seeds. Each run trains
with the same FLOPs, which take about ten minutes of one core, and decodes with 256 evaluations.

claims: the paper's ablations and baselines.
switches: each departure from the paper's recipe, taken back alone.

NOT RUN to the end. docs/studies/transformer.md has a pilot of `claims`.
"""

from ml_collections import ConfigDict

from rmdc.configs import transformer
from rmdc.configs._base import changed, config_of, two_parts
from rmdc.evidence import fields
from rmdc.studies.sudoku.paper.settings import AblationSettings

# As in the paper, a pass starts from the initial state, and is as deep as training was.
_SHARED = {
    "data.seed": 1,  # A pilot has seen the test puzzles of seed 0.
    "decoder.name": "fixed_k",
    "decoder.passes": 8,
    "decoder.recurrences": 32,
    "decoder.keep_state": False,
    "decoder.budget": 256,
    "eval.splits": ("test",),
    "eval.size": 2000,
    "eval.decoders": (),
    "eval.untrained_size": 0,
    "eval.hand_rule": False,
}
# Every step starts new boards, and the gradient passes through all of their eight evaluations.
_NO_POOL = {
    "train.pool": 48,
    "train.window": 8,
    "train.max_age": 8,
    "decoder.passes": 32,
    "decoder.recurrences": 8,
}
# With the recipe's gains, AdamW, or a network that reads the board once, stays at chance for long.
_LOUD_INPUT = {"model.input_gain": 8.0, "model.attention_gain": 1.0}
_READS_ONCE = _LOUD_INPUT | {"model.injection": False}
_OTHER_DECODERS = ("one_pass", "entropy_budget", "threshold", "remasking", "random_order")
_ARMS: dict[str, dict[str, dict]] = {
    "claims": {
        "full": {"eval.decoders": _OTHER_DECODERS, "eval.hand_rule": True},
        "untied": {"model.layers": 32},
        "no_deep_supervision": {"train.supervision": "last"},
        "mdlm": {"train.objective": "mdlm"},
        "no_injection": _READS_ONCE,
        "injection": _LOUD_INPUT,  # The control of `no_injection`.
        "direct": {"train.objective": "direct"},
        "feed_forward": {
            **_NO_POOL,
            "train.pool": 24,
            "model.width": 96,
            "model.layers": 8,
            **_READS_ONCE,
            "train.supervision": "last",
        },
        "autoregressive": {},  # It is another task: see `_autoregressive`.
    },
    "switches": {
        "full": {},
        "no_pair_bias": {"model.pair_bias": 0.0, "model.pair_rank": 0},
        "no_pair_rank": {"model.pair_bias": 4.0, "model.pair_rank": 0},  # As it was tuned alone.
        "no_gains": {"model.attention_gain": 1.0, "model.input_gain": 1.0},
        "no_state_norm": {"model.state_norm": False},
        "paper_mlp": {"model.activation": "gelu", "model.expansion": 4},
        "no_muon": _LOUD_INPUT | {"optimiser.name": "adamw", "optimiser.learning_rate": 3e-3},
        "muon": _LOUD_INPUT,  # The control of `no_muon`.
        "no_pool": _NO_POOL,
    },
}
VARIANTS = [*_ARMS, *(f"{table},{arm}" for table, arms in _ARMS.items() for arm in arms)]


def get_config(variant: str = "claims") -> ConfigDict:
    table, arm = two_parts(_ARMS, variant, "table", "arm")
    base = changed(transformer.get_config("short"), _SHARED)
    total = base.steps * _flops(base.model, base.train.pool * base.train.window)
    if arm == "autoregressive":
        config = _autoregressive(base)
        step = _flops(config.model, config.train.batch_size * config.model.depth, tokens=162)
    else:
        config = changed(base, _ARMS[table][arm or "full"])
        step = _flops(config.model, config.train.pool * config.train.window)
    return changed(config, {"steps": round(total / step)})


def get_sweep(variant: str = "claims") -> dict:
    table, arm = two_parts(_ARMS, variant, "table", "arm")
    arms = {name: get_config(f"{table},{name}") for name in ([arm] if arm else _ARMS[table])}
    return dict(arms=arms, seeds=range(5))


def get_gates(variant: str = "claims") -> dict:
    """The paper's claims, as directions: the sizes of its effects belong to its scale."""
    table, _ = two_parts(_ARMS, variant, "table", "arm")
    arms, solved = get_sweep(variant)["arms"], "test.board_accuracy"

    def ahead_of(arm: str, hypothesis: str, whole: str = "full", **limits: float) -> dict:
        common = dict(arm=whole, versus=arm)
        return dict(
            hypothesis=hypothesis,
            varies=[*fields.differences(arms[whole].to_dict(), arms[arm].to_dict())],
            conditions=[
                dict(metric=solved, **common, **(limits or dict(at_least=0))),
                dict(metric="flops.training", **common, times=1.03, at_most=0, across="nothing"),
            ],
        )

    def within_full(hypothesis: str, metric: str, baseline: str, least: float = 0) -> dict:
        condition = dict(arm="full", metric=metric, baseline=baseline, at_least=least)
        return dict(hypothesis=hypothesis, conditions=[condition])

    if len(arms) == 1:
        return {}
    if table == "switches":
        rivals = {arm: "full" for arm in arms if arm not in ("full", "muon")} | {"no_muon": "muon"}
        return {
            arm: ahead_of(arm, f"The arm {whole} solves more than {arm}.", whole)
            for arm, whole in rivals.items()
        }
    one_pass = "test.one_pass_board_accuracy_within_"
    return {
        "weight_sharing": ahead_of("untied", "One shared layer beats distinct ones."),
        "deep_supervision": ahead_of("no_deep_supervision", "A loss at every depth helps."),
        "schedule_matching": ahead_of("mdlm", "Training on the decoder's ratios helps."),
        "injection": ahead_of(
            "no_injection",
            "Input injection is worth under five points either way.",
            whole="injection",
            at_least=-0.05,
            at_most=0.05,
        ),
        "diffusion": ahead_of("direct", "Masking beats direct supervision."),
        "recurrence": ahead_of("feed_forward", "Recurrence beats a larger feed-forward network."),
        "autoregressive": ahead_of(
            "autoregressive", "Left-to-right decoding trails by 30 points.", at_least=0.3
        ),
        "extrapolation": within_full(
            "Twice the training depth solves a point more.", f"{one_pass}64", f"{one_pass}32", 0.01
        ),
        "entropy_budget": within_full(
            "In eight passes at most, the entropy budget loses to fixed-K.",
            solved,
            "test.entropy_budget_board_accuracy",
        ),
        "passes": within_full(
            "Eight passes beat one that is eight times as deep.",
            solved,
            "test.one_pass_board_accuracy",
        ),
    }


def _autoregressive(base: ConfigDict) -> ConfigDict:
    """Eight distinct layers with the same switches, which read the puzzle and then the answer."""
    kept = ("width", "expansion", "activation", "pair_bias", "pair_rank", "attention_gain")
    return config_of(
        AblationSettings,
        {f"model.{name}": base.model[name] for name in kept},
        {f"optimiser.{name}": value for name, value in base.optimiser.items()},
        {f"data.{name}": value for name, value in base.data.items()},
        {
            "optimiser.adam_for": ("tokens", "positions", "readout"),
            "model.name": "autoregressive",
            "model.depth": 8,
            "model.tied": False,
            "model.injection": False,
            "model.step_embedding": False,
            "train.batch_size": 24,
            "train.objective": "direct",
            "train.supervision": "last",
            "train.all_cells": True,
            "decoder.candidates": ("fixed_k=1",),  # It has one decoder: left to right.
            "eval.size": base.eval.size,
            "eval.hand_rule": False,
        },
    )


def _flops(model: ConfigDict, applications: int, tokens: int = 81) -> int:
    """Half the FLOPs of a step's forward pass. The gates check the count against the trainer's."""
    per_token = (4 + 2 * model.expansion) * model.width**2 + 2 * tokens * model.width
    return applications * tokens * per_token
