"""The equivariant denoiser on 9x9 Sudoku.

    rmdc train --config=configs/sudoku.py --workdir=runs/demo

demo: under three minutes on two cores, and 100% of 1,000 test boards.
shipped: makes the shipped weights, in 27 minutes on one core. docs/results.md has their scores,
    and the commands that make train.csv.
gpu: the shipped model with a large pool, on generated puzzles. Shape-checked, but NOT RUN.
"""

from ml_collections import ConfigDict


def get_config(variant: str = "demo") -> ConfigDict:
    variants = {"demo": {}, "shipped": _SHIPPED, "gpu": _GPU}
    if variant not in variants:
        raise ValueError(f"the variants are {', '.join(variants)}, got {variant!r}")
    config = _demo()
    config.update_from_flattened_dict(variants[variant])
    return config


_SHIPPED = {
    "steps": 30_000,
    "model.width": 32,
    "data.train_from": "train.csv",
    "optimiser.learning_rate": 4e-3,
    "decoder.guided.recurrences": 12,
    "decoder.guided.options": 0.0,
}
_GPU = {
    "steps": 20_000,
    "model.width": 32,
    "train.pool": 512,
    "train.merit_weight": 0.0,  # Its labels need the native verifier's speed.
    "decoder.guess.merit": 0.0,
    "decoder.guided.merit": 0.0,
    "data.train_size": 50_000,
}


def _demo() -> ConfigDict:
    config = ConfigDict()
    config.task = "rmdc.studies.sudoku.task:build"
    config.seed = 0
    config.steps = 8000
    config.checkpoint_every = 2000
    config.log_every = 50

    config.data = dict(
        family="sudoku",
        seed=0,
        train_size=8000,  # 0 generates every batch afresh, on the device.
        min_guesses=6,
        climb=0,
        augment=False,  # The equivariant model cannot tell a board from its symmetric images.
        implementation="auto",  # The verifier's back end, for generation.
        train_from="",  # A puzzle file or "tfds:NAME", in place of generated puzzles.
        validation_from="",
        test_from="",
        overlap="refuse",  # Or "drop" or "allow" training puzzles that are also held out.
    )
    config.model = dict(name="equivariant", width=16, heads=4, dtype="auto", implementation="auto")
    config.optimiser = dict(
        name="muon", learning_rate=6e-3, warmup_steps=50, weight_decay=0.01, clip_norm=1.0
    )
    config.train = dict(
        pool=16,
        window=4,  # Applications between decisions,
        decisions=2,  # and decisions in one step; the gradient passes through all of them.
        decoder="backtracking",
        max_age=256,  # A board leaves the pool after this many applications,
        patience=64,  # or this many after a wrong guess.
        objective="full",
        passes=8,
        unaided_share=0.9,
        singles_weight=3.0,
        conflict_weight=1.0,
        merit_weight=0.2,
    )
    config.decoder = dict(
        name="backtracking",
        budget=16384,  # Applications of the network for one puzzle.
        window=4,  # Applications between checks of the board.
        backtracking=dict(prune=1e-3, stall=6.0, conflict=1.0, noise=0.1, caution=1.5),
        guess=dict(merit=3.0, options=2.0, doubt=0.5),
        guided=dict(recurrences=16, merit=30.0, options=30.0, doubt=0.5),
        recurrences=32,  # In one pass of the four decoders that take passes.
        passes=8,  # fixed_k and remasking
        confidence=0.9,  # threshold
        nats=0.5,  # entropy_budget
    )
    config.eval = dict(size=1000, splits=("validation", "test"), untrained_size=32, guided_size=0)
    return config.lock()
