import itertools
import os

import pytest

from rmdc.bench import Settings, report, timing
from rmdc.bench.timing import Contender, Race


def test_contenders_take_turns_and_rates_leave_out_the_first_call(monkeypatch):
    clock, calls = [0.0], []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    monkeypatch.setenv("RMDC_THREADS", "5")

    def contender(name, items, seconds, threads=None):
        durations = itertools.chain([60.0], itertools.repeat(seconds))

        def run():
            calls.append(name + os.environ["RMDC_THREADS"])
            clock[0] += next(durations)

        return Contender(name, items, run, lambda _: True, threads)

    race = Race("job", "boards", [contender("a", 100, 0.5, 1), contender("b", 10, 2.0)])
    timings = timing.measure(race, Settings(repeats=2, seconds=1.0))
    assert calls == ["a1", "b5", *["a1", "a1", "b5"] * 2]
    assert [(each.first_call_seconds, each.rates) for each in timings] == [
        (60, [200, 200]),
        (60, [5, 5]),
    ]
    assert "1/40" in report.table(race, timings)


def test_a_wrong_answer_is_not_timed():
    race = Race("job", "boards", [Contender("liar", 1, lambda: 3, lambda answer: answer == 4)])
    with pytest.raises(timing.WrongAnswer, match="liar"):
        timing.measure(race, Settings())
