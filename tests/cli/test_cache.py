import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import sys
from rmdc.cli import cache

with cache.compiled_code():
    assert "jax" not in sys.modules
    import jax

    events = []
    jax.monitoring.register_event_listener(lambda name, **_: events.append(name))
    for _ in range(2):
        assert int(jax.jit(lambda x: x + 1)(1)) == 2
        print(any(name.endswith("cache_hits") for name in events))
        jax.clear_caches()
"""


def hits(**variables):
    inherited = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    result = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    return [word == b"True" for word in result.stdout.split()]


@pytest.mark.skipif(sys.platform != "linux", reason="uses XDG_CACHE_HOME")
def test_the_users_folder_is_filled_and_a_cut_entry_is_replaced(tmp_path):
    assert hits(XDG_CACHE_HOME=tmp_path) == [False, True]
    (entry,) = tmp_path.glob("rmdc/jax/*lambda*")
    entry.write_bytes(entry.read_bytes()[:50])
    assert hits(XDG_CACHE_HOME=tmp_path) == [False, True]


def test_a_chosen_folder_that_cannot_be_written_is_harmless(tmp_path):
    (tmp_path / "file").touch()
    chosen = tmp_path / "file/cache"
    assert hits(JAX_COMPILATION_CACHE_DIR=chosen, XDG_CACHE_HOME=tmp_path) == [False, False]
