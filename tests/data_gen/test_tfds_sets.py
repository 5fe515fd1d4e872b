import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

from rmdc.data_gen import families, generate, tfds_sets
from rmdc.errors import InputError
from rmdc.studies.sudoku import sources

SUDOKU4 = families.family("sudoku4")


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    for recipe in tfds_sets.RmdcPuzzles.BUILDER_CONFIGS:
        monkeypatch.setattr(recipe, "train_size", 12)
        monkeypatch.setattr(recipe, "held_out_size", 12)


def own_set(name, feature, values):
    class Own(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = tfds.features.FeaturesDict({name: feature})
            return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

        def _split_generators(self, _):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            return enumerate({name: value} for value in values)

    tfds_sets.prepare(Own(file_format="array_record"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sudoku", "colouring"])
def test_our_sets_are_the_generators_examples_in_order(name):
    family = families.family(name)
    expected = generate.generate(family, 0, "test", 12)
    found = sources.load(f"tfds:rmdc_puzzles/{name}", "test", family).examples
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    part = sources.load(f"tfds:rmdc_puzzles/{name}@test[2:5]", "train", family).examples
    assert sources.found_in(part, found, family.problem).tolist() == [2, 3, 4]
    record = tfds.data_source(f"rmdc_puzzles/{name}", split="test", download=False)[3]
    np.testing.assert_array_equal(record["solution"], expected.solutions[3])
    assert "tensorflow" not in sys.modules


def test_a_recipe_of_ones_own_is_found_by_name():
    recipe = tfds_sets.Recipe(name="mine", train_size=12, held_out_size=12, seed=5)
    tfds_sets.prepare(tfds_sets.RmdcPuzzles(config=recipe))
    found = tfds_sets.read("rmdc_puzzles/mine", "train", families.family("sudoku").problem)
    np.testing.assert_array_equal(found.puzzles, generate.generate("sudoku", 5, "train", 12)[0])


def test_a_users_set_may_hold_text():
    own_set("puzzle", tfds.features.Text(), ["1..4.4....4.4..1", "3102200002100320"])
    loaded = sources.load("tfds:own", "train", SUDOKU4)
    assert loaded.examples.puzzles[:, :4].tolist() == [[1, 0, 0, 4], [3, 1, 0, 2]]
    with pytest.raises(InputError, match="split 'test'"):
        sources.load("tfds:own", "test", SUDOKU4)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("quiz", ["." * 16], "no feature named puzzle"),
        ("puzzle", ["." * 16, "." * 15], "record 2 of train: its puzzle must be 16"),
        ("puzzle", ["5" + "." * 15], "record 1 .* outside 0 to 4"),
    ],
)
def test_a_bad_record_is_named(name, values, message):
    own_set(name, tfds.features.Text(), values)
    with pytest.raises(InputError, match=message):
        sources.load("tfds:own", "train", SUDOKU4)


@pytest.mark.parametrize("name", ["absent", "rmdc_puzzles/absent"])
def test_a_missing_set_is_not_fetched(name):
    with pytest.raises(InputError, match="absent"):
        sources.load(f"tfds:{name}", "train", SUDOKU4)
