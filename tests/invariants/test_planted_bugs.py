"""Each check passes as the code stands, and fails once a part that it covers is made faulty."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

from rmdc import invariants, studies
from rmdc.boards import denoisers
from rmdc.boards.marks import Beliefs
from rmdc.cli.main import main
from rmdc.data_gen import addition, graph_families, reading, splits, text
from rmdc.data_gen.molecules.encoding import Encoding
from rmdc.data_gen.molecules.sets import Molecules
from rmdc.data_gen.programs import corpus
from rmdc.data_gen.rail import rectangles
from rmdc.diffusion import masked
from rmdc.evidence import statistics
from rmdc.extras import require
from rmdc.kernels import host, ops
from rmdc.nets.equivariant import Equivariant
from rmdc.studies.programs import arrays, scoring
from rmdc.studies.rail import evaluation as rail_evaluation
from rmdc.studies.sudoku.paper import passes
from rmdc.training import weights

CHECKS = {check.__name__: check for check in invariants.checks()}


def after(change):
    """A fault in a function's result."""
    return lambda sound: lambda *args, **named: change(sound(*args, **named))


def before(change):
    """A fault in how a function reads its positional arguments."""
    return lambda sound: lambda *args, **named: sound(*change(*args), **named)


def without(name):
    return lambda sound: lambda *args, **named: sound(*args, **named | {name: False})


def by_position(sound):
    return lambda grids: sound(grids) + grids[..., 0].astype(jnp.uint32)


def single_bonds(encoded):
    return np.minimum(encoded[0], 1), encoded[1]


def case(check, owner, name, fault, message):
    return pytest.param(check, owner, name, fault, message, id=f"{check}-{name}")


BUGS = [
    case("board_decoders", Beliefs, "board", after(lambda board: board - 1), "emitted the mask"),
    case(
        "board_decoders",
        denoisers,
        "obeying",
        after(lambda x: jnp.roll(x, 1, -1)),
        "changed a clue",
    ),
    case(
        "pass_decoders",
        passes.PassDecoder,
        "decode",
        before(lambda self, params, puzzles, rule: (self, params, 0 * puzzles, rule)),
        "changed a clue",
    ),
    case(
        "token_decoders",
        masked,
        "fill_in",
        after(lambda drawn: drawn._replace(passes=drawn.passes + 1)),
        "stalled",
    ),
    case("sudoku_splits", splits, "rectangle_fingerprint", by_position, "is in another"),
    case(
        "addition_splits",
        addition,
        "operands",
        before(lambda seed, _, *rest: (seed, "train", *rest)),
        "share",
    ),
    case("molecule_splits", Molecules, "split", before(lambda self, _: (self, "train")), "share"),
    case("program_splits", corpus, "assign_splits", after(lambda found: found[::-1]), "share"),
    case(
        "rail_splits",
        rectangles,
        "generate",
        before(lambda sizes, seed, _, count: (sizes, seed, "train", count)),
        "share",
    ),
    case("puzzles_as_text", reading, "read_all", before(lambda lines: (lines[::-1],)), "changed"),
    case(
        "shipped_weights",
        weights,
        "to_bytes",
        before(lambda stored: (dataclasses.replace(stored, config={}),)),
        "changed",
    ),
    case("sums_as_tokens", addition, "sums", after(lambda digits: 9 - digits), "is written"),
    case("text_as_tokens", text, "decode", before(lambda row: (row % 27 + 1,)), "became"),
    case("molecules_as_tokens", Encoding, "encode", after(single_bonds), "c1ccccc1 became"),
    case(
        "programs_as_json_and_arrays",
        arrays,
        "to_arrays",
        after(lambda found: found._replace(edges=found.edges.swapaxes(1, 2))),
        "arrays changed",
    ),
    case("verifiers", host, "solve", without("reference_rule"), "from NumPy"),
    case("denoisers", Equivariant, "_log", after(lambda logs: logs + 1), "differ by"),
    case("solved_boards", ops, "check", before(lambda boards, clues: (boards,)), "it gave"),
    case("intervals", statistics, "share", before(lambda right: (right[1:],)), "it gave"),
    case("bits_per_character", masked.MaskedDiffusion, "bound", after(lambda x: 4 * x), "it gave"),
    case(
        "total_correlation",
        graph_families,
        "exact",
        after(lambda exact: exact._replace(total_correlation=exact.total_correlation * np.log(2))),
        "it gave",
    ),
    case(
        "typed_f1",
        scoring,
        "typed_f1",
        before(lambda edges, truth: (edges > 0, truth > 0)),
        "it gave",
    ),
    case(
        "causal_gates",
        rail_evaluation,
        "causal_gates",
        before(lambda logits, _: (logits, logits.argmax(-1))),
        "it gave",
    ),
]


@pytest.mark.slow
def test_every_check_passes_and_has_a_planted_bug(capsys):
    assert main(["audit"]) == 0
    assert capsys.readouterr().out == "".join(f"ok     {c.__doc__}\n" for c in CHECKS.values())
    assert {bug.values[0] for bug in BUGS} == set(CHECKS)


@pytest.mark.slow  # Without the test above, each case compiles what its check runs.
@pytest.mark.parametrize(("check", "owner", "name", "fault", "message"), BUGS)
def test_a_check_finds_its_bug(monkeypatch, check, owner, name, fault, message):
    monkeypatch.setattr(owner, name, fault(getattr(owner, name)))
    status, text = invariants.finding(CHECKS[check])
    assert status == "FAILED" and message in text.partition(" But ")[2]


def test_a_new_study_needs_no_list_to_be_audited(tmp_path, monkeypatch):
    (tmp_path / "mazes").mkdir()
    (tmp_path / "mazes/__init__.py").touch()
    (tmp_path / "mazes/checks.py").write_text("def walls(): yield 'one is open'\nCHECKS = (walls,)")
    monkeypatch.setattr(studies, "__path__", [*studies.__path__, str(tmp_path)])
    assert {check.__name__ for check in invariants.checks()} == {*CHECKS, "walls"}


def crashes():
    """It holds."""
    yield 1 / 0


def needs_an_extra():
    """It holds."""
    yield require("no_such_package", "molecules")


@pytest.mark.parametrize(
    ("check", "code", "line"),
    [
        (crashes, 1, "FAILED It holds. But it raised ZeroDivisionError"),
        (needs_an_extra, 0, "absent It holds. Not checked: this needs no_such_package"),
    ],
)
def test_a_crash_fails_and_an_absent_extra_is_named(monkeypatch, capsys, check, code, line):
    monkeypatch.setattr(invariants, "checks", lambda: (check, CHECKS["text_as_tokens"]))
    assert main(["audit"]) == code
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith(line) and second.startswith("ok")
