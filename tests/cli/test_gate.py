"""Registration tries the toy task for real. The runs that are judged are made up."""

import json
import re
import shutil

import pytest

from rmdc.cli.main import main
from rmdc.evidence import intervals
from rmdc.evidence.hashes import arrays_sha256
from rmdc.training import config as configs
from rmdc.training import sweep as sweeps
from tests import toy
from tests.evidence import synthetic

FILE = """
from tests.toy import get_config

def get_sweep():
    arms = dict(treatment={}, control={"optimiser.learning_rate": 0.01}, null={"steps": 0})
    return dict(arms=arms, seeds=(0, 1, 2))

def get_gates():
    conditions = [
        dict(metric="test.accuracy", versus="control", at_least=0.1),
        dict(metric="test.accuracy", arm="null", at_most=0.7),
        dict(metric="parameters", versus="control", at_most=0, across="nothing"),
    ]
    return {"rate": dict(hypothesis="It helps.", varies=["optimiser"], conditions=conditions)}
"""
DATA = arrays_sha256(toy.examples([0, 2], 200))


class Experiment:
    def __init__(self, folder, capsys):
        self.file, self.root, self.capsys = folder / "gated.py", folder / "runs", capsys
        self.file.write_text(FILE)
        self.ledger, self.first = self.root / "ledger.jsonl", self.root / "treatment/seed-0"

    def gate(self, *args):
        code = main(["gate", *args, f"--config={self.file}", f"--workdir={self.root}"])
        return code, "".join(self.capsys.readouterr())

    def rewrite(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def run(self, treatment=0.9, data=DATA, **overrides):
        shares = dict(treatment=treatment, control=0.6, null=0.5, extra=0.7)
        for arm, members in sweeps.load(str(self.file), overrides).items():
            for config in members:
                share = shares[arm] + (0.1 * config.seed if arm == "extra" else 0)
                solved = synthetic.right(share, config.seed)
                folder = sweeps.folder(self.root, arm, config.seed)
                synthetic.write(folder, configs.plain(config), solved, data)

    def refusal(self, action="judge"):
        before = self.ledger.exists() and self.ledger.read_bytes()
        code, text = self.gate(action)
        assert code == 2
        assert (self.ledger.exists() and self.ledger.read_bytes()) == before
        return text


@pytest.fixture
def fresh(tmp_path, capsys):
    return Experiment(tmp_path, capsys)


@pytest.fixture
def registered(fresh):
    code, text = fresh.gate("register")
    assert (code, "rate: REGISTERED" in text) == (0, True), text
    return fresh


@pytest.mark.parametrize(
    ("share", "verdict", "exit_code"), [(0.9, "PASS", 0), (0.7, "AMBIGUOUS", 1), (0.5, "FAIL", 1)]
)
def test_a_verdict_enters_the_ledger_once(registered, share, verdict, exit_code):
    registered.run(share)
    for action, expected in (
        ("judge", exit_code),
        ("judge", exit_code),
        ("show", 0),
        ("register", 0),
    ):
        code, text = registered.gate(action)
        assert (code, text.splitlines()[0]) == (expected, f"rate: {verdict}")
    registration, judged = map(json.loads, registered.ledger.read_text().splitlines())
    assert (judged["verdict"], judged["registration"]) == (verdict, registration["sha256"])
    assert registration["method"] == judged["method"] == intervals.METHOD
    margin = judged["findings"][0]
    assert margin["low"] < share - 0.6 < margin["high"]


def test_registration_comes_before_the_runs(fresh):
    fresh.run()
    assert "has already begun" in fresh.refusal("register")
    assert "no gate is registered" in fresh.refusal()


def test_earlier_runs_that_are_moved_in_are_refused(fresh, tmp_path):
    fresh.run()
    fresh.root.rename(tmp_path / "earlier")
    fresh.gate("register")
    shutil.copytree(tmp_path / "earlier", fresh.root, dirs_exist_ok=True)
    assert "before the registration" in fresh.refusal()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("at_least=0.1", "at_least=0.05", "conditions.1.at_least (0.1 against 0.05)"),
        ("It helps.", "It hurts.", "hypothesis"),
        ("0.01", "0.02", "optimiser.learning_rate (0.01 against 0.02)"),
        ("(0, 1, 2)", "(0, 1)", "seed-2"),
    ],
)
def test_a_changed_file_is_refused(registered, old, new, message):
    registered.run()
    registered.rewrite(old, new)
    assert message in registered.refusal()
    assert message in registered.refusal("register")


def test_a_gate_cannot_be_dropped(registered):
    registered.rewrite('"rate"', '"other"')
    assert "no longer defines it" in registered.refusal()


