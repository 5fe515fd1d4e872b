import pytest

from rmdc.errors import InputError
from rmdc.experiments import gates
from rmdc.training import config as configs

GATED = [name for name, path in configs.shipped().items() if "def get_gates" in path.read_text()]


@pytest.mark.slow
@pytest.mark.parametrize("name", GATED)
def test_the_gates_of_every_shipped_config_and_variant_compare_matched_arms(name):
    assert gates.load(name)
    found = configs.definitions(configs.shipped()[name])
    variants = found.get("VARIANTS", ())
    for variant in variants if found["get_gates"].__code__.co_argcount else ():
        try:
            assert gates.load(f"{name}:{variant}")
        except InputError as error:  # A variant may say that it has none.
            assert "have gates, not" in str(error) or "has no gates" in str(error)
