import jax
import pytest


@pytest.fixture(scope="module")
def quick_compilation():
    """Turns XLA's optimisations off, for tiny models that take longer to compile than to run."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
