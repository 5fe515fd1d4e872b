import numpy as np
import pytest
from scipy import special, stats

from rmdc.evidence import margins
from rmdc.evidence.conditions import PASS, Condition
from rmdc.evidence.margins import Sample


def sample(outcomes, first_seed=0):
    outcomes = np.atleast_2d(outcomes)
    seeds = tuple(range(first_seed, first_seed + len(outcomes)))
    return Sample(seeds, np.tile(outcomes.mean(1)[:, None], 3), outcomes, "same")


@pytest.mark.parametrize(("right", "n"), [(0, 200), (1, 200), (50, 200), (197, 200), (30, 30)])
def test_one_run_gets_clopper_and_pearsons_interval(right, n):
    exact = stats.binomtest(right, n).proportion_ci()
    interval = margins.margin([(1, sample(np.arange(n) < right))])
    assert interval[1:] == pytest.approx(exact, abs=0.1 / n)


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (30, 15), (3, 12), (40, 38), (0, 0)])
def test_two_runs_get_mcnemars_test(wins, losses):
    places = np.arange(500)
    terms = [
        (1, sample(places < 100 + wins)),
        (-1, sample((places < 100) | (places >= 500 - losses))),
    ]
    exact = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert margins.wins_and_losses(terms) == (wins, losses)
    assert margins.p_value(terms) == pytest.approx(exact, rel=0.25)


def test_a_share_of_scattered_seeds_stays_within_zero_and_one():
    assert margins.margin([(1, sample(np.arange(10) < np.c_[[2, 9]]))]) == (0.55, 0, 1)


def test_exact_values_get_students_paired_test():
    a, b = np.array([3.0, 5, 4, 8]), np.array([1.0, 4, 3.5, 5])
    terms = [(w, Sample((0, 1, 2, 3), np.tile(x[:, None], 3))) for w, x in ((1, a), (-1, b))]
    assert margins.margin(terms)[1:] == pytest.approx(stats.ttest_rel(a, b).confidence_interval())


def test_without_outcomes_the_reported_intervals_add_up():
    a, b = (Sample((0,), np.array([row])) for row in ([0.8, 0.7, 0.85], [0.3, 0.28, 0.34]))
    assert margins.margin([(1, a), (-2, b)]) == pytest.approx((0.2, 0.7 - 0.68, 0.85 - 0.56))


def test_examples_of_other_data_are_not_paired():
    one = sample(np.arange(9) < 4)
    assert margins.is_paired([(1, one), (-1, one)])
    assert not margins.is_paired([(1, one), (-1, one._replace(data_sha256="other"))])


# Seeds, examples, the mean ability, and the spread between seeds and of what suits one arm alone.
WORLDS = {
    "seeds differ": (3, 1000, 0.5, 0.5, 0.0),
    "examples suit one arm": (5, 200, 0.5, 0.0, 1.5),
    "both": (3, 200, 0.5, 0.2, 0.7),
    "two seeds": (2, 200, 0.0, 0.5, 0.3),
    "skewed seeds": (3, 1000, 2.0, 0.5, 0.0),
    "very skewed seeds": (3, 1000, 2.5, 1.0, 0.0),
    "nearly all solved": (3, 200, 3.5, 0.1, 0.3),
}


def pass_rate(world, claim, trials, shortfall=0.0):
    """How often a gate passes when its threshold is `shortfall` below the truth."""
    seeds, count, ability, by_seed, by_arm = WORLDS[world]
    random = np.random.default_rng(0)

    def truth(mean):  # Of a probit model, whose noise and difficulty have unit variance.
        return float(special.ndtr(mean / np.sqrt(2 + by_seed**2 + by_arm**2)))

    def arm(mean, difficulty):
        chance = mean - difficulty + random.normal(0, by_arm, count)
        return sample(random.normal(chance + random.normal(0, by_seed, (seeds, 1))) > 0)

    lead = 0.3 * (claim == "margin")
    threshold = truth(ability + lead) - truth(ability) * (claim != "level") - shortfall
    condition, passes = Condition("m", at_least=threshold), 0
    for _ in range(trials):
        difficulty = random.normal(size=count)
        terms = [(1, arm(ability + lead, difficulty)), (-1, arm(ability, difficulty))]
        passes += condition.judge(terms[: 1 if claim == "level" else 2])["verdict"] == PASS
    return passes / trials


@pytest.mark.parametrize("claim", ["level", "no difference", "margin"])
@pytest.mark.parametrize("world", WORLDS)
def test_under_a_true_null_a_gate_passes_at_most_at_its_stated_rate(world, claim):
    trials = 300
    assert pass_rate(world, claim, trials) <= stats.binom.ppf(0.99, trials, margins.TAIL) / trials


def test_a_real_margin_passes():
    assert pass_rate("examples suit one arm", "margin", 100, shortfall=0.2) > 0.9
