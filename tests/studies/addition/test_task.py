import jax
import numpy as np
import pytest

from rmdc.data_gen import addition
from rmdc.errors import InputError
from rmdc.studies.addition.settings import AdditionSettings
from rmdc.studies.addition.task import evaluate
from rmdc.training import config as configs
from rmdc.training import run, sweep
from rmdc.training import task as tasks

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def changed(changes, spec="addition"):
    return configs.overridden(configs.load(spec), changes)


def test_a_short_training_learns_to_add(tmp_path):
    small = {"data.digits": 2, "eval.size": 200, "eval.curve_size": 50, "eval.passes": (1, 3)}
    small |= {"optimiser.name": "adamw", "optimiser.learning_rate": 0.03}
    config = changed({"steps": 400, "train.batch_size": 64, "eval.other_digits": (), **small})
    metrics = run.run(config, tmp_path)["metrics"]["test"]
    for name in ("exact_match", "exact_match_at_3"):
        assert metrics[name]["low"] > 0.5  # The likeliest sum alone is right under 2% of the time.


def test_the_passes_are_chosen_on_validation_problems():
    config = AdditionSettings.read(changed({"eval.size": 5}))
    validation = addition.operands([0], "validation", config.eval.curve_size, 20, 20)

    def is_right(pairs, passes):
        """On validation problems from 4 passes on, and on the others in 2 passes alone."""
        return np.full(
            len(pairs), passes >= 4 if np.array_equal(pairs, validation) else passes == 2
        )

    metrics = evaluate(config, is_right, "test").metrics
    assert metrics["chosen_passes"].value == 4
    assert (metrics["exact_match_at_2"].value, metrics["exact_match_chosen"].value) == (1, 0)


@pytest.mark.parametrize(
    ("spec", "arm", "parameters"),
    [
        # The paper's 37,819,392, less the mask's logit.
        ("addition:paper", "treatment", 37_819_392 - 512),
        ("addition:line", "any_budget", 39_504 + 10 * 48),
    ],
)
def test_a_variant_has_its_size_and_a_loss(spec, arm, parameters):
    task = tasks.build(sweep.load(spec)[arm][0])
    params, carry = jax.eval_shape(task.init, KEY)
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == parameters
    assert jax.eval_shape(task.loss, params, carry, task.batch(1), KEY)[0].shape == ()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("train.objective", "flow"),
        ("data.digits", "0"),
        ("data.chain_share", "1.5"),
        ("eval.passes", ""),
        ("eval.other_digits", "40"),
        ("eval.other_digits", "many"),
        ("eval.splits", "train"),
    ],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(InputError, match=field):
        configs.check(changed({field: value}, "addition:line"))
