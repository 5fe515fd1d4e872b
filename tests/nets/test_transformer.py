import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rmdc.boards import denoisers
from rmdc.boards.marks import marks_of
from rmdc.boards.settings import ModelSettings
from rmdc.kernels.problem import sudoku


def transformer(side, **fields):
    return denoisers.of(ModelSettings(name="transformer", **fields), sudoku(side))


def test_full_size_has_one_layers_parameters():
    shapes = jax.eval_shape(transformer(9, width=128).init, jax.random.key(0))
    attention, mlp, norms = 4 * 128**2, 2 * 128 * 512 + 512 + 128, 3 * 2 * 128
    tables = (81 + 10 + 9) * 128
    assert sum(x.size for x in jax.tree.leaves(shapes)) == attention + mlp + norms + tables


@pytest.mark.slow
def test_two_windows_are_one_long_one_and_bfloat16_stays_close():
    marks = marks_of(jnp.array([[1, 0, 0, 2] + [0] * 12], jnp.uint8), 4)
    exact, rounded = (transformer(4, dtype=d) for d in ("float32", "bfloat16"))
    params, groups, start = exact.init(jax.random.key(0)), sudoku(4).groups, exact.initial_state(1)
    denoise = jax.jit(exact.bind(params), static_argnums=(3, 4))
    _, whole = denoise(groups, marks, start, 4, 2)
    _, halves = denoise(groups, marks, denoise(groups, marks, start, 2, 2)[0], 2, 2)
    np.testing.assert_allclose(whole.logits, halves.logits, atol=1e-5)

    state, coarse = jax.jit(rounded.bind(params), static_argnums=(3, 4))(groups, marks, start, 4, 2)
    assert state.dtype == jnp.float32
    assert 0 < np.abs(coarse.logits - whole.logits).max() < 0.02


def unrolled(denoiser, params, puzzle, steps):
    marks = marks_of(jnp.array([puzzle], jnp.uint8), 4)
    return denoiser.unroll(params, sudoku(4).groups, marks, denoiser.initial_state(1), steps, steps)


def with_switches(**fields):
    settings = ModelSettings.read({"name": "transformer", "width": 8, "heads": 2, **fields})
    denoiser, rng = denoisers.of(settings, sudoku(4)), np.random.default_rng(0)
    params = jax.tree.map(lambda x: jnp.float32(rng.normal(0, 0.4, x.shape)), denoiser.shapes())
    return denoiser, params


PUZZLE = [1, 0, 0, 2] + [0] * 12


@pytest.mark.slow
def test_every_switch_together_is_the_formula_written_out():
    switches = dict(pair_bias=2.0, pair_rank=3, attention_gain=5.0, input_gain=0.5, state_norm=True)
    denoiser, params = with_switches(**switches, activation="squared_relu", recompute=False)
    p = jax.tree.map(np.float64, params)

    def norm(x, name):
        centred = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return centred * p[name]["scale"] + p[name]["bias"]

    x, own = np.zeros((16, 8)), p["attention"]
    for _ in range(3):
        x = x + 0.5 * (p["tokens"]["embedding"][PUZZLE] + p["positions"])
        q, k, v = np.split(norm(x, "attention_norm") @ own["inputs"]["kernel"], 3, -1)
        mixed = []
        for head, part in enumerate((slice(0, 4), slice(4, 8))):
            low = own["pair_factors"][head] @ own["pair_factors"][head].T
            np.fill_diagonal(low, 0)
            weights = np.exp(q[:, part] @ k[:, part].T / 2 + 2 * own["pairs"][head] + low)
            mixed.append(weights / weights.sum(-1, keepdims=True) @ v[:, part])
        x = x + 5 * np.hstack(mixed) @ own["output"]["kernel"]
        hidden = (norm(x, "mlp_norm") @ p["mlp_in"]["kernel"] + p["mlp_in"]["bias"]).clip(0)
        x = x + hidden**2 / 2 @ p["mlp_out"]["kernel"] + p["mlp_out"]["bias"]
        x = x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-6) * p["carried_norm"]["scale"]
    logits = norm(x, "readout_norm") @ p["readout"]["kernel"]
    np.testing.assert_allclose(
        unrolled(denoiser, params, PUZZLE, 3)[1][0, -1, 0], logits, atol=2e-4
    )


@pytest.mark.slow
def test_distinct_layers_take_turns():
    denoiser, params = with_switches(layers=3)
    other = params | {
        "stacked_layers": jax.tree.map(lambda x: x.at[2].add(0.1), params["stacked_layers"])
    }
    ours, theirs = (unrolled(denoiser, each, PUZZLE, 3)[1] for each in (params, other))
    assert (ours != theirs).any((0, 2, 3, 4)).tolist() == [False, False, True]


@pytest.mark.slow
@pytest.mark.parametrize("injection", [True, False])
def test_without_injection_only_the_first_application_reads_the_board(injection):
    denoiser, params = with_switches(injection=injection)
    state, _ = unrolled(denoiser, params, PUZZLE, 1)
    marks = marks_of(jnp.array([PUZZLE, [0] * 16], jnp.uint8), 4)
    twice = jax.tree.map(lambda leaf: jnp.repeat(leaf, 2, 0), state)
    _, (same, blank) = denoiser.unroll(params, sudoku(4).groups, marks, twice, 1, 1)
    assert np.allclose(same, blank, atol=1e-5) != injection


@pytest.mark.slow
@pytest.mark.parametrize("searches", [True, False])
def test_only_a_searching_network_reads_exclusions_and_has_three_heads(searches):
    denoiser, params = with_switches(searches=searches)
    marks = jnp.zeros((2, 16, 4), jnp.int8).at[1, 5, 2].set(2)
    _, heads = denoiser.unroll(params, sudoku(4).groups, marks, denoiser.initial_state(2), 1, 1)
    assert heads.shape[2] == denoiser.head_count == (3 if searches else 1)
    assert np.allclose(*heads, atol=1e-5) != searches


def test_in_a_search_a_cells_last_candidate_reads_as_its_token():
    denoiser, params = with_switches(searches=True)
    marks = jnp.zeros((2, 16, 4), jnp.int8).at[:, 5].set(jnp.int8([[2, 1, 2, 2], [2, 0, 2, 2]]))
    _, heads = denoiser.unroll(params, sudoku(4).groups, marks, denoiser.initial_state(2), 1, 1)
    np.testing.assert_allclose(*heads, atol=1e-6)
