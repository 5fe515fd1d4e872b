"""Turns SIGTERM and Ctrl-C into a request to save and stop after the current step."""

import contextlib
import itertools
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.experimental import multihost_utils

# Not the step: a signal before the first call makes JAX wait for call 1, which a resume would skip.
_calls = itertools.count()


class Stopped(SystemExit):
    """The run saved a checkpoint on a signal. Uncaught, it exits as the signal would have."""

    def __init__(self, signal_number: int, step: int) -> None:
        self.step, self.exit_code = step, 128 + signal_number
        super().__init__(self.exit_code)


@contextlib.contextmanager
def requests() -> Iterator[Callable[[], int]]:
    """Yields a function that gives the signal to stop on, or 0. Call it once at every step."""
    if threading.current_thread() is not threading.main_thread():  # Only it may handle signals.
        yield lambda: 0
    elif jax.process_count() > 1:
        # JAX has caught SIGTERM since it connected, and has all processes agree on one step.
        yield lambda: signal.SIGTERM * multihost_utils.reached_preemption_sync_point(next(_calls))
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    else:
        received = 0

        def note(number: int, _: Any) -> None:
            nonlocal received
            if received and number == signal.SIGINT:
                raise KeyboardInterrupt
            received = number

        before = {
            number: signal.signal(number, note)
            for number in (signal.SIGTERM, signal.SIGINT)
            if signal.getsignal(number) not in (signal.SIG_IGN, None)
        }
        try:
            yield lambda: received
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if received:  # It came while the last checkpoint was being written.
            signal.raise_signal(received)
