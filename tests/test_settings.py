import dataclasses

import pytest

from rmdc.errors import InputError
from rmdc.settings import Kind, Settings, option, resolve, setting
from rmdc.training.settings import builder_of, read_by


@dataclasses.dataclass
class Wheel:
    width: int
    spokes: int = setting(12, "How many.", least=3)

    def roll(self):
        pass


PART = Kind("a wheel", {"plain": Wheel}, lambda part: hasattr(part, "roll"), "round")


class Inner(Settings):
    name: str = setting("plain", "The wheel.", kind=PART)
    width: int = setting(2, "How wide.", least=1, most=9)
    sizes: tuple[int, ...] = setting((1,), "Some sizes.", least=1)
    paint: str = option("red", "The colour.", choices=("red", "grey"), former="grey")


class Outer(Settings):
    rate: float = setting(0.5, "A share.", least=0, most=1)
    log_every: int = option(1, "Steps.")
    inner: Inner


def test_absent_fields_take_defaults_and_options_stay_out_of_configs():
    assert Outer.defaults() == {"rate": 0.5, "inner": {"name": "plain", "width": 2, "sizes": (1,)}}
    read = Outer.read({"inner": {"sizes": [3, 4]}})
    assert (read.rate, read.inner.sizes, read.inner.paint) == (0.5, (3, 4), "red")
    assert hash(read) == hash(Outer.read({"inner": {"sizes": (3, 4)}}))


def test_a_run_of_version_1_gets_the_former_default_unless_it_set_the_field():
    assert Outer.read({"defaults_version": 1}).inner.paint == "grey"
    assert Outer.read({"defaults_version": 1, "inner": {"paint": "red"}}).inner.paint == "red"


def test_every_fault_is_given_at_once():
    inner = {"width": 10, "sizes": (1, 0), "paint": "blue", "spokes": 2, "widht": 1}
    assert Outer.faults({"rate": "x", "log_evry": 2, "note": "", "inner": inner}) == [
        "rate must be a number, got 'x'",
        "inner.width must be from 1 to 9, got 10",
        "inner.sizes must be at least 1, got 0",
        "inner.paint must be one of red, grey, got 'blue'",
        "inner.spokes must be at least 3, got 2",
        "nothing reads the field inner.widht. Did you mean inner.width?",
        "nothing reads the field log_evry. Did you mean log_every?",
    ]


def test_a_stored_value_out_of_range_still_reads():
    assert Outer.read({"rate": 7.0, "inner": {"unknown": 1}}).rate == 7


def test_a_part_gets_the_fields_beside_its_name():
    assert Inner.read({"width": 5, "spokes": 4}).part("name") == Wheel(5, 4)


def test_a_subclass_changes_a_default_and_keeps_the_range():
    class Slow(Outer):
        rate: float = 0.1

    assert Slow.defaults()["rate"] == 0.1
    assert Slow.faults({"rate": 2.0}) == ["rate must be from 0 to 1, got 2.0"]


@pytest.mark.parametrize(
    "name", ["os:system", "builtins:eval", "numpy:load", "rmdc.imports:sys.exit", "round", "a:b:c"]
)
def test_what_is_no_part_is_refused(name):
    with pytest.raises(InputError, match=name):
        resolve(name, PART)


def test_a_users_file_is_found_even_if_a_package_has_its_name(tmp_path, monkeypatch):
    (tmp_path / "rich.py").write_text("class Mine:\n    roll = 1\n")
    monkeypatch.chdir(tmp_path)
    assert resolve("rich:Mine", PART).roll == 1


BUILDERS = """
import functools
import os

import rmdc.studies.sudoku.task
from rmdc.training.task import Task as Made
from tests import toy

class Experiment:
    def task(self):
        return Made()

TABLE = {"toy": toy.build}

def through_a_class(config): return Experiment().task()
def through_a_table(config): return TABLE[config.kind](config)
def through_modules(config): return rmdc.studies.sudoku.task.build(config)
def annotated(config) -> "Task": return globals()[config.kind](config)
def imported_late(config):
    from rmdc.training.task import Task
    return Task()
partial = functools.partial(lambda size, config: toy.build(config), 3)

def harmless(config): return os.getcwd()
def two_arguments(config, size): return toy.build(config)
"""


def test_a_task_is_known_by_what_its_code_leads_to(tmp_path, monkeypatch):
    (tmp_path / "builders.py").write_text(BUILDERS)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("through_a_class", "through_a_table", "annotated", "imported_late", "partial"):
        assert callable(builder_of(f"builders:{name}"))
    assert "decoder.name" in read_by("builders:through_modules").fields()
    refused = "builders:harmless", "builders:two_arguments", "builders:os.system", "numpy:load"
    for name in (*refused, "rmdc.cli.main:main", "rmdc.training.task:build"):
        with pytest.raises(InputError, match="is not a task"):
            builder_of(name)
