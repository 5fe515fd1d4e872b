"""Each check passes as the code stands, and fails once a bug is written into the code."""

import inspect
import pkgutil
import textwrap

import pytest

from rmdc import invariants
from rmdc.cli.main import main
from rmdc.extras import require

# The check, the function, a piece of its source, what replaces that, and the fault that is named.
BUGS = [
    ("board_decoders", "boards.marks:Beliefs.board", " + 1", "", "emitted the mask"),
    (
        *("board_decoders", "boards.denoisers:Denoiser._beliefs"),
        *("obeying(marks, HEAD_GAIN * heads[:, :, 0])", "heads[:, :, 0]", "changed a clue"),
    ),
    (
        *("pass_decoders", "studies.sudoku.paper.passes:Decoder.decode"),
        *("puzzles.copy()", "0 * puzzles", "changed a clue"),
    ),
    ("token_decoders", "diffusion.token_sampler:sample", "dtype) + 1", "dtype)", "stalled"),
    (
        *("sudoku_splits", "data_gen.splits:rectangle_fingerprint"),
        *("mix(cell + line)", "mix(cell + line + grid)", "is in another"),
    ),
    ("addition_splits", "data_gen.addition:operands", "~np.isin", "np.isin", "share"),
    ("molecule_splits", "data_gen.molecules.sets:Molecules.split", "== name", "<= name", "share"),
    (
        *("program_splits", "data_gen.programs.corpus:assign_splits"),
        *("split_of[g.file] if number in kept", "split_of[g.file] if g.file in split_of", "share"),
    ),
    ("rail_splits", "data_gen.rail.rectangles:generate", "SPLITS.index(split)", "0", "share"),
    (
        "puzzles_as_text",
        "data_gen.reading:read_all",
        "list(batches)",
        "list(batches) * 2",
        "changed",
    ),
    ("shipped_weights", "training.weights:to_bytes", "weights.config", "{}", "changed"),
    ("sums_as_tokens", "data_gen.addition:sums", "+=", "-=", "is written"),
    ("text_as_tokens", "data_gen.text:decode", "token - 1", "token % 27", "became"),
    (
        *("molecules_as_tokens", "data_gen.molecules.encoding:Encoding.encode"),
        *("chem().Kekulize(molecule)", "pass", "c1ccccc1 became"),
    ),
    (
        *("programs_as_json_and_arrays", "data_gen.programs.arrays:to_arrays"),
        *("edges[row, source, target]", "edges[row, target, source]", "arrays changed"),
    ),
    ("verifiers", "kernels.host:solve", "bool(reference_rule)", "False", "from NumPy"),
    (
        *("denoisers", "nets.equivariant:Equivariant._log"),
        *("jnp.log(totals)", "jnp.log1p(totals)", "differ by"),
    ),
    ("solved_boards", "kernels.ops:check", "None if clues is None", "None if True", "it gave"),
    ("intervals", "evidence.statistics:share", '"wilson"', '"exact"', "it gave"),
    ("bits_per_character", "diffusion.tokens:likelihood_bound", ".mean(0)", ".sum(0)", "it gave"),
    ("total_correlation", "data_gen.graph_families:exact", " / math.log(2)", "", "it gave"),
    (
        *("typed_f1", "studies.programs.scoring:typed_f1"),
        *("edges == truth", "edges != NONE", "it gave"),
    ),
    ("causal_gates", "studies.rail.causal:gates", "is_right.all", "is_right.any", "it gave"),
]
CHECKS = {check.__name__: check for check in invariants.CHECKS}


def plant(monkeypatch, path, old, new):
    module, _, name = f"rmdc.{path}".partition(":")
    owner, _, name = name.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{owner}")
    source = textwrap.dedent(inspect.getsource(getattr(owner, name)))
    assert old in source
    defined = {}
    exec(source.replace(old, new), vars(pkgutil.resolve_name(module)), defined)
    monkeypatch.setattr(owner, name, defined[name])


def test_every_check_passes_and_then_fails_on_its_bug(monkeypatch, capsys):
    """One test, so that the runs share their compiled code and the first leaves none with a bug."""
    assert main(["audit"]) == 0
    assert capsys.readouterr().out == "".join(f"ok     {c.__doc__}\n" for c in CHECKS.values())

    assert {name for name, *_ in BUGS} == set(CHECKS)
    for name, path, old, new, fault in BUGS:
        with monkeypatch.context() as patch:
            plant(patch, path, old, new)
            status, text = invariants.finding(CHECKS[name])
        assert status == "FAILED" and fault in text.partition(" But ")[2], (path, text)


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
    monkeypatch.setattr(invariants, "CHECKS", (check, CHECKS["text_as_tokens"]))
    assert main(["audit"]) == code
    first, second = capsys.readouterr().out.splitlines()
    assert first.startswith(line) and second.startswith("ok")
