import importlib
import os
import sys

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
