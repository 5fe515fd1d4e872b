import jax
import numpy as np
import pytest

from rmdc.errors import InputError
from rmdc.studies.text.task import matching_budget
from rmdc.training import config as configs
from rmdc.training import run
from rmdc.training import task as tasks

pytestmark = pytest.mark.slow

KEY = jax.random.key(0)


def changed(changes):
    return configs.overridden(configs.load("text"), changes)


def test_a_language_of_known_entropy_is_learned_and_never_beaten(tmp_path):
    """A space and a word, of two equally likely ones, have 1 bit, and a window's phase has 2."""
    words = np.random.default_rng(0).choice(["abc", "xyz"], 4000)
    (tmp_path / "words.txt").write_text(" ".join(words))
    config = changed(
        {"steps": 250, "data.path": str(tmp_path / "words.txt"), "data.length": 8}
        | {"model.width": 16, "model.layers": 1, "train.objective": "any_budget"}
        | {"optimiser.name": "adamw"}
        | {"optimiser.learning_rate": 0.03, "eval.samples": 64, "eval.passes": (1, 4, 8)}
    )
    report = run.run(config, tmp_path / "run")
    found = {name: metric["value"] for name, metric in report["metrics"]["test"].items()}
    assert 2 / 8 < found["bits_per_character"] < 1.2  # Letter frequencies alone give 2.75.
    assert found["fixed_k_known_words_at_1"] < 0.2
    assert found["chosen_known_words"] > 0.7
    assert found["real_known_words"] == 1
    assert found["entropy_budget_passes_at_4"] == pytest.approx(4, abs=0.7)


@pytest.mark.parametrize("passes", [1, 3, 20, 32])
def test_the_budget_is_matched_to_the_passes(passes):
    def spent(nats):
        return np.clip(90 / max(nats, 1e-9), 1, 32)

    assert spent(matching_budget(spent, passes, 32)) == pytest.approx(passes, 0.02)


def test_the_paper_size_has_the_papers_parameters_and_a_loss():
    config = configs.load("text:paper")
    task = tasks.build(config)
    params, carry = jax.eval_shape(task.init, KEY)
    # The paper's 37,833,728, less the mask's logit.
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == 37_833_728 - 512
    batch = np.ones((config.train.batch_size, config.data.length), np.int32), np.zeros(128)
    assert jax.eval_shape(task.loss, params, carry, batch, KEY)[0].shape == ()


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("train.objective", "flow"),
        ("data.length", "2"),
        ("eval.passes", "8,99"),
        ("decoder.passes", "0"),
        ("eval.splits", "train"),
    ],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(InputError, match=field):
        configs.check(changed({field: value}))


def test_a_short_or_missing_file_is_named(tmp_path):
    config = changed({"data.path": str(tmp_path / "short.txt")})
    with pytest.raises(InputError, match=r"cannot read .*short\.txt"):
        tasks.build(config).batch(1)
    (tmp_path / "short.txt").write_text("Too short.")
    with pytest.raises(InputError, match=r"short\.txt has 9 characters"):
        tasks.build(config).batch(1)
