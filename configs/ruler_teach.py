"""A student, the Sudoku denoiser, learns from a teacher's soft labels, with no solutions.

The variant is sudoku or diagonal. Its `learned` teacher is the first run of the ruler's sweep:

    rmdc launch --config=ruler --workdir=runs/ruler
    rmdc launch --config=ruler_teach --workdir=runs/ruler_teach
    rmdc ruler recovery runs/ruler_teach

docs/studies/ruler.md has the scores.
"""

from ml_collections import ConfigDict

from rmdc.configs._base import chosen, config_of
from rmdc.studies.ruler.settings import StudentSettings

VARIANTS: dict[str, dict] = {
    "sudoku": {},
    "diagonal": {
        "data.family": "diagonal",
        "data.rule": "induced",
        "data.clues": 26,
        "teacher.ruler": "runs/ruler_diagonal/treatment/seed-0",
    },
}
# What one could write down: the rule without propagation, or without the diagonals.
_WEAKER_TEACHER = {
    "sudoku": {"one_step": {"teacher.target": "one_step"}},
    "diagonal": {"plain_sudoku": {"teacher.rule": "sudoku"}},
}


def get_config(variant: str = "sudoku") -> ConfigDict:
    return config_of(StudentSettings, chosen(VARIANTS, variant)).lock()


def get_sweep(variant: str = "sudoku") -> dict:
    arms = {name: {"teacher.name": name} for name in ("gold", "hand", "learned", "none")}
    return dict(arms=arms | chosen(_WEAKER_TEACHER, variant), seeds=(0, 1, 2))


def get_gates(variant: str = "sudoku") -> dict:
    def beats(hypothesis: str, arm: str, versus: str, **claim: float) -> dict:
        condition = dict(metric="test.board_accuracy", arm=arm, versus=versus, **claim)
        return dict(hypothesis=hypothesis, varies=["teacher"], conditions=[condition])

    (weaker,) = chosen(_WEAKER_TEACHER, variant)
    return {
        "hand_teaches": beats("The hand rule beats no teacher.", "hand", "none", at_least=0.1),
        "ruler_teaches": beats(
            "The ruler's student solves 95% of what the hand rule's does.",
            arm="learned",
            versus="hand",
            times=0.95,
            at_least=0,
        ),
        f"beats_{weaker}": beats(
            f"The ruler teaches better than {weaker}.", "learned", weaker, at_least=0
        ),
    }
