import json

import pytest
from ml_collections import ConfigDict, config_dict

from rmdc.errors import InputError
from rmdc.training import config as configs
from tests import toy


@pytest.fixture
def config():
    config = toy.get_config().unlock()
    config.extra = dict(sizes=(1, 2), names=("a",), none=(), late=config_dict.placeholder(float))
    config.warmup = config.get_ref("steps") // 10
    return config.lock()


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ("steps", "1e3", 1000),
        ("steps", "10_000", 10000),
        ("data.seed", str(2**63 + 1), 2**63 + 1),
        ("optimiser.learning_rate", "1", 1.0),
        ("data.shuffle_labels", "True", True),
        ("data.shuffle_labels", "0", False),
        ("note", "1e3", "1e3"),
        ("extra.sizes", "3,4", (3, 4)),
        ("extra.sizes", "(3,)", (3,)),
        ("extra.names", "['x', 'y']", ("x", "y")),
        ("extra.none", "1,b", (1, "b")),
        ("extra.late", "0.5", 0.5),
    ],
)
def test_an_override_takes_its_fields_type(config, field, text, value):
    before = configs.plain(config)
    found = configs.overridden(config, {field: text})[field]
    assert (found, type(found)) == (value, type(value))
    assert configs.plain(config) == before


def test_a_derived_field_follows_its_source(config):
    assert configs.overridden(config, {"steps": "500"}).warmup == 50


@pytest.mark.parametrize(
    ("field", "text", "message"),
    [
        ("step", "1", "Did you mean --config.steps"),
        ("steps", "1.5", "type int, got '1.5'"),
        ("steps", "-1", "from 0"),
        ("log_every", "0", "from 1"),
        ("optimiser.learning_rate", "nan", "type float"),
        ("data.shuffle_labels", "maybe", "type bool"),
        ("extra.late", "soon", "type float"),
        ("optimiser", "adamw", "no field"),
    ],
)
def test_a_bad_override_is_refused(config, field, text, message):
    with pytest.raises(InputError, match=message):
        configs.overridden(config, {field: text})


def test_overrides_are_parsed_with_or_without_an_equals_sign():
    args = ["--config.a=1=2", "--config.b", "-3", "file"]
    assert configs.parse_overrides(args) == ({"a": "1=2", "b": "-3"}, ["file"])


@pytest.mark.parametrize(
    ("args", "field", "value"),
    [
        ("--config.data.shuffle_labels", "data.shuffle_labels", True),
        ("--config.data.shuffle_labels --config.steps=1", "data.shuffle_labels", True),
        (
            "--config.data.shuffle_labels=1 --noconfig.data.shuffle_labels",
            "data.shuffle_labels",
            False,
        ),
        ("--config.extra.sizes=3 --config.extra.sizes=(4,5)", "extra.sizes", (3, 4, 5)),
        ("--config.note=a --config.note=b", "note", "b"),
    ],
)
def test_flags_mean_what_they_do_in_ml_collections(config, args, field, value):
    found = configs.overridden(config, configs.parse_overrides(args.split())[0])[field]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.note", "--config.note needs a value"),
        ("--noconfig.steps", "--noconfig.steps needs a value"),
        ("--steps=1", "no flag --steps"),
        ("--jax_debug_nans", "JAX_DEBUG_NANS"),
        ("--config.extra.sizes[0]=1", "whole list"),
    ],
)
def test_a_flag_that_cannot_be_taken_says_what_can(config, flag, message):
    with pytest.raises(InputError, match=message):
        configs.overridden(config, configs.parse_overrides([flag])[0])


def test_a_variant_a_sibling_and_a_colon_in_the_folder(tmp_path):
    folder = tmp_path / "12:30"
    folder.mkdir()
    (folder / "sibling_config.py").write_text("from tests.toy import get_config as base")
    (folder / "mine.py").write_text(
        "from sibling_config import base\n"
        "def get_config(variant='plain'):\n"
        "    config = base(); config.note = variant; return config"
    )
    assert configs.load(f"{folder}/mine.py").note == "plain"
    assert configs.load(f"{folder}/mine.py:a:b").note == "a:b"
    assert configs.load("sudoku").task == configs.load("configs/sudoku.py").task


def test_a_stored_config_loads_as_it_was(config, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(configs.as_document(config)))
    assert configs.load(str(tmp_path / "config.json")).to_dict() == config.to_dict()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "defines no get_config"),
        ("def get_config():\n    return 1 / 0", "line 2: division by zero"),
        ("def get_config(:", "line 1"),
        ("def get_config(): return {}", "must return a ConfigDict"),
    ],
)
def test_a_broken_file_is_named(tmp_path, source, message):
    (tmp_path / "broken.py").write_text(source)
    with pytest.raises(InputError, match=f"broken.py.*{message}"):
        configs.load(str(tmp_path / "broken.py"))


def test_what_no_run_could_use_is_refused(config):
    with pytest.raises(InputError, match=r"shipped ones.*sudoku"):
        configs.load("sudokuu")
    with pytest.raises(InputError, match="needs a field 'task'"):
        configs.overridden(ConfigDict(), {})
    config.unlock().function = print
    with pytest.raises(InputError, match="only what JSON can store"):
        configs.overridden(config, {})


def test_a_config_beside_the_file_wins_over_a_package_of_its_name(tmp_path):
    import rich

    (tmp_path / "rich.py").write_text("from tests.toy import get_config\n")
    (tmp_path / "mine.py").write_text("from rich import get_config\n")
    assert configs.load(str(tmp_path / "mine.py")).steps == 40
    assert __import__("rich") is rich
