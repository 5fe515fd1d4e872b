"""Every learned row of the recurrent-diffusion paper's Sudoku tables, on both denoisers.

    rmdc train --config=configs/ablations.py:transformer,untied --workdir=runs/untied
    rmdc launch --config=configs/ablations.py:transformer --workdir=runs/transformer

The variant is SIZE[,ROW], and the sweep is every row of a size on three seeds.

transformer: 6x6 boards.
equivariant: 9x9 boards.
paper: the published models and settings, 1e17 FLOP or more a row. Shape-checked, but NOT RUN.

docs/studies/ablations.md has the scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import config_of, two_parts
from rmdc.studies.sudoku.paper.settings import AblationSettings

_CURVE = (
    *(f"fixed_k={passes}" for passes in (1, 2, 4, 8, 16)),
    *(f"remasking={passes}" for passes in (2, 4, 8, 16)),
    *(f"entropy_budget={nats}" for nats in (0.2, 0.5, 2, 8)),
    *(f"threshold={confidence}" for confidence in (0.6, 0.9, 0.99)),
)
_BOTH: dict[str, dict] = {
    "full": {"decoder.curve": _CURVE},
    "mdlm": {"train.objective": "mdlm"},
    "no_deep_supervision": {"train.supervision": "last"},
    "untied": {"model.tied": False},
    "no_injection": {"model.injection": False},
    "any_budget": {"train.objective": "any_budget", "model.budget_embedding": True},
}
_PLAIN_STACK = {"model.injection": False, "model.step_embedding": False}
_FEED_FORWARD = {**_PLAIN_STACK, "model.tied": False, "train.supervision": "last"}
# As the paper's authors rebuilt the published classifier, and as its own code has it.
_REBUILT = {**_PLAIN_STACK, "train.objective": "direct", "train.supervision": "even"}
_CLASSIFIERS = {
    "classifier_rebuilt": {**_REBUILT, "train.all_cells": True},
    "classifier_on_blanks": _REBUILT,
    "classifier_published": {**_REBUILT, "train.objective": "spread"},
}


def _transformer_rows(feed_forward: dict, autoregressive: dict) -> dict[str, dict]:
    return {
        **_BOTH,
        "feed_forward": {**_FEED_FORWARD, **feed_forward},
        "feed_forward_mdlm": {**_FEED_FORWARD, **feed_forward, "train.objective": "mdlm"},
        "autoregressive": {
            **_FEED_FORWARD,
            **autoregressive,
            "model.name": "autoregressive",
            "train.objective": "direct",
            "train.all_cells": True,
            "decoder.candidates": ("fixed_k=1",),  # It has one decoder: left to right.
        },
        **_CLASSIFIERS,
    }


_PAPER_DECODERS = (
    *(f"fixed_k={passes}" for passes in (1, 2, 4, 8, 16, 32, 61)),
    *(f"entropy_budget={nats}" for nats in (0.01, 0.05, 0.2, 0.5, 1, 2)),
    *(f"threshold={confidence}" for confidence in (0.9, 0.99, 0.999)),
    *(f"remasking={passes}" for passes in (4, 8, 16)),
)
_SIZES: dict[str, dict] = {
    "transformer": {
        "data.seed": 1,
        "data.overlap": "drop",  # A few 6x6 puzzles are images of held-out ones.
        "optimiser.learning_rate": 2e-2,
        "train.batch_size": 16,
    },
    "equivariant": {
        "steps": 500,
        "data.family": "sudoku",
        "data.train_size": 8000,
        "data.augment": False,
        "model.name": "equivariant",
        "model.width": 16,
        "model.depth": 16,
        "eval.size": 200,
    },
    "paper": {
        "steps": 120_000,
        "checkpoint_every": 2000,
        "data.family": "sudoku",
        "data.train_size": 100_000,
        "model.width": 128,
        "model.depth": 32,
        "train.batch_size": 256,
        "optimiser.name": "adamw",
        "optimiser.learning_rate": 3e-4,
        "optimiser.warmup_steps": 3000,
        "decoder.candidates": _PAPER_DECODERS,
        "eval.size": 1000,
        "eval.validation_size": 1000,
    },
}
_ROWS: dict[str, dict[str, dict]] = {
    "transformer": _transformer_rows({"model.width": 80, "model.depth": 3}, {"model.depth": 3}),
    "equivariant": {**_BOTH, "classifier": {"train.objective": "direct"}},
    "paper": _transformer_rows(
        {
            "steps": 150_000,
            "model.width": 512,
            "model.heads": 8,
            "model.depth": 12,
            "optimiser.learning_rate": 1e-4,
            "optimiser.warmup_steps": 4000,
        },
        {"model.depth": 12},  # The paper gives only the parameter count, which this matches.
    ),
}
VARIANTS = [*_SIZES, *(f"{size},{row}" for size, rows in _ROWS.items() for row in rows)]


def get_config(variant: str = "transformer") -> ConfigDict:
    size, row = two_parts(_ROWS, variant, "size", "row")
    return config_of(AblationSettings, _SIZES[size], _ROWS[size][row or "full"]).lock()


def get_sweep(variant: str = "transformer") -> dict:
    size, row = two_parts(_ROWS, variant, "size", "row")
    rows = [row] if row else _ROWS[size]
    return dict(arms={name: get_config(f"{size},{name}") for name in rows}, seeds=[0, 1, 2])


def get_gates(variant: str = "transformer") -> dict:
    """The paper's claims, as directions: the sizes of its effects belong to its scale."""
    size, _ = two_parts(_ROWS, variant, "size", "row")
    depth = get_config(size).model.depth
    at_depth, at_twice = (f"test.recurrences_board_accuracy_at_{n}" for n in (depth, 2 * depth))

    def gate(hypothesis: str, arm: str, other: str, *conditions: dict) -> dict:
        varies = sorted(_ROWS[size].get(arm, {}) | _ROWS[size].get(other, {}))
        common = dict(metric="test.board_accuracy", arm=arm, versus=other or None)
        listed = [common | each for each in conditions or [dict(at_least=0)]]
        return dict(hypothesis=hypothesis, varies=varies, conditions=listed)

    low_loss = (dict(metric="test.training_loss", at_most=0), dict(at_most=-0.3))
    gates = {
        "weight_sharing": gate("One shared layer beats distinct ones.", "full", "untied"),
        "deep_supervision": gate("A loss at every depth helps.", "full", "no_deep_supervision"),
        "schedule_matching": gate("Training on the decoder's ratios helps.", "full", "mdlm"),
        "injection": gate(
            "Input injection is worth under five points either way.",
            "full",
            "no_injection",
            dict(at_least=-0.05, at_most=0.05),
        ),
        "any_budget": gate("Conditioning on the budget hurts.", "full", "any_budget"),
        "extrapolation": gate(
            "Twice the training depth solves more.",
            "full",
            "",
            dict(metric=at_twice, baseline=at_depth, at_least=0),
        ),
        "entropy_budget": gate(
            "The entropy budget loses to fixed-K.",
            "full",
            "",
            dict(
                metric="test.fixed_k_board_accuracy_at_16",
                baseline="test.entropy_budget_board_accuracy_at_500",
                at_least=0,
            ),
        ),
        "diffusion": gate("Masking beats direct supervision.", "full", "classifier"),
        "recurrence": gate("Recurrence beats a larger feed-forward net.", "full", "feed_forward"),
        "autoregressive": gate("Lower loss, fewer boards.", "autoregressive", "full", *low_loss),
        "all_cells": gate("Lower loss, fewer boards.", "classifier_rebuilt", "full", *low_loss),
        "easy_puzzles": gate(
            "The published classifier owes its score to its easier training puzzles.",
            "classifier_published",
            "classifier_on_blanks",
            dict(at_least=0.1),
        ),
    }
    arms = {None, *get_sweep(variant)["arms"]}
    return {
        name: each
        for name, each in gates.items()
        if {each["conditions"][0][field] for field in ("arm", "versus")} <= arms
    }
