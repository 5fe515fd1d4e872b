import numpy as np
import pytest
from scipy import stats

from rmdc.evidence import intervals
from rmdc.evidence.intervals import Sample
from tests.evidence import simulation


def exact(values, data="same"):
    """Runs whose figures have no noise from examples."""
    return Sample(tuple(range(len(values))), np.tile(np.c_[values], 3).astype(float), None, data)


def sample(outcomes, first_seed=0):
    outcomes = np.atleast_2d(outcomes)
    seeds = tuple(range(first_seed, first_seed + len(outcomes)))
    return Sample(seeds, np.tile(outcomes.mean(1)[:, None], 3), outcomes, "same")


@pytest.mark.parametrize(("right", "n"), [(0, 200), (1, 200), (50, 200), (197, 200), (30, 30)])
def test_one_run_gets_clopper_and_pearsons_interval(right, n):
    expected = stats.binomtest(right, n).proportion_ci()
    interval = intervals.interval([(1, sample(np.arange(n) < right))])
    assert interval[1:] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(("wins", "losses"), [(11, 0), (6, 0), (30, 15), (3, 12), (40, 38), (0, 0)])
def test_two_runs_get_mcnemars_test(wins, losses):
    places = np.arange(500)
    terms = [
        (1, sample(places < 100 + wins)),
        (-1, sample((places < 100) | (places >= 500 - losses))),
    ]
    expected = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1
    assert intervals.wins_and_losses(terms) == (wins, losses)
    assert intervals.p_value(terms) == pytest.approx(expected, rel=1e-4)


def test_a_share_of_scattered_seeds_stays_within_zero_and_one():
    assert intervals.interval([(1, sample(np.arange(10) < np.c_[[2, 9]]))]) == (0.55, 0, 1)


def test_exact_values_get_students_paired_test():
    a, b = np.array([3.0, 5, 4, 8]), np.array([1.0, 4, 3.5, 5])
    terms = [(w, Sample((0, 1, 2, 3), np.tile(x[:, None], 3))) for w, x in ((1, a), (-1, b))]
    assert intervals.interval(terms)[1:] == pytest.approx(
        stats.ttest_rel(a, b).confidence_interval()
    )


def test_without_outcomes_the_reported_intervals_add_up():
    a, b = (Sample((0,), np.array([row])) for row in ([0.8, 0.7, 0.85], [0.3, 0.28, 0.34]))
    assert intervals.interval([(1, a), (-2, b)]) == pytest.approx((0.2, 0.7 - 0.68, 0.85 - 0.56))


def test_examples_of_other_data_are_not_paired():
    one = sample(np.arange(9) < 4)
    assert intervals.is_paired([(1, one), (-1, one)])
    assert not intervals.is_paired([(1, one), (-1, one._replace(data_sha256="other"))])


@pytest.mark.parametrize("gaps", [(30, 35, 40, 45), (900, 900, 900, 900)])
def test_four_costs_that_differ_are_no_surer_than_the_sign_test(gaps):
    costs = np.random.default_rng(0).integers(4, 60, 100).astype(float)
    more = costs + np.pad(gaps, (0, 96))
    assert intervals.p_value([(1, sample(more)), (-1, sample(costs))]) >= 0.125 - 1e-4


def test_nearly_perfect_seeds_get_a_bound_near_their_worst():
    solved = np.arange(2500) < np.c_[[2500, 2500, 2492]]  # 100%, 100% and 99.68%.
    assert 0.97 < intervals.interval([(1, sample(solved))]).low < 0.9968


@pytest.mark.parametrize("seed", range(5))
def test_p_is_under_five_percent_just_when_the_interval_excludes_zero(seed):
    world = simulation.World((0.6, 0.5), (0.04,), 200)
    drawn = simulation.sweeps(world, 3, 1, np.random.default_rng(seed))
    arms = [each._replace(estimates=each.estimates[0], outcomes=each.outcomes[0]) for each in drawn]
    first, second, *_ = intervals.pooled(arms)
    terms = [(1, first), (-1, second)]
    assert (intervals.p_value(terms) < 0.05) == (intervals.interval(terms).low > 0)


LOSSES = [[5.0, 5.5, 4.6], [3.4, 3.0, 3.9], [7.0, 8.0, 6.2], [2.0, 3.1, 2.4], [9.0, 8.1, 9.8]]


def difference(arms):
    first, second, *_ = intervals.pooled(arms)
    return intervals.interval([(1, first), (-1, second)])[1:]


def test_quiet_arms_get_the_interval_of_an_analysis_of_variance():
    margin = stats.t.ppf(0.975, 10) * np.sqrt(2 / 3 * np.var(LOSSES, axis=1, ddof=1).mean())
    expected = np.mean(LOSSES[0]) - np.mean(LOSSES[1]) + np.array([-margin, margin])
    assert difference([exact(each) for each in LOSSES]) == pytest.approx(expected)
    # A constant arm, an undefined one and one on other examples add nothing to the pool.
    others = [exact([2, 2, 2]), exact([np.nan, 1, 2]), exact([10, 50, 90], "other")]
    assert difference([*map(exact, LOSSES), *others]) == pytest.approx(expected)


@pytest.mark.parametrize(
    "arms", [LOSSES[:3], [[5.0, 15.0, 25.0], *LOSSES[1:]]], ids=["few arms", "a noisy arm"]
)
def test_without_a_fit_pool_the_test_is_paired(arms):
    expected = stats.ttest_rel(*arms[:2]).confidence_interval()
    assert difference([exact(each) for each in arms]) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", simulation.NULLS)
def test_a_false_claim_passes_at_most_at_the_stated_rate(name):
    trials, world = 1500, simulation.NULLS[name]
    rate = simulation.pass_rate(world._replace(examples=200), 3, trials)
    assert rate <= stats.binom.ppf(0.99, trials, intervals.TAIL) / trials


def test_pooling_lets_a_true_gain_pass_most_of_the_time():
    world = simulation.GAINS["the same, with no noise from examples"]
    assert simulation.pass_rate(world, 3, 20_000, threshold=0) >= 0.7
    assert simulation.pass_rate(world, 3, 2000, threshold=0, pool=list) < 0.45


@pytest.mark.filterwarnings("error")
def test_an_infinite_metric_has_no_interval_and_no_p():
    terms = [(1, sample(np.array([[np.inf, 1.0], [2.0, 3.0]]))), (-1, sample(np.ones((2, 2))))]
    assert np.isnan([*intervals.interval(terms)[1:], intervals.p_value(terms)]).all()
