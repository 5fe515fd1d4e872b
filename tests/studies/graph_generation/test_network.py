import jax
import jax.numpy as jnp
import numpy as np

from rmdc.studies.graph_generation.network import PairNetwork, two_step_paths

NODES, PAIRS = 5, np.triu_indices(5, 1)


def test_paths_and_their_gradient_are_those_of_a_matrix_square():
    def squared(x):
        matrix = jnp.zeros((NODES, NODES, 2, 3)).at[PAIRS].set(x)
        matrix += matrix.swapaxes(0, 1)
        return jnp.einsum("ikbc,kjbc->ijbc", matrix, matrix)[PAIRS]

    x, outer = np.random.default_rng(0).normal(size=(2, 10, 2, 3)).astype(np.float32)

    def with_gradient(function):
        return jax.jit(lambda x: (function(x), jax.vjp(function, x)[1](outer)[0]))(x)

    ours = with_gradient(lambda x: two_step_paths(NODES, x))
    np.testing.assert_allclose(ours, with_gradient(squared), atol=1e-5)


def test_without_its_position_vectors_the_network_is_equivariant():
    random, network = np.random.default_rng(0), PairNetwork(NODES, 3, width=8, layers=2)
    order, index = random.permutation(NODES), np.zeros((NODES, NODES), int)
    index[PAIRS] = NODES + np.arange(10)
    moved = np.concatenate([order, (index + index.T)[order][:, order][PAIRS]])
    tokens = random.integers(4, size=15)
    inputs = np.stack([tokens, tokens[moved]]), None, np.zeros(2, int)
    shapes = jax.eval_shape(network.init, jax.random.key(0), *inputs)
    variables = jax.tree.map(lambda leaf: 0.3 * random.normal(size=leaf.shape), shapes)
    apply = jax.jit(network.apply)
    first, second = np.asarray(apply(variables, *inputs))
    assert not np.allclose(first[moved], second, atol=1e-2)
    variables["params"]["positions"] *= 0
    first, second = np.asarray(apply(variables, *inputs))
    np.testing.assert_allclose(first[moved], second, atol=1e-4)
