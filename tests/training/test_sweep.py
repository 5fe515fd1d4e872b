import pytest

from rmdc.errors import InputError
from rmdc.training import sweep
from tests import toy


def written(tmp_path, definition):
    path = tmp_path / "sweep.py"
    path.write_text(f"from tests.toy import get_config\ndef get_sweep(): return {definition}")
    return str(path)


def test_arms_by_seeds_with_shared_overrides():
    arms = sweep.load(toy.__file__, {"steps": "7"})
    assert {
        name: [(c.seed, c.steps, c.optimiser.learning_rate, c.data.shuffle_labels) for c in configs]
        for name, configs in arms.items()
    } == {
        "treatment": [(seed, 7, 0.1, False) for seed in range(3)],
        "control": [(seed, 7, 0.01, False) for seed in range(3)],
        "null": [(seed, 7, 0.1, True) for seed in range(3)],
    }


def test_an_arm_may_be_nested_or_a_whole_config(tmp_path):
    definition = "dict(arms=dict(a=dict(eval=dict(size=5)), b=get_config()), seeds=range(4, 5))"
    arms = sweep.load(written(tmp_path, definition))
    assert [(c.seed, c.eval.size) for (c,) in arms.values()] == [(4, 5), (4, 200)]


def test_a_file_without_a_sweep_is_one_run(tmp_path):
    (tmp_path / "one.py").write_text("from tests.toy import get_config")
    ((name, (config,)),) = sweep.load(str(tmp_path / "one.py"), {"seed": "3"}).items()
    assert (name, config.seed) == ("base", 3)


@pytest.mark.parametrize(
    ("arms", "seeds", "overrides", "message"),
    [
        ({}, [0], {}, "arms map each name"),
        ({"a": {}}, [0, 0], {}, "different integers"),
        ({"a": {}}, 3, {}, "different integers"),
        ({"a/b": {}}, [0], {}, "without a slash"),
        ({"..": {}}, [0], {}, "leading dot"),
        ({"a\nb": {}}, [0], {}, "folder's"),
        ({"a": {}, "A": {}}, [0], {}, "only in case"),
        ({"a": {"stepz": 1}}, [0], {}, "arm 'a'.*no field 'stepz'"),
        ({"a": {"steps": 1.5}}, [0], {}, "arm 'a'.*type int"),
        ({"a": {"seed": 1}}, [0], {}, "sets seed"),
        ({"a": {"steps": 1}}, [0], {"steps": "2"}, "sets steps itself"),
        ({"a": {}}, [0], {"seed": "2"}, "seed cannot be overridden"),
    ],
)
def test_a_bad_sweep_is_refused(tmp_path, arms, seeds, overrides, message):
    with pytest.raises(InputError, match=message):
        sweep.load(written(tmp_path, dict(arms=arms, seeds=seeds)), overrides)
