"""Measures `rmdc rules`, and prints the figures of docs/guide/learning-rules.md.

python -m tests.data_gen.recovery sizes > results/induction/sizes.json
python -m tests.data_gen.recovery chain > results/induction/chain.json
"""

import contextlib
import json
import math
import sys
import tempfile

import numpy as np

from rmdc import kernels
from rmdc.cli.main import main
from rmdc.data_gen import generate, induction, problems, reading
from rmdc.evidence import provenance
from rmdc.kernels import host
from tests.kernels import oracle

SEEDS = 12
SIZES = (4, 5, 6, 8, 12, 16, 24, 40, 60, 100, 160, 250, 400, 800)
# Each family, and the weaker one from which its foreign boards come.
FAMILIES = {"sudoku": "latin", "diagonal": "sudoku", "jigsaw": "latin"}
CHAIN = """
generate {family} --count=500 --output=solved.csv
rules solved.csv --output=rules.json
generate {family} --count=100 --split=test --output=test.csv
solve test.csv --problem=rules.json --solver=model --weights=shipped --budget=256 --output=0.csv
train --config=problems --config.data.family=rules.json --config.start_from=shipped \
  --config.model.width=32 --config.steps=100 --config.data.train_size=200 \
  --config.optimiser.learning_rate=3e-4 --config.decoder.budget=256 --config.eval.size=16 \
  --config.eval.untrained_size=0 --workdir=run
solve test.csv --problem=rules.json --solver=model --weights=run --budget=256 --output=1.csv
"""
ERRORS = ("none", "slips", "foreign", "cells")


def spoiled(boards, foreign, error, rng):
    """A hundredth of the boards is rounded up, so that even a few boards have a wrong one."""
    boards, count = boards.copy(), math.ceil(len(boards) / 100)
    changed = (boards + rng.integers(0, 8, boards.shape)) % 9 + 1
    if error == "slips":
        where = np.arange(count), rng.integers(0, 81, count)
        boards[where] = changed[where]
    if error == "foreign":
        boards[:count] = foreign[:count]
    return (
        np.where(rng.random(boards.shape) < 0.01, changed, boards) if error == "cells" else boards
    )


def follows(problem, premises):
    """Whether exact search proves each pair of rivals from `premises`, by one value's places."""
    pairs = np.argwhere(np.triu(induction.rivals(problem) & ~induction.rivals(premises)))
    if not len(pairs):
        return True
    once = [
        (kernels.ExactlyOne if len(group) == 9 else kernels.AtMostOne)([(c, 2) for c in group])
        for group in oracle.groups_of(premises)
    ]
    both = 2 * np.eye(81, dtype=np.uint8)[pairs].sum(1)
    return not host.solve(both, 1, problem=kernels.problem_of(81, 2, once)).count.any()


def is_exact(learned, true):
    """Whether the two problems have the same solutions."""
    return learned.values == true.values and follows(true, learned) and follows(learned, true)


def sizes(family):
    """For each error and seed, the sizes at which the rules were not exact, or not trusted."""
    problem = problems.problem_named(family)
    found = {error: {"inexact": [], "untrusted": []} for error in ERRORS}
    for seed in range(SEEDS):
        boards = generate.generate(family, seed, "train", SIZES[-1]).solutions
        foreign = generate.generate(FAMILIES[family], seed, "test", SIZES[-1] // 100).solutions
        for error, failed in found.items():
            inexact, untrusted = [], []
            for size in SIZES:
                examples = spoiled(boards[:size], foreign, error, np.random.default_rng(seed))
                learned = induction.learn_rules(examples)
                inexact += [size] * (not is_exact(learned.problem, problem))
                untrusted += [size] * (not learned.is_trusted)
            failed["inexact"].append(inexact)
            failed["untrusted"].append(untrusted)
    return {"sizes": SIZES, "errors": found}


def chain(family):
    """Runs the commands. Only the first and the third know the family, whose rules judge."""
    true = problems.problem_named(family)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for command in CHAIN.format(family=family).strip().splitlines():
            with contextlib.redirect_stdout(sys.stderr):
                assert main(command.split()) == 0, command
        groups = sorted(map(sorted, oracle.groups_of(problems.problem_named("rules.json"))))
        answers = [reading.read_all(name, true) for name in ("0.csv", "1.csv")]
    before, after = (host.check(a.solutions, a.boards, problem=true).tolist() for a in answers)
    return {
        "groups": len(groups),
        "true_groups": sum(sorted(group) in groups for group in oracle.groups_of(true)),
        "puzzles": len(before),
        "solved_before": sum(before),
        "solved_after": sum(after),
    }


if __name__ == "__main__":
    measure = {"sizes": sizes, "chain": chain}[sys.argv[1]]
    results = {family: measure(family) for family in FAMILIES}
    print(json.dumps({"format_version": 1, "hardware": provenance.hardware(), "families": results}))
