"""The learned ruler: a recursive network learns Sudoku's legal sets from solving orders.

    rmdc train --config=configs/ruler.py --workdir=runs/ruler

short: less training, which leaves a ruler that errs, to compare the ways to consume one.
ladder, transformer: their sweeps are the paper's arms on both targets, with either block.
diagonal: diagonal Sudoku, whose groups the ruler is not given.

docs/studies/ruler.md has the scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.ruler.settings import RulerSettings

ARMS: dict[str, dict] = {
    "C0": {"data.orders": 0},
    "C1": {},
    "c1single": {"data.orders": 1},
    "eps-only": {"model.noise": "posterior"},
    "C2": {"model.noise": "posterior", "train.kl": 0.01},
}
# On kstep alone: noise that never sees the answer, the evidence bound, and the fixpoint at once.
_CONTROLS: dict[str, dict] = {
    "eps-prior": {"model.noise": "prior"},
    "C2-kl1": {"model.noise": "posterior", "train.kl": 1.0},
    "C1-unpaced": {"train.pace": 0, "train.patience": 1.0},
}
_LADDER = {
    "steps": 1000,
    "log_every": 50,
    "data.train_size": 1000,
    "data.min_guesses": 0,
    "data.off_path_share": 0.0,
    "model.transitions": 8,
    "optimiser.learning_rate": 1e-2,
    "train.pool": 6,
    "decoder.budget": 0,
    "eval.parts": ("test",),
    "eval.size": 200,
    "eval.on_path": 200,
    "eval.off_path": 0,
}
_TRANSFORMER = {
    "steps": 2500,
    "data.family": "sudoku6",
    "model.block": "transformer",
    "model.width": 32,
    "optimiser.learning_rate": 2e-2,
    "train.pool": 8,
}
VARIANTS: dict[str, dict] = {
    "default": {},
    "short": {"steps": 4000, "eval.parts": ("validation", "consumers"), "eval.searched": 40},
    "diagonal": {
        "data.family": "diagonal",
        "data.rule": "induced",
        "data.train_size": 1000,
        "data.min_guesses": 0,
        "eval.parts": ("test",),
    },
    "ladder": _LADDER,
    "transformer": _LADDER | _TRANSFORMER,
    **{name: _LADDER | arm for name, arm in (ARMS | _CONTROLS).items()},
}


def get_config(variant: str = "default") -> ConfigDict:
    return config_of(RulerSettings, chosen(VARIANTS, variant)).lock()


def get_sweep(variant: str = "default") -> dict:
    if variant not in ("ladder", "transformer"):
        return dict(arms={"treatment": {}}, seeds=(0, 1, 2) if variant == "default" else (0,))
    hard = ARMS | _CONTROLS if variant == "ladder" else ARMS
    arms = {f"kstep-{name}": arm for name, arm in hard.items()}
    easy = {"data.target": "one_step", "steps": 200 if variant == "ladder" else 1000}
    arms |= {f"one_step-{name}": arm | easy for name, arm in ARMS.items()}
    return dict(arms=arms, seeds=(0, 1, 2))


def get_gates(variant: str = "default") -> dict:
    if variant not in ("ladder", "transformer"):
        return {"safe_to_search_with": _SAFE} | (_AIMS if variant == "default" else {})

    def beats(arm: str, versus: str, varies: list[str], hypothesis: str) -> dict:
        condition = dict(metric="test.legal_f1", arm=arm, versus=versus, at_least=0.0)
        return dict(hypothesis=hypothesis, varies=varies, conditions=[condition])

    kl, noise = ["train.kl"], ["model.noise", "train.kl"]
    return {
        "kl_hurts_when_easy": beats(
            "one_step-eps-only", "one_step-C2", kl, "On one_step, the KL term lowers F1."
        ),
        "kl_helps_when_hard": beats(
            "kstep-C2", "kstep-eps-only", kl, "On kstep, the KL term raises F1."
        ),
        "noise_and_kl_win": beats(
            "kstep-C2", "kstep-C1", noise, "On kstep, noise with KL beats the deterministic arm."
        ),
    }


_SAFE = dict(
    hypothesis="As measured, the ruler has the paper's F1, keeps true digits, and can be searched.",
    conditions=[
        dict(metric="test.legal_f1", at_least=0.993, across="nothing"),
        dict(metric="test.true_digit_false_negatives", at_most=0.005, across="nothing"),
        dict(metric="test.wrong_accepts", at_most=0, across="nothing"),
        dict(
            metric="test.board_accuracy",
            baseline="test.hand_board_accuracy",
            times=0.8,
            at_least=0,
            across="examples",
        ),
    ],
)
_AIMS = {
    "beats_the_hand_rule": dict(
        hypothesis="In each seed, the ruler solves more than the hand rule on all three sets.",
        conditions=[
            dict(
                metric=f"{name}.board_accuracy",
                baseline=f"{name}.hand_board_accuracy",
                at_least=0,
                across="examples",
            )
            for name in ("test", "weak", "target")
        ],
    ),
    "nearly_exact": dict(
        hypothesis="As measured, F1 is 0.9999 and one true digit in 10,000 is lost at most.",
        conditions=[
            dict(metric="test.legal_f1", at_least=0.9999, across="nothing"),
            dict(metric="test.true_digit_false_negatives", at_most=1e-4, across="nothing"),
        ],
    ),
}
