import numpy as np
import pytest

from rmdc.evidence import statistics


def test_share_gives_newcombes_worked_example():
    estimate = statistics.share(np.arange(263) < 81)
    assert estimate == pytest.approx((81 / 263, 263, 0.2553, 0.3662), abs=5e-5)


def test_mean_gives_students_interval():
    half = 2.7764 * np.sqrt(2.5 / 5)
    assert statistics.mean(np.arange(1, 6)) == pytest.approx((3, 5, 3 - half, 3 + half), abs=1e-4)
    assert statistics.mean(np.array([7.0])) == (7, 1, 7, 7)


def test_clusters_that_fail_whole_count_as_one_trial_each():
    solved = np.arange(200) < 150
    clustered = statistics.clustered_share(50 * solved, np.full(200, 50))
    assert clustered.n == 10_000
    assert clustered[2:] == pytest.approx(statistics.share(solved)[2:], abs=1e-3)


def test_clusters_without_trials_change_nothing():
    successes, trials = np.array([3, 5, 0, 9]), np.array([9, 9, 0, 9])
    kept = trials > 0
    assert statistics.clustered_share(successes, trials) == pytest.approx(
        statistics.clustered_share(successes[kept], trials[kept])
    )


def failing(chance, lost):
    """A board fails with this chance, and then loses a share of its cells."""

    def draw(random, boards):
        return 1 - (random.random(boards) < chance) * random.beta(2 * lost, 2 - 2 * lost, boards)

    return draw, 1 - chance * lost


def mostly_small_failures():
    def draw(random, boards):
        return 1 - random.choice([0, 0.03, 0.9], boards, p=[0.88, 0.1, 0.02])

    return draw, 1 - 0.1 * 0.03 - 0.02 * 0.9


WORLDS = {
    "independent cells": (lambda random, boards: np.full(boards, 0.8), 0.8),
    "rare failures": failing(0.01, 0.5),
    "some failures": failing(0.1, 0.5),
    "frequent failures": failing(0.6, 0.7),
    "rare large among frequent small": mostly_small_failures(),
}


@pytest.mark.parametrize("boards", [10, 50, 300])
@pytest.mark.parametrize("world", WORLDS)
def test_the_clustered_interval_covers_the_truth(world, boards):
    (draw, truth), random, covered = WORLDS[world], np.random.default_rng(0), 0
    for _ in range(1000):
        trials = random.integers(45, 60, boards)
        estimate = statistics.clustered_share(random.binomial(trials, draw(random, boards)), trials)
        covered += estimate.low <= truth <= estimate.high
    assert covered >= 930  # Three standard errors below 95%.


def test_the_interval_of_a_median_is_that_of_the_sign_test():
    # For 100 values, the tables give the 40th and the 61st.
    assert statistics.median(np.arange(100, 0, -1)) == (50.5, 100, 40, 61)
    assert statistics.median(np.array([3, 1])) == (2, 2, 1, 3)
