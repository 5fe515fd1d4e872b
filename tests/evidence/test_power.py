import numpy as np
import pytest
from scipy import optimize, stats

from rmdc.evidence import power
from tests.evidence.simulation import World, pass_rate


@pytest.mark.parametrize(("seeds", "weights"), [(5, (1, -1)), (8, (1,)), (6, (1, -2))])
def test_without_examples_it_is_the_power_of_students_test(seeds, weights):
    critical = stats.t.ppf(0.975, seeds - 1)
    shift = optimize.brentq(lambda x: stats.nct.sf(critical, seeds - 1, x) - power.POWER, 0, 6)
    expected = shift * 3.0 * np.linalg.norm(weights) / np.sqrt(seeds)
    assert power.detectable(3.0, seeds, weights) == pytest.approx(expected, rel=0.06)


def test_a_share_that_clears_its_threshold_by_that_much_passes_four_times_in_five():
    effect = power.detectable(0.02, 3, examples=200, arms=6)
    world = World((0.5 + effect / 2, 0.5 - effect / 2), (0.02,), examples=200, arms=6)
    assert pass_rate(world, 3, 1000, threshold=0) == pytest.approx(power.POWER, abs=0.05)
    assert power.detectable(0.02, 3, arms=6) < effect < power.detectable(0.02, 3, examples=200)
