import numpy as np
import pytest

from rmdc.errors import InputError
from rmdc.evidence.conditions import Condition, overall
from rmdc.evidence.intervals import Sample


def runs(*estimates):
    return [(1, Sample(tuple(range(len(estimates))), np.array(estimates, float)))]


@pytest.mark.parametrize(
    ("limits", "verdict", "reason"),
    [
        (dict(at_least=0.4), "PASS", "meets the threshold"),
        (dict(at_least=0.45), "AMBIGUOUS", "includes 0.45"),
        (dict(at_least=0.7), "FAIL", "is below 0.7"),
        (dict(at_most=0.7), "PASS", "meets the threshold"),
        (dict(at_most=0.3), "FAIL", "is above 0.3"),
        (dict(at_least=0.1, at_most=0.55), "AMBIGUOUS", "includes 0.55"),
    ],
)
def test_the_interval_decides(limits, verdict, reason):
    found = Condition("m", **limits).judge(runs([0.5, 0.4, 0.6], [0.5, 0.4, 0.6]))
    assert (found["verdict"], found["reason"]) == (verdict, f"the interval {reason}")


def test_each_seed_is_judged_alone_and_the_worst_is_shown():
    terms = runs([0.9, 0.85, 0.95], [0.3, 0.25, 0.35])
    assert Condition("m", at_least=0.2).judge(terms)["verdict"] == "AMBIGUOUS"
    found = Condition("m", at_least=0.2, across="examples").judge(terms)
    assert (found["verdict"], found["low"]) == ("PASS", 0.25)
    assert "seed 1" in found["reason"]
    assert Condition("m", at_least=0.5, across="examples").judge(terms)["verdict"] == "FAIL"


def test_a_count_is_judged_as_it_stands():
    none = Condition("m", at_most=0, across="nothing")
    assert none.judge(runs([0, 0, 0.02], [0, 0, 0.02]))["verdict"] == "PASS"
    assert none.judge(runs([0, 0, 0.02], [0.001, 0, 0.02]))["verdict"] == "FAIL"


@pytest.mark.parametrize("across", ["seeds", "examples", "nothing"])
def test_an_undefined_metric_never_passes(across):
    terms = runs([1, 1, 1], [np.nan] * 3)
    assert Condition("m", at_least=0, across=across).judge(terms)["verdict"] == "AMBIGUOUS"


def test_a_gate_is_as_good_as_its_worst_condition():
    assert overall(["PASS", "AMBIGUOUS"]) == "AMBIGUOUS"
    assert overall(["FAIL", "AMBIGUOUS", "PASS"]) == "FAIL"


def test_a_margin_over_a_multiple_of_a_baseline():
    condition = Condition("test.a", baseline="test.b", times=2, at_least=0)
    assert condition.terms == [(1, "treatment", "test.a"), (-2, "treatment", "test.b")]
    assert str(condition) == "test.a of treatment - 2 x test.b of treatment is at least 0"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (dict(), "needs at_least or at_most"),
        (dict(atleast=1), "no field 'atleast'"),
        (dict(at_least="90%"), "are numbers, got '90%'"),
        (dict(at_least=2, at_most=1), "is above"),
        (dict(at_least=1, times=2), "neither"),
        (dict(at_least=0, versus="treatment"), "with itself"),
        (dict(at_least=0, across="runs"), "across is one of"),
    ],
)
def test_bad_conditions_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Condition.parsed({"metric": "m", **fields})
