"""The demo."""

from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = ConfigDict()
    config.task = "rmdc.studies.sudoku.task:build"
    config.seed = 0
    config.steps = 4000
    config.checkpoint_every = 2000
    config.log_every = 200

    config.data = dict(
        family="sudoku",
        seed=0,
        train_size=8000,  # 0 generates every batch afresh, on the device.
        min_guesses=4,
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
        name="muon", learning_rate=4e-3, warmup_steps=50, weight_decay=0.01, clip_norm=1.0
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
        conflict_weight=1.0,
        singles_weight=3.0,
        label="removed",
        lenience=0.1,
        alarm=0.1,
        merit_weight=0.05,
    )
    config.decoder = dict(
        name="backtracking",
        budget=16384,
        window=4,
        backtracking=dict(
            prune=1e-3, stall=10.0, conflict=1.0, merit=3.0, doubt=0.5, noise=0.1, caution=1.5
        ),
        guided=dict(recurrences=8, merit=1.0, doubt=0.5),
        recurrences=32,
        passes=8,
        confidence=0.9,
        nats=0.5,
    )
    config.eval = dict(size=1000, splits=("validation", "test"), untrained_size=32, guided_size=0)
    return config.lock()
