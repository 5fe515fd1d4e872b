"""The experiment of docs/guide/experiments.md: does a little training solve 6x6 Sudoku?

    rmdc gate register --config=walkthrough --workdir=runs/walkthrough
    rmdc launch --config=walkthrough --workdir=runs/walkthrough
    rmdc gate judge --config=walkthrough --workdir=runs/walkthrough

That page has the run time and the verdicts.
"""

from ml_collections import ConfigDict

from rmdc.configs import sudoku


def get_config() -> ConfigDict:
    config = sudoku.get_config()
    config.steps = config.checkpoint_every = 300
    config.log_every = 10
    config.data.update(family="sudoku6", train_size=500, min_guesses=0, climb=0)
    config.model.width = 16
    config.train.pool = 8
    config.decoder.budget = 64
    config.eval.update(size=200, splits=("test",), untrained_size=0, guided_size=0)
    return config


def get_sweep() -> dict:
    arms = dict(treatment={}, control={"decoder.name": "one_pass"}, null={"steps": 0})
    return dict(arms=arms, seeds=(0, 1, 2))


def get_gates() -> dict:
    solved = "test.board_accuracy"
    return {
        "learning": dict(
            hypothesis="300 steps teach the network to solve most 6x6 puzzles.",
            varies=["steps"],
            conditions=[
                dict(metric=solved, at_least=0.5),
                dict(metric=solved, versus="null", at_least=0.3),
            ],
        ),
        "backtracking": dict(
            hypothesis="Backtracking solves more of them than one pass does, on the same budget.",
            varies=["decoder.name"],
            conditions=[dict(metric=solved, versus="control", at_least=0.0)],
        ),
    }