def test_a_threshold_changed_in_the_ledger_is_refused(registered):
    registered.run()
    registered.rewrite("at_least=0.1", "at_least=0.0")
    text = registered.ledger.read_text()
    registered.ledger.write_text(text.replace('"at_least": 0.1', '"at_least": 0.0'))
    assert "ledger.jsonl is altered: line 1" in registered.refusal()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data.batch_size": "4"}, "another config than was registered: data.batch_size"),
        ({"data": "e" * 64}, "other test data than was registered"),
    ],
)
def test_other_runs_than_were_registered_are_refused(registered, change, message):
    registered.run(**change)
    assert message in registered.refusal()


def test_every_missing_seed_is_named(registered):
    registered.run()
    shutil.rmtree(registered.root / "control/seed-1")
    (registered.root / "null/seed-2/SHA256SUMS").unlink()
    text = registered.refusal()
    assert "seed 1 of 'control' is missing" in text
    assert "seed 2 of 'null' has not finished" in text


@pytest.mark.parametrize(("reseal", "message"), [(False, "is altered"), (True, "is inconsistent")])
def test_a_changed_report_is_refused(registered, reseal, message):
    registered.run()
    path = registered.first / "report.json"
    synthetic.edit(path, lambda r: r["metrics"]["test"]["accuracy"].update(value=1), reseal)
    assert f"{path} {message}" in registered.refusal()


def test_a_failed_gate_cannot_be_run_again_until_it_passes(registered):
    registered.run(0.5)
    registered.gate("judge")
    registered.run(0.9)
    assert "has changed since gate 'rate' was judged" in registered.refusal()
    assert registered.gate("show")[1].startswith("rate: VOID")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.01}", '0.01, "data.batch_size": 4}', "not matched: they differ in data.batch_size"),
        ('["optimiser"]', '["optimise"]', "not matched"),
        ('arm="null"', 'arm="nul"', "condition 2: the sweep has no arm 'nul'"),
        ("test.accuracy", "test.acuracy", "Did you mean test.accuracy?"),
        ("test.accuracy", "accuracy", "EVALUATOR.METRIC"),
        ("(0, 1, 2)", "(0,)", "one seed shows no spread"),
        ("hypothesis=", "claim=", "expected dict(hypothesis="),
        ("get_gates", "get_gate", "defines no get_gates()"),
    ],
)
def test_a_flawed_gate_is_refused_before_any_run(fresh, old, new, message):
    fresh.rewrite(old, new)
    assert message in fresh.refusal("register")


def test_arms_must_be_scored_on_the_same_examples(fresh):
    fresh.rewrite("0.01}", '0.01, "eval.size": 100}')
    fresh.rewrite('["optimiser"]', '["optimiser", "eval.size"]')
    assert "have different test data" in fresh.refusal("register")


def test_the_pool_is_fixed_at_registration_and_is_that_of_compare(fresh):
    fresh.rewrite('null={"steps": 0}', 'null={"steps": 0}, extra={"steps": 9}')
    assert "spread between seeds: extra" in fresh.gate("register")[1]
    fresh.run()
    (fresh.root / "extra").rename(fresh.root / ".hidden")
    assert "the gate pools its arm's spread" in fresh.refusal()
    (fresh.root / ".hidden").rename(fresh.root / "extra")
    fresh.gate("judge")
    judged = json.loads(fresh.ledger.read_text().splitlines()[-1])
    assert "extra/seed-2" in judged["reports"]

    def low(*arms):
        main(["compare", *(str(fresh.root / arm) for arm in arms), "--format=json"])
        rows = json.loads(fresh.capsys.readouterr().out)["rows"]
        return next(row["difference low"] for row in rows if row["arm"] == "treatment")

    assert judged["findings"][0]["low"] == low("") != low("control", "treatment")


def test_a_gate_may_name_flops_and_its_verdict_tells_of_examples_that_were_trained_on(fresh):
    fresh.rewrite('"parameters"', '"flops.example"')
    fresh.gate("register")
    fresh.run()
    assert "does not record flops.example" in fresh.refusal()
    about = {"source": "test.csv", "examples": 200, "trained_on": 3}
    for run in fresh.root.glob("*/seed-*"):
        count = 5 if run.parent.name == "treatment" else 4
        synthetic.amend(run, flops={"example": count}, data={"test": about})
    text = fresh.gate("judge")[1]
    assert re.search(r"FAIL +flops.example of treatment .* 1 +the value", text)
    assert "The test examples of treatment: 3 of 200 trained on." in text


def test_registration_says_what_each_condition_over_seeds_can_detect(fresh):
    def effects(*args):
        text = " ".join(fresh.gate(*args)[1].split())
        found = re.findall(r"condition (\d): .*? 3 of them, on 200 examples.*? by ([\d.]+)\.", text)
        return {number: float(effect) for number, effect in found}

    usual, quiet = effects("register"), effects("show", "--spread=0.005")
    assert list(usual) == ["1", "2"]
    assert all(0 < quiet[number] < usual[number] for number in usual)
    code, text = fresh.gate("show", "--spread=inf")
    assert code == 2
    assert "a number from 0 up" in text
