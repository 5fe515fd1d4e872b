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


def test_a_grid_is_the_product_of_its_fields_and_of_any_arms(tmp_path):
    grid = {"steps": [1, 2], "optimiser": {"learning_rate": (0.5, 0.25)}}
    arms = sweep.load(written(tmp_path, dict(grid=grid, seeds=[0, 1])))
    assert {name: (c.steps, c.optimiser.learning_rate) for name, (_, c) in arms.items()} == {
        f"steps={steps},optimiser.learning_rate={rate}": (steps, rate)
        for steps in (1, 2)
        for rate in (0.5, 0.25)
    }
    both = dict(arms={"a": {"eval.size": 5}}, grid={"task": ["a/b c:d"]}, seeds=[0])
    ((name, (config,)),) = sweep.load(written(tmp_path, both)).items()
    assert (name, config.eval.size, config.task) == ("a,task=a%2Fb%20c%3Ad", 5, "a/b c:d")


@pytest.mark.parametrize(
    ("definition", "overrides", "message"),
    [
        (dict(grid={}), {}, "maps each field"),
        (dict(grid={"steps": 3}), {}, "list of values for steps"),
        (dict(grid={"steps": []}), {}, "list of values for steps"),
        (dict(grid={"steps": [1, 1]}), {}, "two arms are named 'steps=1'"),
        (dict(grid={"stepz": [1]}), {}, "no field 'stepz'"),
        (dict(grid={"seed": [1]}), {}, "sets seed"),
        (dict(grid={"steps": [1]}), {"steps": "2"}, "sets steps itself"),
        (dict(grid={"steps": [1]}, arms={"a": {"steps": 2}}), {}, "so does the grid"),
        (dict(grid={"steps": range(10**6), "eval.size": range(10**6)}), {}, "the limit is 10,000"),
    ],
)
def test_a_bad_grid_is_refused(tmp_path, definition, overrides, message):
    with pytest.raises(InputError, match=message):
        sweep.load(written(tmp_path, definition | {"seeds": [0]}), overrides)
