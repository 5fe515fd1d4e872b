"""Every built-in part keeps its contract, and each check catches a planted fault."""

import dataclasses
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc import contracts
from rmdc.boards.marks import CHOSEN, EXCLUDED, OPEN
from rmdc.boards.settings import DECODER, NETWORK
from rmdc.boards.singles import HandRule
from rmdc.cli.main import main
from rmdc.diffusion import objectives, rules
from rmdc.diffusion.settings import OBJECTIVE, RULE
from rmdc.evidence import statistics
from rmdc.settings import setting
from rmdc.training import task as tasks
from tests import toy
from tests.own_parts import Impatient, Net, Scaled
from tests.test_stored_runs import RUNS, commands  # noqa: F401 (a fixture)


def faulty(base, **methods):
    return type("Faulty", (base,), methods | {"__module__": __name__})


def changing(base, method, change):
    """A subclass whose method returns `change(its result, *its arguments)`."""
    sound = getattr(base, method)
    return faulty(base, **{method: lambda self, *args: change(sound(self, *args), *args)})


def faults(*cases):
    return pytest.mark.parametrize(("part", "message"), cases, ids=[case[1] for case in cases])


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORK.built_in)
def test_built_in_networks(name):
    contracts.check_network(name, width=16)


@pytest.mark.slow
def test_the_flax_path_and_the_hand_rule():
    contracts.check_network("equivariant", width=4, implementation="flax")
    contracts.check_network(HandRule)


