"""Turns SIGTERM and Ctrl-C into a request to save and stop after the current step."""

import contextlib
import itertools
import signal
import threading
from collections.abc import Iterator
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


class _Interrupted(BaseException):
    """A signal came during work that need not be finished before the run stops."""


class Requests:
    """Tells the loop when to stop."""

    def __init__(self) -> None:
        self.received, self._is_impatient = 0, False

    def poll(self) -> int:
        """Returns the signal to stop on, or 0. Call it once at every step."""
        if jax.process_count() == 1:
            return self.received
        # JAX has caught SIGTERM since it connected, and has all processes agree on one step.
        return signal.SIGTERM * multihost_utils.reached_preemption_sync_point(next(_calls))

    @contextlib.contextmanager
    def abandoned_on_signal(self) -> Iterator[None]:
        """Leaves the block as soon as a signal comes, so that the run can save."""
        with contextlib.suppress(_Interrupted):
            try:
                self._is_impatient = True
                yield
            finally:
                self._is_impatient = False

    def note(self, number: int, _: Any) -> None:
        """Handles a signal. A second Ctrl-C does not wait."""
        if self.received and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
        if self._is_impatient:
            raise _Interrupted


@contextlib.contextmanager
def requests() -> Iterator[Requests]:
    """Catches SIGTERM and Ctrl-C within the block."""
    found = Requests()
    if threading.current_thread() is not threading.main_thread():  # Only it may handle signals.
        yield found
    elif jax.process_count() > 1:
        yield found
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    else:
        before = {
            number: signal.signal(number, found.note)
            for number in (signal.SIGTERM, signal.SIGINT)
            if signal.getsignal(number) not in (signal.SIG_IGN, None)
        }
        try:
            yield found
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if found.received:  # It came while the last checkpoint was being written.
            signal.raise_signal(found.received)
