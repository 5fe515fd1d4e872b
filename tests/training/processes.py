"""Real `rmdc` processes, forked from one that has done the slow imports already."""

import multiprocessing
import os
import resource
import signal
import socket
import sys
import time

PATIENCE = 300
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["rmdc.training.loop", "rmdc.training.run", "tests.toy"])


class Process:
    def __init__(self, log, *args, devices=1, environment=(), largest_file=None):
        self._log = log
        options = (devices, {**os.environ, **dict(environment)}, largest_file)
        self._process = _context.Process(target=_main, args=(log, args, *options), daemon=True)
        self._process.start()

    def send(self, number):
        if self._process.is_alive():
            os.kill(self._process.pid, number)

    def wait(self):
        self._process.join(PATIENCE)
        self.send(signal.SIGKILL)
        return self._process.exitcode

    def wait_until(self, condition):
        wait_until(lambda: condition() or not self._process.is_alive())
        assert condition(), self.output

    @property
    def output(self):
        return self._log.read_text()


def wait_until(condition, pause=0.005):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(pause)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _main(log, args, devices, environment, largest_file):
    import jax

    from rmdc.cli.main import main

    os.environ.update(environment)
    stream = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(stream, 1)
    os.dup2(stream, 2)
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_compilation_cache_dir", str(log.parent / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    code = main([*map(str, args)])
    jax.distributed.shutdown()  # A forked process skips the exit hook that does this.
    sys.exit(code)
