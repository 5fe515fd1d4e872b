import importlib
import os
import sys

import pytest

from rmdc import reads
from rmdc.experiments.cache import Cache


def test_an_entry_is_used_only_while_the_code_that_ran_is_unchanged(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = tmp_path / "cached_rules.py"

    def edit(value):
        source.write_text(f"VALUE = {value}\n")
        os.utime(source, (1, 1))  # Neither its size nor its time gives the edit away.

    def measure():
        calls.append(source.read_text())
        importlib.import_module("cached_rules")
        return {"format_version": 1, "value": calls[-1]}

    def get():
        return Cache(tmp_path / "cache").get({"weights": "w"}, measure)["value"]

    calls = []
    edit(1)
    assert get() == get() == "VALUE = 1\n" and len(calls) == 1
    edit(2)
    assert get() == get() == "VALUE = 2\n" and len(calls) == 2
    del sys.modules["cached_rules"]


@pytest.mark.parametrize("is_named", [True, False])
def test_an_entry_depends_on_a_named_folder_and_on_any_file_that_was_read(tmp_path, is_named):
    (folder := tmp_path / "data").mkdir()
    calls = []

    def measure():
        calls.append(len([*folder.iterdir()]) if is_named else (folder / "1").read_text())
        return {"format_version": 1, "value": calls[-1]}

    def get():
        with reads.recorded() as read:
            inputs = {"data": str(folder) if is_named else "."}
            return Cache(tmp_path / "cache", read).get(inputs, measure)["value"]

    for count in (1, 2):
        for name in {"1", str(count)}:
            (folder / name).write_text(str(count))
            os.utime(folder / name, (1, 1))
        assert int(get()) == int(get()) == len(calls) == count