@pytest.mark.slow
@pytest.mark.parametrize("name", DECODER.built_in)
def test_built_in_decoders_and_rules(name):
    contracts.check_decoder(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", OBJECTIVE.built_in)
def test_built_in_objectives(name):
    contracts.check_objective(name)


@pytest.mark.slow
@pytest.mark.usefixtures("commands")
@pytest.mark.parametrize("name", RUNS)
def test_built_in_tasks(name):
    """The stored runs have a tiny config for each. Their own test trains and evaluates them."""
    contracts.check_task(f"{name}/finished/config.json", trains=False, evaluates=False)


def test_a_decoder_that_is_a_rule_is_checked_as_one():
    assert RULE.built_in.keys() <= DECODER.built_in.keys()
    with pytest.raises(AssertionError, match="stalled"):
        contracts.check_decoder(faulty(rules.Rule, __call__=lambda _, state: state.is_committed))


def stepping(change):
    return changing(Net, "step", lambda result, *_: change(*result))


class Unnamed(nn.Module):
    size: int

    def initial_state(self):
        return jnp.zeros((16, 4))

    @nn.compact
    def embed(self, marks, groups):
        return nn.Dense(4)(jnp.float32(marks))

    @nn.compact
    def step(self, state, given):
        return state, nn.Dense(4)(given)[None]


class Normalised(Unnamed):
    def embed(self, marks, groups):
        return jnp.float32(marks)

    @nn.compact
    def step(self, state, given):
        return state, nn.BatchNorm(use_running_average=False)(given)[None]


def doubling(self, state, given):
    return 2 * state + given, self.readout(given)[None]


@pytest.mark.slow
@faults(
    (faulty(nn.Module, embed=Net.embed, step=Net.step), "It lacks initial_state"),
    (stepping(lambda state, heads: (state, heads[0])), r"Return logits\[None\]"),
    (stepping(lambda state, heads: (state, heads[..., 1:])), r"got float32\[1, 16, 3\]"),
    (stepping(lambda state, heads: (state[1:], heads)), r"float32\[16, 3\], got float32\[15, 3\]"),
    (stepping(lambda state, heads: heads), "must return a pair"),
    (faulty(Net, embed=lambda self, marks: marks), "embed .* raised TypeError"),
    (stepping(lambda state, heads: state @ state), r"step \(test_contracts.py, line \d+\) raised"),
    (faulty(Net, initial_state=lambda self: self.tokens(1.0)), "no layer or parameter"),
    (Unnamed, "both call a layer Dense_0"),
    (Normalised, "collection 'batch_stats'"),
    (stepping(lambda state, heads: (state, heads / 0)), "first heads must be finite"),
    (faulty(Net, step=doubling), "state must stay finite"),
    (stepping(lambda state, heads: (state, heads + jnp.sqrt(0 * heads))), "needs an epsilon"),
    (stepping(lambda state, heads: jax.lax.stop_gradient((state, heads))), "it is zero"),
    (faulty(Net, embed=lambda self, *_: self.tokens(jnp.ones(4))), "depend on the marks"),
)
def test_a_faulty_network(part, message):
    with pytest.raises(AssertionError, match=message):
        contracts.check_network(part, size=3)


def unrolling(change):
    return changing(
        HandRule, "unroll", lambda result, *args: (result[0], change(result[1], args[4]))
    )


@pytest.mark.slow
@faults(
    (unrolling(lambda heads, steps: heads + heads.mean(0)), "boards of a batch apart"),
    (unrolling(lambda heads, steps: heads + steps), "2 steps differ from 4"),
)
def test_a_faulty_denoiser(part, message):
    with pytest.raises(AssertionError, match=message):
        contracts.check_network(part)


def deciding(field, change):
    return changing(
        Impatient, "decide", lambda result, marks, *_: result._replace(**{field: change(marks)})
    )


@faults(
    (faulty(Impatient, other=setting(1, "")), "needs @dataclasses.dataclass"),
    (faulty(object, start=Impatient.start), "It lacks decide"),
    (changing(Impatient, "decide", lambda result, *_: result.marks), "must return a .*Decision"),
    (deciding("marks", jnp.int32), r"int8\[16, 4\], got int32\[16, 4\]"),
    (deciding("memory", lambda marks: marks), "the memory in the form"),
    (deciding("gives_up", lambda marks: marks.all(-1)), r"as gives_up, got bool\[16\]"),
    (deciding("resets", lambda marks: bool(marks.any())), "TracerBoolConversionError"),
    (deciding("marks", lambda marks: jnp.where(marks == OPEN, 3, marks)), "OPEN, CHOSEN or"),
    (deciding("marks", jnp.zeros_like), "the clues' marks"),
    (deciding("marks", lambda marks: jnp.where(marks == OPEN, CHOSEN, marks)), "at most one"),
    (deciding("marks", lambda marks: jnp.where(marks == OPEN, EXCLUDED, marks)), "at least one"),
)
def test_a_faulty_decoder(part, message):
    with pytest.raises(AssertionError, match=message):
        contracts.check_decoder(part)


def committing(choose):
    return faulty(rules.Rule, __call__=lambda self, state: choose(state))


@faults(
    (faulty(rules.Rule), "It lacks __call__"),
    (committing(lambda state: state.confidence), "a boolean for each position"),
    (committing(lambda state: state.is_masked.any()), "a boolean for each position, got"),
    (committing(lambda state: rules.best(state.confidence, state.is_masked)), "stalled"),
)
def test_a_faulty_rule(part, message):
    with pytest.raises(AssertionError, match=message):
        contracts.check_rule(part)


def scoring(loss):
    def own(self, logits, tokens, is_masked, ratio):
        return loss(objectives.cross_entropies(logits, tokens), is_masked)

    return faulty(Scaled, loss=own)


@faults(
    (faulty(objectives.Objective), "It lacks ratios"),
    (changing(Scaled, "ratios", lambda ratios, *_: ratios[0]), "for each of `count`"),
    (faulty(Scaled, ratios=lambda self, key, count: 1), "ratios .* raised TypeError"),
    (changing(Scaled, "ratios", lambda ratios, *args: ratios + args[2]), "from 0 to 1"),
    (scoring(lambda nats, is_masked: nats), "must return one number"),
    (scoring(lambda nats, where: (nats * where).sum() / where.sum()), "nothing is masked"),
    (scoring(lambda nats, is_masked: jnp.exp(nats).mean()), "a logit is IMPOSSIBLE"),
    (scoring(lambda nats, is_masked: -objectives.masked_mean(nats, is_masked)), "must fall"),
)
def test_a_faulty_objective(part, message):
    with pytest.raises(AssertionError, match=message):
        contracts.check_objective(part)


def test_an_unknown_field_is_named():
    with pytest.raises(AssertionError, match="Scaled has no field scales"):
        contracts.check_objective(Scaled, scales=2)


def losing(change):
    return "loss", lambda result: change(result[0], *result[1])


def evaluating(**changes):
    return "test", lambda found: found._replace(**{k: new() for k, new in changes.items()})


COUNTER = itertools.count()


@pytest.mark.slow
@faults(
    (("batch", lambda batch: batch | {"extra": next(COUNTER)}), "cannot resume"),
    (("init", lambda result: result[0]), "init must return"),
    (("init", lambda result: (result[0], next(COUNTER))), "its key alone"),
    (("init", lambda result: ([result[0]], ())), "nested dictionaries"),
    (losing(lambda loss, carry, metrics: (loss, metrics)), "loss must return"),
    (losing(lambda loss, carry, metrics: (loss, (carry[1:], metrics))), "the carry in the form"),
    (losing(lambda loss, carry, metrics: (loss, (carry, {"rows": carry}))), "rows must be one"),
    (losing(lambda loss, carry, metrics: (loss / 0, (carry, metrics))), "loss must be finite"),
    (losing(lambda loss, carry, metrics: (0 * loss, (carry, metrics))), "it is zero"),
    (("test", lambda found: found.metrics), "must return a .*Evaluation"),
    (evaluating(metrics=lambda: {"accuracy": 0.5}), "as an Estimate"),
    (evaluating(outcomes=lambda: {"accuracy": np.full(3, 2)}), "whose mean is the metric"),
    (evaluating(metrics=lambda: {"count": statistics.exact(next(COUNTER))}), "seed it"),
)
def test_a_faulty_task(part, message, monkeypatch):
    (name, change), task = part, toy.build(toy.get_config())
    sound = task.evaluators.get(name) or getattr(task, name)
    changed = {name: lambda *args: change(sound(*args))}
    task = dataclasses.replace(task, **({"evaluators": changed} if name == "test" else changed))
    monkeypatch.setattr(tasks, "build", lambda config: task)
    with pytest.raises(AssertionError, match=message):
        contracts.check_task(toy.get_config())


def test_a_sound_task():
    contracts.check_task("tests/toy.py", {"data.batch_size": 4})


Headless = stepping(lambda state, heads: (state, heads[0]))


def test_the_commands_name_a_faulty_part(capfd, tmp_path):
    flags = ["--config=sudoku:smoke", f"--config.model.name={__name__}:Headless"]
    flags += ["--config.model.size=3", "--config.decoder.name=one_pass"]
    flags += ["--config.train.decoder=one_pass"]
    assert main(["audit", *flags]) == 1
    lines = capfd.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == ["FAILED", "ok", "ok", "ok", "FAILED"]
    assert main(["train", *flags, f"--workdir={tmp_path}/run"]) == 2
    assert "must return heads of shape [1 to 3, 81, 9]" in capfd.readouterr().err
    assert not (tmp_path / "run").exists()
