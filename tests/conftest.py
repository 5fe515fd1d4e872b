"""One cache of compiled code for a whole test run: its workers and the commands that they start."""

import os
import signal
import tempfile

if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    _cache = tempfile.TemporaryDirectory(prefix="rmdc-tests-", ignore_cleanup_errors=True)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")

# A test run in the background ignores Ctrl-C, and would pass that on to each command it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
