import numpy as np
import pytest
import scipy

from rmdc.cli.main import main
from rmdc.studies.ruler import plots, probe
from rmdc.studies.ruler.network import Gaussian
from tests.evidence import synthetic


def test_the_probe_on_a_case_counted_by_hand():
    boards, solutions = np.uint8([[1, 0, 0], [0, 0, 2]]), np.uint8([[1, 2, 1], [1, 1, 2]])
    scores = np.array([[[0, 1], [0.9, 0.6], [0.2, 0.1]], [[0.7, 0.8], [0.9, 0.0], [1, 0]]])
    scores[0, 0], scores[1, 2] = (1, 0), (0, 1)
    targets = np.array([[[1, 0], [1, 1], [1, 0]], [[1, 0], [1, 0], [0, 1]]], bool)
    scored = probe.Scored(np.int32([0, 1]), boards, scores, targets)
    found = {name: each.value for name, each in probe.on_path(scored, solutions).items()}
    assert found == {
        "legal_f1": 2 * 4 / (5 + 5),
        "true_digit_false_negatives": 1 / 4,
        "boards_with_false_negative": 1 / 2,
        "false_dead_ends": 1 / 2,
    }
    bins = probe.calibration(scored)
    assert bins["legal_share_if_scored_90_to_100"][:2] == (1, 2)
    assert bins["legal_share_if_scored_80_to_90"][:2] == (0, 1)
    perfect = scored._replace(scores=targets.astype(float))
    assert probe.f1_gap(perfect, scored).value == pytest.approx(0.2)

    dead = targets & (np.arange(3) != 1)[:, None]
    assert probe.off_path(scored._replace(targets=dead))["dead_end_recall"].value == 1 / 2


def test_the_calibration_plot_puts_each_share_and_count_at_its_score():
    metrics = {
        "legal_share_if_scored_0_to_10": dict(value=0.25, low=0.2, high=0.3, n=400),
        "legal_share_if_scored_90_to_100": dict(value=0.75, low=0.5, high=0.9, n=20),
    }
    shares, counts = plots.calibration({"test": metrics, "other": {}}).axes
    ((points, _, (bars,)),) = shares.containers
    np.testing.assert_allclose(points.get_xydata(), [[0.05, 0.25], [0.95, 0.75]])
    np.testing.assert_allclose(np.array(bars.get_segments())[..., 1], [[0.2, 0.3], [0.5, 0.9]])
    np.testing.assert_allclose(counts.lines[0].get_xydata(), [[0.05, 400], [0.95, 20]])


def test_order_information_finds_a_planted_bit_and_no_other():
    draws, puzzle = np.random.default_rng(0), np.arange(400, dtype=np.int32)
    first, second = draws.normal(size=(2, 400, 8))
    assert abs(probe.order_information(first, second, puzzle).value) < 0.02
    second[:, 0] += 10
    assert probe.order_information(first, second, puzzle).value > 0.85
    assert abs(probe.order_information(first, second, puzzle, null=True).value) < 0.02


def test_the_divergence_is_that_of_two_normals():
    q, p = scipy.stats.norm(0.3, 0.5), scipy.stats.norm(-1, 2)
    found = Gaussian(0.3, np.log(0.5)).divergence_from(Gaussian(-1.0, np.log(2)))
    assert found == pytest.approx(q.expect(lambda x: q.logpdf(x) - p.logpdf(x)), rel=1e-5)


def recovery(root, capsys, **shares):
    for arm, share in shares.items():
        for seed in range(3):
            solved = synthetic.right(share, seed, 1000)
            synthetic.write(root / arm / f"seed-{seed}", synthetic.config(seed, arm=arm), solved)
    code = main(["ruler", "recovery", str(root), "--metric=test.accuracy", "--format=csv"])
    return code, capsys.readouterr()


def test_the_recovery_ratio_and_its_interval(tmp_path, capsys):
    code, printed = recovery(tmp_path, capsys, learned=0.5, hand=0.9, none=0.1)
    value, low, high = map(float, printed.out.splitlines()[-1].split(",")[2:5])
    assert code == 0 and 0.4 < low < 0.5 < high < 0.6 and low < value < high


def test_the_ratio_is_undefined_when_the_hand_rule_teaches_nothing(tmp_path, capsys):
    code, printed = recovery(tmp_path, capsys, learned=0.5, hand=0.3, none=0.3)
    assert code == 0 and printed.out.splitlines()[-1].strip('",') == "recovery ratio"
    assert main(["ruler", "recovery", str(tmp_path), "--metric=test.accuracy"]) == 0
    assert "undefined" in capsys.readouterr().out


def test_a_missing_arm_is_named(tmp_path, capsys):
    code, printed = recovery(tmp_path, capsys, learned=0.5, hand=0.9)
    assert code == 2 and "no arm 'none'" in printed.err
